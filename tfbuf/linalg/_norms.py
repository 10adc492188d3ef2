"""Norms. At zero, the gradient of each is zero."""

from __future__ import annotations

import math
import sys
from numbers import Real
from typing import Literal

from tfbuf._typing import Axes, Shape, TensorLike
from tfbuf.linalg._matrices import for_lapack, matrices
from tfbuf.linalg._singular import svdvals
from tfbuf.ops.exponentials import sqrt
from tfbuf.ops.promotion import as_inexact, at_least_float32, cast, numeric, real_dtype
from tfbuf.ops.reductions import count_nonzero, max, min, sum
from tfbuf.ops.scaling import is_normal
from tfbuf.ops.selection import where
from tfbuf.ops.statistics import (
    MAX,
    SUM,
    are_squares_in_range,
    flat_at_zero,
    over_axes,
    squared_magnitude,
    unit_of_lines,
    without_axes,
)
from tfbuf.tape.cotangents import Cotangent, conjugated
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.axes import normalize_axes
from tfbuf_ext.bindings.base.errors import BadValue, quoted
from tfbuf_ext.bindings.ops.dispatch import get_op
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.tensor import Tensor


def vector_norm(
    x: TensorLike, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """Returns the length of vectors: `sum(abs(x) ** ord) ** (1 / ord)`.

    The result is real, and is right even where the powers would overflow. Where it is zero, so is
    its gradient.

    Args:
        axis: The axis or tuple of axes that make up each vector. None takes all of `x` as one.
        keepdims: Whether the reduced axes stay in the result, with size 1.
        ord: The power. inf and -inf give the greatest and the least magnitude, and 0 counts the
            elements that are not zero.

    Raises:
        ValueError: If an axis is out of range, or `ord` is not a number.

    Examples:
        >>> tfbuf.linalg.vector_norm([3.0, -4.0])
        Tensor(5., shape=(), dtype=float64)
        >>> tfbuf.linalg.vector_norm([3.0, -4.0], ord=1)
        Tensor(7., shape=(), dtype=float64)
    """
    x = as_inexact(numeric(x, "vector_norm"))
    if not isinstance(ord, Real) or not (abs(ord) <= sys.float_info.max or abs(ord) == math.inf):
        raise BadValue(f"vector_norm: ord must be a number, not {quoted(ord)}")
    axes = normalize_axes("vector_norm", axis, x._shape_for_checks)
    return cast(_norm(at_least_float32(x), axes, keepdims, float(ord)), real_dtype(x.dtype))


def _norm(x: Tensor, axes: Shape, keepdims: bool, ord: float) -> Tensor:
    norm: Tensor
    if ord == 0:
        return count_nonzero(x, axis=axes, keepdims=keepdims)
    if ord == 1 or (ord == math.inf and x.size == 0):
        return sum(abs(x), axis=axes, keepdims=keepdims)
    if math.isinf(ord):
        return (max if ord > 0 else min)(abs(x), axis=axes, keepdims=keepdims)
    if -0.5 <= ord < 1:  # such powers are nearer to 1 than the elements, and so are in range
        sizes = where(x == 0, 0, abs(x))  # which keeps an infinite slope from a zero
        norm = sum(sizes**ord, axis=axes, keepdims=keepdims) ** (1 / ord)
        return where(norm == 0, 0, norm)
    norm = _LENGTH(x, axes=axes) if ord == 2 else _POWER_NORM(abs(x), axes=axes, ord=ord)
    return norm if keepdims else without_axes(norm, axes)


def _length(x: Tensor, axes: Shape) -> Tensor:
    total = over_axes(SUM, squared_magnitude(x), axes)
    if are_squares_in_range(total, x):
        return sqrt(total)
    unit = unit_of_lines(x, axes)
    return sqrt(over_axes(SUM, squared_magnitude(x, unit), axes)) * unit


def _length_gradient(g: Tensor, x: Tensor, out: Tensor, axes: Shape) -> Cotangent:
    if not is_normal(out, zeros=True):
        x = x / unit_of_lines(x, axes)  # which leaves the slopes as they are
        out = sqrt(over_axes(SUM, squared_magnitude(x), axes))
    return flat_at_zero(g * (conjugated(x) / out), out)


def _dominant(sizes: Tensor, axes: Shape, ord: float) -> Tensor:
    """The element with the greatest power, or 1 if that is no use as a unit. It has no gradient."""
    with unrecorded():
        size = over_axes(MAX if ord > 0 else _MIN, sizes, axes)
        return size if is_normal(size) else where((size > 0) & (size < math.inf), size, 1)


def _power_norm(sizes: Tensor, axes: Shape, ord: float) -> Tensor:
    unit = _dominant(sizes, axes, ord)
    return over_axes(SUM, (sizes / unit) ** ord, axes) ** (1 / ord) * unit


def _power_norm_gradient(g: Tensor, x: Tensor, out: Tensor, axes: Shape, ord: float) -> Cotangent:
    # Not `(x / out) ** (ord - 1)`, which would multiply the rounding error of `out` by `ord`.
    ratios = x / _dominant(x, axes, ord)
    powers = ratios ** (ord - 1)
    terms = powers * ratios if ord > 0 else ratios**ord  # in which a ratio may be infinite
    return flat_at_zero(g * over_axes(SUM, terms, axes) ** (1 / ord - 1) * powers, out)


_MIN = get_op("Min")
# Both keep their axes, so a mask on the result broadcasts as that of an elementwise op does.
_LENGTH = define_op("TfbufEuclideanNorm", _length, runs_numpy=False)
_POWER_NORM = define_op("TfbufPowerNorm", _power_norm, runs_numpy=False)
define_gradient(_LENGTH, _length_gradient, kind="elementwise")
define_gradient(_POWER_NORM, _power_norm_gradient, kind="elementwise")


def matrix_norm(
    x: TensorLike, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] | None = "fro"
) -> Tensor:
    """Returns a norm of each matrix, as a real number.

    Args:
        keepdims: Whether the last two axes stay in the result, with size 1.
        ord: "fro" is the root of the sum of squares, and "nuc" is the sum of the singular values. 1
            and inf are the greatest sum of magnitudes in a column and in a row, and 2 is the
            greatest singular value. -1, -inf and -2 take the least in place of the greatest.

    Raises:
        ValueError: If `x` has fewer than two axes, or `ord` is none of these.

    Examples:
        >>> tfbuf.linalg.matrix_norm([[1.0, -2.0], [2.0, 4.0]])
        Tensor(5., shape=(), dtype=float64)
        >>> tfbuf.linalg.matrix_norm([[1.0, -2.0], [2.0, 4.0]], ord=1)
        Tensor(6., shape=(), dtype=float64)
    """
    x = matrices(x, "matrix_norm")
    if ord is None or ord == "fro":
        return vector_norm(x, axis=(-2, -1), keepdims=keepdims)
    if ord in ("nuc", 2, -2):
        parts = svdvals(for_lapack(x, "matrix_norm"))
    elif ord in (1, -1, math.inf, -math.inf):
        parts = vector_norm(x, axis=-2 if ord in (1, -1) else -1, ord=1)
    else:
        raise BadValue(f"matrix_norm: ord must be 'fro', 'nuc', ±1, ±2 or ±inf, not {quoted(ord)}")
    # The parts are magnitudes already, and taking them again leaves no gradient at zero.
    norm = vector_norm(parts, axis=-1, ord=1 if isinstance(ord, str) else ord * math.inf)
    return norm[..., None, None] if keepdims else norm
