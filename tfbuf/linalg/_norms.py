"""Norms. At zero, the gradient of each is zero."""

from __future__ import annotations

import math
from numbers import Real
from typing import Literal

from tfbuf._typing import Axes, TensorLike
from tfbuf.linalg._matrices import for_lapack, matrices
from tfbuf.linalg._singular import svdvals
from tfbuf.ops.promotion import as_inexact, at_least_float32, cast, numeric, real_dtype
from tfbuf.ops.reductions import count_nonzero, max, min, sum
from tfbuf.ops.selection import where
from tfbuf.ops.spread import root, squared_magnitude
from tfbuf_ext.errors import BadValue
from tfbuf_ext.tensor import Tensor


def vector_norm(
    x: TensorLike, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """`sum(abs(x) ** ord) ** (1 / ord)`, with a gradient of zero where it is zero.

    An `ord` of inf or -inf gives the greatest or least magnitude, and 0 counts the nonzeros.
    """
    x = as_inexact(numeric(x, "vector_norm"))
    if not isinstance(ord, Real) or math.isnan(ord):
        raise BadValue(f"vector_norm: ord must be a number, not {ord!r}")
    return cast(_norm(at_least_float32(x), axis, keepdims, float(ord)), real_dtype(x.dtype))


def _norm(x: Tensor, axis: Axes, keepdims: bool, ord: float) -> Tensor:
    if ord == 2:
        return root(sum(squared_magnitude(x), axis=axis, keepdims=keepdims))
    if ord == 0:
        return count_nonzero(x, axis=axis, keepdims=keepdims)
    if ord == 1 or (ord == math.inf and x.size == 0):
        return sum(abs(x), axis=axis, keepdims=keepdims)
    if math.isinf(ord):
        return (max if ord > 0 else min)(abs(x), axis=axis, keepdims=keepdims)
    norm = sum(abs(x) ** ord, axis=axis, keepdims=keepdims) ** (1 / ord)
    return where(norm == 0, 0, norm)


def matrix_norm(
    x: TensorLike, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] | None = "fro"
) -> Tensor:
    """A norm of each matrix.

    "fro" is the root of the sum of squares, and "nuc" the sum of the singular values. 1, inf and 2
    are the greatest column sum of magnitudes, row sum and singular value. Negated, they are the
    least.
    """
    x = matrices(x, "matrix_norm")
    if ord is None or ord == "fro":
        return vector_norm(x, axis=(-2, -1), keepdims=keepdims)
    if ord in ("nuc", 2, -2):
        parts = svdvals(for_lapack(x, "matrix_norm"))
    elif ord in (1, -1, math.inf, -math.inf):
        parts = vector_norm(x, axis=-2 if ord in (1, -1) else -1, ord=1)
    else:
        raise BadValue(f"matrix_norm: ord must be 'fro', 'nuc', ±1, ±2 or ±inf, not {ord!r}")
    # The parts are magnitudes already, and taking them again leaves no gradient at zero.
    norm = vector_norm(parts, axis=-1, ord=1 if isinstance(ord, str) else ord * math.inf)
    return norm[..., None, None] if keepdims else norm
