"""Determinants. `det` is a polynomial, so its derivatives hold at singular matrices too."""

from __future__ import annotations

from itertools import combinations, permutations
from typing import Any, NamedTuple

import numpy as np

from tfbuf._typing import TensorLike
from tfbuf.linalg._inverses import inv
from tfbuf.linalg._matrices import for_lapack, quotient
from tfbuf.ops.complex_parts import imag
from tfbuf.ops.diagonals import eye
from tfbuf.ops.promotion import cast
from tfbuf.ops.selection import where
from tfbuf.ops.shape_rules import like_first
from tfbuf.tape.cotangents import filled
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.ops.dispatch import Op
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.tensor.tensor import Tensor


class SlogdetResult(NamedTuple):
    """The named tuple that `slogdet` returns.

    Attributes:
        sign: -1, 0 or 1, or a complex number of magnitude 1.
        logabsdet: The natural logarithm of the determinant's magnitude.

    Examples:
        >>> tfbuf.linalg.slogdet([[-1.0]]).sign
        Tensor(-1., shape=(), dtype=float64)
    """

    sign: Tensor
    logabsdet: Tensor


def det(x: TensorLike, /) -> Tensor:
    """Returns the determinant of each matrix. Integers give float64.

    The gradient is exact at singular matrices too. If the result may overflow, use `slogdet`.

    Raises:
        ValueError: If the last two axes are not square.
        TypeError: If `x` is a float of fewer than 32 bits.

    Examples:
        >>> tfbuf.linalg.det([[1.0, 2.0], [3.0, 4.0]])
        Tensor(-2., shape=(), dtype=float64)
    """
    determinant: Tensor = _DET(for_lapack(x, "det", square=True))
    return determinant


_DET = define_op("TfbufNumpyDet", np.linalg.det)
define_gradient(_DET, lambda g, x: g[..., None, None] * _COFACTORS(x), kind="matrices")


def _cofactors(x: Any, *directions: Any) -> Any:
    """The matrix of cofactors, differentiated once along each of `directions`."""
    if not directions:
        determinant = np.linalg.det(x)[..., None, None]
        if np.all(np.abs(determinant) >= np.finfo(x.dtype).tiny):
            cofactors = determinant * np.linalg.inv(x).mT
            if np.isfinite(cofactors).all():
                return cofactors
    finite = np.isfinite(x).all(axis=(-2, -1), keepdims=True)
    left, values, right = np.linalg.svd(np.where(finite, x, 0))
    phase = (np.linalg.det(left) * np.linalg.det(right))[..., None, None]
    turned = [left.conj().mT @ direction @ right.conj().mT for direction in directions]
    cofactors = phase * (left.conj() @ _diagonal_cofactors(values, turned) @ right.conj())
    return np.where(finite, cofactors, np.nan).astype(x.dtype)


def _diagonal_cofactors(values: Any, directions: list[Any]) -> Any:
    """The same at a diagonal matrix, by Leibniz's formula.

    Each direction, and the result, takes a row of its own, and the other rows give their values.
    """
    size, count = values.shape[-1], len(directions) + 1
    rows = np.indices((size,) * count, sparse=True)
    # The values fall, so a product of the first few may overflow the dtype.
    weights = np.ones(values.shape[:-1] + (size,) * count, np.longdouble)
    for index in range(size):
        taken = sum(row == index for row in rows)
        value = values[(..., index, *[None] * count)]
        weights *= np.where(taken == 0, value, taken == 1)
    weights = weights.astype(values.dtype)

    total = np.zeros((*values.shape, size), np.result_type(values, *directions))
    for columns in permutations(range(count)):
        sign = (-1) ** sum(first > second for first, second in combinations(columns, 2))
        factors: list[Any] = [weights, [..., *range(count)]]
        for row, direction in enumerate(directions, 1):
            factors += [direction, [..., row, columns[row]]]
        if columns[0] == 0:
            total[..., range(size), range(size)] += sign * np.einsum(*factors, [..., 0])
        else:
            total += sign * np.einsum(*factors, [..., 0, columns[0]])
    return total


def _cofactors_gradient(g: Tensor, x: Tensor, directions: list[Tensor]) -> list[Tensor]:
    # A higher derivative is symmetric in its directions, and `g` is one more of them.
    others = [directions[:index] + directions[index + 1 :] for index in range(len(directions))]
    return [_COFACTORS(x, g, *rest) for rest in [directions, *others]]


_COFACTORS: Op = define_op("TfbufNumpyCofactors", _cofactors, shapes=like_first)
define_gradient(_COFACTORS, joint=_cofactors_gradient, inputs="x *directions", kind="matrices")


def slogdet(x: TensorLike, /) -> SlogdetResult:
    """Computes the determinant of each matrix as a sign and a logarithm, which cannot overflow.

    Returns:
        A named tuple of `sign` and `logabsdet`. The determinant is `sign * exp(logabsdet)`, so a
        singular matrix gives 0 and -inf.

    Raises:
        ValueError: If the last two axes are not square.
        TypeError: If `x` is a float of fewer than 32 bits.

    Examples:
        >>> sign, logabsdet = tfbuf.linalg.slogdet([[1e200, 0.0], [0.0, -1e200]])
        >>> sign, logabsdet / np.log(10)
        (Tensor(-1., shape=(), dtype=float64), Tensor(400., shape=(), dtype=float64))
    """
    return SlogdetResult(*_SLOGDET(for_lapack(x, "slogdet", square=True)))


def _slogdet_gradient(g: list[Tensor | None], x: Tensor, out: Tensor) -> Tensor:
    of_sign, of_logarithm = g
    weight = filled(0, out.shape, x.dtype) if of_logarithm is None else cast(of_logarithm, x.dtype)
    if of_sign is not None and x.dtype._kind == "complex":
        weight = weight + 1j * imag(of_sign * out)
    # A singular matrix has no finite gradient, but must not make `inv` raise for the whole stack.
    regular = (out != 0)[..., None, None]
    inverse = inv(where(regular, x, eye(x.shape[-1], dtype=x.dtype)))
    return quotient(weight[..., None, None], cast(regular, x.dtype)) * inverse.mT


_SLOGDET = define_op("TfbufNumpySlogdet", np.linalg.slogdet)
define_gradient(_SLOGDET, _slogdet_gradient, kind="matrices")
