"""Linear systems, inverses and powers."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfbuf._typing import Shape, TensorLike
from tfbuf.linalg._matrices import adjoint, define_lapack_op, for_lapack, matrices
from tfbuf.linalg._singular import tolerance, unit_of_matrices
from tfbuf.ops.diagonals import eye
from tfbuf.ops.matmul import masked_product
from tfbuf.ops.promotion import as_inexact, numeric, promote
from tfbuf.tape.cotangents import Cotangent, conjugated, on_used_lines, unbroadcast, value_of
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.axes import as_integer
from tfbuf_ext.bindings.base.errors import BadValue
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.ops.views import broadcast, duplicate
from tfbuf_ext.bindings.tensor.tensor import Tensor


def solve(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Returns the `y` for which `x1 @ y` equals `x2`.

    This is quicker and more accurate than `inv(x1) @ x2`.

    Args:
        x1: A square matrix, or a stack of them.
        x2: One vector, or matrices whose columns are the right-hand sides. The stacks broadcast.

    Raises:
        numpy.linalg.LinAlgError: If a matrix is singular.
        ValueError: If `x1` is not square, or `x2` has another number of rows.

    Examples:
        >>> tfbuf.linalg.solve([[2.0, 1.0], [1.0, 3.0]], [4.0, 7.0])
        Tensor([1., 2.], shape=(2,), dtype=float64)
    """
    x1 = for_lapack(x1, "solve", square=True)
    if not (isinstance(x2, Tensor) and x2.dtype is x1.dtype):
        x1, x2 = promote(x1, as_inexact(numeric(x2, "solve")))
    if x2.ndim == 0 or x2.shape[-2 if x2.ndim > 1 else 0] != x1.shape[-1]:
        raise BadValue(f"solve: shapes {x1.shape} and {x2.shape} do not make a system")
    solution: Tensor = _SOLVE(x1, x2[:, None])[..., 0] if x2.ndim == 1 else _SOLVE(x1, x2)
    return solution


def _solve_gradient(g: Cotangent, x: Tensor, y_shape: Shape, out: Tensor) -> list[Cotangent]:
    # Each column of the solution depends on one column of `y`.
    pulled = on_used_lines(solve(x.mT, value_of(g)), g, -2)
    of_x = masked_product(pulled, -out.mT) if isinstance(pulled, tuple) else -pulled @ out.mT
    return [unbroadcast(of_x, x.shape), unbroadcast(pulled, y_shape)]


def _no_solution(x: Any, y: Any) -> Any:
    return np.empty((*np.broadcast_shapes(x.shape[:-2], y.shape[:-2]), *y.shape[-2:]), y.dtype)


_SOLVE = define_lapack_op("TfbufNumpySolve", np.linalg.solve, _no_solution)
define_gradient(_SOLVE, joint=_solve_gradient, kind="masked")


def inv(x: TensorLike, /) -> Tensor:
    """Returns the inverse of each matrix. Integers give float64.

    Raises:
        numpy.linalg.LinAlgError: If a matrix is singular.
        ValueError: If the last two axes are not square.
        TypeError: If `x` is a float of fewer than 32 bits.

    Examples:
        >>> tfbuf.linalg.inv([[2.0, 2.0], [0.0, 4.0]]).tolist()
        [[0.5, -0.25], [0.0, 0.25]]
    """
    inverse: Tensor = _INV(for_lapack(x, "inv", square=True))
    return inverse


_INV = define_lapack_op("TfbufNumpyInv", np.linalg.inv, np.copy)
define_gradient(_INV, lambda g, out: -(out.mT @ g @ out.mT), kind="matrices")


def pinv(x: TensorLike, /, *, rtol: TensorLike = None) -> Tensor:
    """Returns the pseudo-inverse of each matrix, which need be neither square nor regular.

    `pinv(x) @ b` is the shortest least-squares solution of `x @ y = b`. The gradient is the one for
    changes that keep the rank.

    Args:
        rtol: Singular values up to this fraction of the greatest count as zero. By default, it is
            the dtype's epsilon times the longer side.

    Raises:
        ValueError: If `x` has fewer than two axes.
        TypeError: If `x` is a float of fewer than 32 bits.

    Examples:
        >>> tfbuf.linalg.pinv([[1.0], [1.0]]) @ [2.0, 4.0]
        Tensor([3.], shape=(1,), dtype=float64)
    """
    x = for_lapack(x, "pinv")
    unit = unit_of_matrices(x)
    inverse: Tensor = _PINV(x if unit is None else x / unit, tolerance(x, rtol, "pinv"))
    return inverse if unit is None else inverse / unit


def _pinv_gradient(g: Tensor, x: Tensor, out: Tensor) -> Tensor:
    g, back = conjugated(g), adjoint(out)
    left = adjoint(g) @ out @ back
    right = back @ out @ adjoint(g)
    # The projections come first, since a third power of `out` may be out of range.
    return conjugated(left - (x @ out) @ left + right - right @ (out @ x) - back @ g @ back)


_PINV = define_op(
    "TfbufNumpyPinv",
    lambda x, rtol: np.linalg.pinv(x, rtol=rtol),
    shapes=lambda x, rtol: [(x.dtype, (*x.shape[:-2], x.shape[-1], x.shape[-2]))],
)
define_gradient(_PINV, _pinv_gradient, kind="matrices")


def matrix_power(x: TensorLike, n: int, /) -> Tensor:
    """Returns the matrix product of `n` copies of each matrix.

    Args:
        n: An integer. 0 gives the identity, and a negative one gives a power of the inverse.

    Raises:
        numpy.linalg.LinAlgError: If `n` is negative and a matrix is singular.
        ValueError: If the last two axes are not square.

    Examples:
        >>> tfbuf.linalg.matrix_power([[1, 1], [1, 0]], 10).tolist()
        [[89, 55], [55, 34]]
    """
    x = matrices(x, "matrix_power", square=True)
    n = as_integer("matrix_power", "n", n)
    if n == 0:
        return duplicate(broadcast(eye(x.shape[-1], dtype=x.dtype), x.shape))
    if n == 1:
        return duplicate(x)
    base = inv(x) if n < 0 else x
    power: Tensor = base
    for bit in f"{abs(n):b}"[1:]:
        power = power @ power @ base if bit == "1" else power @ power
    return power
