"""Variance and standard deviation, and the sums of squares that they share with the norms."""

from __future__ import annotations

import math

from tfbuf._typing import Axes, Shape, TensorLike
from tfbuf.ops.arithmetic import divide_or_zero, square
from tfbuf.ops.assignment import deliver
from tfbuf.ops.complex_parts import imag, real
from tfbuf.ops.exponentials import sqrt
from tfbuf.ops.promotion import as_inexact, at_least_float32, cast, numeric, real_dtype
from tfbuf.ops.scaling import is_normal, limits_of, power_of_two_near
from tfbuf.ops.selection import maximum, where
from tfbuf.tape.cotangents import Cotangent, conjugated, only_where
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.axes import normalize_axes
from tfbuf_ext.bindings.base.errors import BadValue, quoted
from tfbuf_ext.bindings.exchange.literals import int_vector
from tfbuf_ext.bindings.ops.dispatch import Op, get_op
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.ops.views import reshaped
from tfbuf_ext.bindings.tensor.magnitudes import are_squares_at_most, is_within
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = ["std", "var"]

MAX = get_op("Max")  # -inf for an empty axis
SUM = get_op("Sum")
_MEAN = get_op("TfbufMean")
_SQUARED_DIFFERENCE = get_op("SquaredDifference")


def over_axes(op: Op, x: Tensor, axes: Shape) -> Tensor:
    """A reduction that keeps its axes, so that the result broadcasts against `x`."""
    result: Tensor = op(x, int_vector(axes), keep_dims=True)
    return result


def without_axes(x: Tensor, axes: Shape) -> Tensor:
    return reshaped(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


def squared_magnitude(x: Tensor, unit: Tensor | None = None) -> Tensor:
    """Of `x / unit`. The parts are divided apart, since a complex infinity would become NaN."""
    if x.dtype._kind == "complex":
        return squared_magnitude(real(x), unit) + squared_magnitude(imag(x), unit)
    return square(x if unit is None else x / unit)


def are_squares_in_range(total: Tensor, terms: Tensor) -> bool:
    """Whether a sum of the squares of `terms` is known to have lost nothing that counts."""
    eps, tiny, greatest = limits_of(total.dtype)
    if is_within(total, tiny / eps, greatest):
        return True
    return is_within(total, 0, greatest) and is_within(terms, (tiny / eps) ** 0.5, greatest, True)


def unit_of_lines(x: Tensor, axes: Shape) -> Tensor:
    """A power of two for each line along `axes`, near its greatest element."""
    size = maximum(abs(real(x)), abs(imag(x))) if x.dtype._kind == "complex" else abs(x)
    return power_of_two_near(over_axes(MAX, size, axes))


def flat_at_zero(slopes: Tensor, out: Tensor) -> Cotangent:
    """The gradient of a root of a sum, which passes over the lines whose sum is zero."""
    return slopes if is_normal(out) else only_where(out != 0, slopes)


def _centred(x: Tensor, axes: Shape) -> Tensor:
    return x - over_axes(_MEAN, x, axes)


def _sum_of_squares(x: Tensor, axes: Shape) -> Tensor:
    """The mean is rounded, by as much as close values differ, so the rest of it comes off too."""
    mean = over_axes(_MEAN, x, axes)
    if x.dtype._kind == "complex":
        return over_axes(SUM, squared_magnitude(_centred(x - mean, axes)), axes)
    plain = _squared_distances(x, mean, axes)
    # That counts only if the mean dwarfs the deviations.
    weight = 256 * limits_of(x.dtype).eps * x.size / (mean.size or 1)
    if are_squares_at_most(mean, plain, 2 * weight):
        return plain
    deviations = x - mean
    refined = _squared_distances(deviations, over_axes(_MEAN, deviations, axes), axes)
    # Line by line, so that neither a trace nor another line changes a digit.
    return where(weight * mean * mean <= plain, plain, refined)


def _squared_distances(x: Tensor, centre: Tensor, axes: Shape) -> Tensor:
    return over_axes(SUM, _SQUARED_DIFFERENCE(x, centre), axes)


def _variance_and_unit(x: Tensor, axes: Shape, divisor: float) -> tuple[Tensor, Tensor | None]:
    """The variance of `x / unit`. There is no unit if `x` can do without."""
    total = _sum_of_squares(x, axes)
    eps, tiny, greatest = limits_of(total.dtype)
    if is_within(total, tiny / eps, greatest) or are_squares_in_range(total, _centred(x, axes)):
        return total / divisor, None
    unit = unit_of_lines(x, axes)
    return _sum_of_squares(x / unit, axes) / divisor, unit


def _var(x: Tensor, axes: Shape, divisor: float) -> Tensor:
    variance, unit = _variance_and_unit(x, axes, divisor)
    return variance if unit is None else variance * unit * unit


def _var_gradient(g: Tensor, x: Tensor, out: Tensor, axes: Shape, divisor: float) -> Tensor:
    if is_within(out, 0, limits_of(out.dtype).max):
        return g / (divisor / 2) * conjugated(_centred(_centred(x, axes), axes))
    halves = x * 0.5 - over_axes(_MEAN, x, axes) * 0.5  # since a deviation may overflow too
    return g / (divisor / 4) * conjugated(_centred(halves, axes))


def _std(x: Tensor, axes: Shape, divisor: float) -> Tensor:
    variance, unit = _variance_and_unit(x, axes, divisor)
    return sqrt(variance) if unit is None else sqrt(variance) * unit


def _std_gradient(g: Tensor, x: Tensor, out: Tensor, axes: Shape, divisor: float) -> Cotangent:
    far = limits_of(out.dtype).max ** 0.5
    if not is_within(out, 1 / far, far, zeros=True):
        x = x / unit_of_lines(x, axes)  # which leaves the slopes as they are
        out = sqrt(_sum_of_squares(x, axes) / divisor)
    deviations = conjugated(_centred(_centred(x, axes), axes))
    return flat_at_zero(g / divisor * divide_or_zero(deviations, cast(out, x.dtype)), out)


# Both keep their axes, so a mask on the result broadcasts as that of an elementwise op does.
_VAR = define_op("TfbufVar", _var, runs_numpy=False)
_STD = define_op("TfbufStd", _std, runs_numpy=False)
define_gradient(_VAR, _var_gradient, kind="elementwise")
define_gradient(_STD, _std_gradient, kind="elementwise")


def _var_or_std(
    name: str, x: TensorLike, axis: Axes, correction: float, keepdims: bool, out: TensorLike
) -> Tensor:
    x = numeric(x, name)
    shape = x.shape
    axes = normalize_axes(name, axis, shape)
    try:
        divisor = max(math.prod([shape[each] for each in axes]) - float(correction), 0.0)
    except (TypeError, ValueError, OverflowError):
        raise BadValue(f"{name}: correction must be a float, not {quoted(correction)}") from None
    inexact = as_inexact(x)
    spread = (_STD if name == "std" else _VAR)(
        at_least_float32(inexact), axes=axes, divisor=divisor
    )
    spread = cast(spread if keepdims else without_axes(spread, axes), real_dtype(inexact.dtype))
    return deliver(spread, out, name, x)


def var(
    x: TensorLike,
    /,
    *,
    axis: Axes = None,
    correction: float = 0.0,
    keepdims: bool = False,
    out: TensorLike = None,
) -> Tensor:
    """Returns the variance along some axes: the mean squared distance from the mean.

    The result is real, and is float64 for integers and booleans.

    Args:
        axis: The axis or tuple of axes to reduce. None reduces all of them.
        correction: What to take from the number of elements before dividing by it. Pass 1 to
            estimate a population's variance from a sample.
        keepdims: Whether the reduced axes stay in the result, with size 1.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If an axis is out of range.

    Examples:
        >>> tfbuf.var([1, 2, 3, 4])
        Tensor(1.25, shape=(), dtype=float64)
        >>> tfbuf.var([1, 3], correction=1)
        Tensor(2., shape=(), dtype=float64)
    """
    return _var_or_std("var", x, axis, correction, keepdims, out)


def std(
    x: TensorLike,
    /,
    *,
    axis: Axes = None,
    correction: float = 0.0,
    keepdims: bool = False,
    out: TensorLike = None,
) -> Tensor:
    """Returns the standard deviation along some axes, which is the square root of `var`.

    The result is real, and is float64 for integers and booleans. Where it is zero, so is its
    gradient.

    Args:
        axis: The axis or tuple of axes to reduce. None reduces all of them.
        correction: What to take from the number of elements before dividing by it, as in `var`.
        keepdims: Whether the reduced axes stay in the result, with size 1.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If an axis is out of range.

    Examples:
        >>> tfbuf.std([[1, 5], [3, 3]], axis=1)
        Tensor([2., 0.], shape=(2,), dtype=float64)
    """
    return _var_or_std("std", x, axis, correction, keepdims, out)
