"""Checks on matrices, and the pieces that the decompositions' gradient rules share.

Those rules are simplest for conjugated cotangents, so they conjugate on the way in and out.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from inspect import unwrap
from typing import Any

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import TensorLike
from tfbuf.ops.diagonals import EMBED_DIAGONAL, eye, tril
from tfbuf.ops.promotion import WIDE_FLOATS, as_inexact, numeric
from tfbuf.ops.selection import where
from tfbuf.ops.shape_rules import for_each_matrix
from tfbuf.tape.cotangents import conjugated, filled
from tfbuf_ext.bindings.base.errors import BadType, BadValue
from tfbuf_ext.bindings.ops.dispatch import Op
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.tensor.tensor import Tensor


def matrices(x: TensorLike, name: str, *, square: bool = False) -> Tensor:
    tensor = numeric(x, name)
    if tensor.ndim < 2 or (square and tensor.shape[-1] != tensor.shape[-2]):
        kind = "square matrices" if square else "matrices"
        raise BadValue(f"{name}: needs {kind} in the last two axes, but got shape {tensor.shape}")
    return tensor


def for_lapack(x: TensorLike, name: str, *, square: bool = False) -> Tensor:
    """Integers and booleans become float64."""
    if isinstance(x, Tensor) and x.dtype in WIDE_FLOATS:
        shape = x.shape
        if len(shape) >= 2 and (not square or shape[-1] == shape[-2]):
            return x
    tensor = as_inexact(matrices(x, name, square=square))
    if tensor.dtype.itemsize < 4:
        raise BadType(f"{name}: cannot be applied to {tensor.dtype}; cast it to float32")
    return tensor


def define_lapack_op(name: str, compute: Callable[..., Any], if_empty: Callable[..., Any]) -> Op:
    """`if_empty` serves inputs with no elements, of whose matrices NumPy would visit each."""
    compute = unwrap(compute)  # lent views need no search for overrides

    def forward(*arrays: Any, **attrs: Any) -> Any:
        return (compute if arrays[0].size and arrays[-1].size else if_empty)(*arrays, **attrs)

    return define_op(name, forward, shapes=for_each_matrix(if_empty))


def no_values(x: Any) -> Any:
    """The real eigenvalues or singular values of an empty stack, or of empty matrices."""
    return np.empty((*x.shape[:-2], min(x.shape[-2:])), x.real.dtype)


def identities(x: Any, rows: int, columns: int) -> Any:
    """One for each matrix of `x`."""
    result = np.zeros((*x.shape[:-2], rows, columns), x.dtype)
    if result.size:
        result[...] = np.eye(rows, columns)
    return result


def adjoint(x: Tensor) -> Tensor:
    return conjugated(x).mT


def conjugated_or_zeros(g: Tensor | None, output: Tensor) -> Tensor:
    return filled(0, output.shape, output.dtype) if g is None else conjugated(g)


def diagonal_matrix(values: Tensor) -> Tensor:
    result: Tensor = EMBED_DIAGONAL(values, offset=0, shape=(*values.shape, values.shape[-1]))
    return result


def lower_half(x: Tensor) -> Tensor:
    """The lower triangle, with half of the diagonal."""
    return 0.5 * (tril(x) + tril(x, k=-1))


def onto_lower_triangle(gradient: Tensor) -> Tensor:
    """The gradient for a Hermitian matrix, as one for the triangle that it was read from."""
    return lower_half(gradient + adjoint(gradient))


def quotient(numerator: Tensor, denominator: Tensor) -> Tensor:
    """Division in which 0 / 0 is 0, so that a singularity spoils only what depends on it."""
    return numerator / where((numerator == 0) & (denominator == 0), math.inf, denominator)


def over_gaps(x: Tensor, values: Tensor) -> Tensor:
    """`x[i, j] / (values[j] - values[i])`, with zeros on the diagonal."""
    on_diagonal = eye(values.shape[-1], dtype=dtypes.bool)
    return quotient(where(on_diagonal, 0, x), values[..., None, :] - values[..., :, None])


def onto_leading_columns(gradient: Tensor, basis: Tensor, count: int) -> Tensor:
    """The gradient for an orthonormal basis, as one for its first `count` columns.

    The other columns only complete the basis, and are taken to turn no more than they must.
    """
    if basis.shape[-1] == count:
        return gradient
    turn = adjoint(gradient[..., count:]) @ basis[..., :count]
    return gradient[..., :count] - basis[..., count:] @ turn
