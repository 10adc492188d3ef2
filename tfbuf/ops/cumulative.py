"""Cumulative sums, and products, whose gradients never divide, and so are right at zeros."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import Axes, DTypeLike, TensorLike
from tfbuf.ops.assignment import deliver
from tfbuf.ops.joining import concat
from tfbuf.ops.manipulation import flip, moveaxis
from tfbuf.ops.promotion import at_least_float32, cast, common_dtype, numeric
from tfbuf.ops.reductions import accumulate, accumulator, reduced_axes, total_dtype, with_kept_axes
from tfbuf.ops.scaling import limits_of
from tfbuf.tape.cotangents import Cotangent, filled, mapped, on_used_lines, only_where, value_of
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.axes import along, normalize_axis
from tfbuf_ext.bindings.base.errors import BadValue
from tfbuf_ext.bindings.exchange.literals import scalar
from tfbuf_ext.bindings.ops.dispatch import get_op
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.ops.views import reshaped
from tfbuf_ext.bindings.tape.rules import unchanged
from tfbuf_ext.bindings.tensor.magnitudes import is_array_in_range, is_within
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = ["cumulative_prod", "cumulative_sum", "prod"]


def _lines(x: Tensor, axis: int | None, name: str) -> tuple[Tensor, int]:
    if axis is None and x.ndim > 1:
        raise BadValue(f"{name}: needs an axis for shape {x.shape}")
    lines = x if x.ndim else reshaped(x, (1,))
    return lines, normalize_axis(name, 0 if axis is None else axis, lines._shape_for_checks)


def _preceded(x: Tensor, first: int, axis: int) -> Tensor:
    edge = filled(first, (*x.shape[:axis], 1, *x.shape[axis + 1 :]), x.dtype)
    return concat([edge, x], axis=axis)


def _delayed(x: Tensor, first: int, axis: int) -> Tensor:
    """Each element moved one place on, so that the last drops out."""
    return _preceded(x, first, axis)[along(axis, slice(-1))]


def cumulative_sum(
    x: TensorLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    include_initial: bool = False,
    out: TensorLike = None,
) -> Tensor:
    """Returns the running sums along an axis.

    Args:
        axis: The axis to run along. It may be left out for a vector.
        dtype: The dtype to add in and return. By default, integers and booleans give 64 bits.
        include_initial: Whether to start with a 0, which makes the axis one longer.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If `axis` is out of range, or is missing and `x` has several.

    Examples:
        >>> tfbuf.cumulative_sum([1, 2, 3], include_initial=True)
        Tensor([0, 1, 3, 6], shape=(4,), dtype=int64)
    """
    x = numeric(x, "cumulative_sum")
    lines, axis = _lines(x, axis, "cumulative_sum")
    wanted = total_dtype(x, dtype)
    sums = _CUMSUM(accumulator(lines, wanted), scalar(axis, dtypes.int64))
    sums = _preceded(sums, 0, axis) if include_initial else sums
    return deliver(cast(sums, wanted), out, "cumulative_sum", x)


_CUMSUM = get_op("Cumsum")
define_gradient(
    _CUMSUM,
    lambda g, axis, exclusive=False, reverse=False: _CUMSUM(
        g, axis, exclusive=exclusive, reverse=not reverse
    ),
    inputs="x axis",
    kind="linear",
)


def cumulative_prod(
    x: TensorLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    include_initial: bool = False,
    out: TensorLike = None,
) -> Tensor:
    """Returns the running products along an axis. The gradient is exact at zeros too.

    Args:
        axis: The axis to run along. It may be left out for a vector.
        dtype: The dtype to multiply in and return. By default, integers and booleans give 64 bits.
        include_initial: Whether to start with a 1, which makes the axis one longer.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If `axis` is out of range, or is missing and `x` has several.

    Examples:
        >>> tfbuf.cumulative_prod([2, 3, 4])
        Tensor([ 2,  6, 24], shape=(3,), dtype=int64)
    """
    x = numeric(x, "cumulative_prod")
    lines, axis = _lines(x, axis, "cumulative_prod")
    wanted = total_dtype(x, dtype)
    lines = accumulator(lines, wanted)
    if lines.dtype._kind == "float":
        lines = at_least_float32(lines)
    products = _CUMPROD(lines, axis=axis)
    products = _preceded(products, 1, axis) if include_initial else products
    return deliver(cast(products, wanted), out, "cumulative_prod", x)


def _carried_back(factors: Tensor, g: Tensor, axis: int) -> Tensor:
    """`r[i] = g[i] + factors[i + 1] * r[i + 1]`: the transpose of the recurrence."""
    backward = _delayed(flip(factors, axis=axis), 0, axis)
    return flip(_RECURRENCE(backward, flip(g, axis=axis), axis=axis), axis=axis)


def _extended(x: Any) -> Any:
    """In long double, for partial products that leave the dtype's range and may come back."""
    return x.astype(np.result_type(x.dtype, np.longdouble))


def _cumprod(x: Any, axis: int) -> Any:
    if x.size == 0:
        return x.copy()
    products = x.cumprod(axis, x.dtype)
    if x.dtype.kind not in "fc" or is_array_in_range(products, normal=True):
        return products
    return _extended(x).cumprod(axis).astype(x.dtype)


def _pulled_through_products(g: Tensor, x: Tensor, out: Tensor, axis: int) -> Tensor:
    """The products that are carried back are ratios of results, so they span twice their range."""
    far = limits_of(x.dtype).max ** 0.4
    wider = common_dtype(x.dtype, dtypes.float64)
    is_safe = is_within(out, 1 / far, far)
    if is_safe or wider is x.dtype:
        slopes = _delayed(out, 1, axis) * _carried_back(x, g, axis)
        return slopes if is_safe else _MENDED_SLOPES(slopes, g, x, axis=axis)
    x = cast(x, wider)
    return cast(_pulled_through_products(cast(g, wider), x, _CUMPROD(x, axis=axis), axis), g.dtype)


def _mended_slopes(slopes: Any, g: Any, x: Any, axis: int) -> Any:
    """The same slopes, from long doubles if a partial product may have left the range."""
    if x.size == 0:
        return slopes.copy()
    products = np.abs(x.cumprod(axis))
    far = np.finfo(x.dtype).max ** 0.4
    if products.min() > 1 / far and products.max() < far:
        return slopes.copy()
    factors = _extended(np.moveaxis(x, axis, 0))
    backward = np.roll(factors[::-1], 1, 0)  # whose first is never read
    carried = _recurrence(backward, _extended(np.moveaxis(g, axis, 0))[::-1], 0)[::-1]
    carried[1:] *= factors[:-1].cumprod(0)
    return np.moveaxis(carried, 0, axis).astype(x.dtype, order="C")


# Higher orders differentiate the plain formula.
_MENDED_SLOPES = define_op("TfbufNumpyCumprodSlopes", _mended_slopes)
define_gradient(_MENDED_SLOPES, unchanged, None, None, kind="elementwise")


def _up_to_last_used(result: Tensor, g: Cotangent, axis: int) -> Cotangent:
    """Masks the elements that come after the last running result in the mask of `g`."""
    if not isinstance(g, tuple):
        return result
    later_uses = _CUMSUM(cast(g[1], dtypes.int64), scalar(axis, dtypes.int64), reverse=True)
    return only_where(later_uses > 0, result)


def _cumprod_gradient(g: Cotangent, x: Tensor, out: Tensor, axis: int) -> Cotangent:
    return _up_to_last_used(_pulled_through_products(value_of(g), x, out, axis), g, axis)


_CUMPROD = define_op("TfbufNumpyCumprod", _cumprod)
define_gradient(_CUMPROD, _cumprod_gradient, kind="masked")


def _recurrence(factors: Any, terms: Any, axis: int) -> Any:
    """`h[i] = factors[i] * h[i - 1] + terms[i]`, in steps of doubling length."""
    result = terms.copy()
    totals, spans = np.moveaxis(result, axis, 0), np.moveaxis(factors.copy(), axis, 0)
    step = 1
    while step < len(totals):
        # A span may overflow where the steps one by one would not, so zeros must stay zeros.
        totals[step:] += np.where(totals[:-step] == 0, 0, spans[step:] * totals[:-step])
        broken = (spans[step:] == 0) | (spans[:-step] == 0)
        spans[step:] = np.where(broken, 0, spans[step:] * spans[:-step])
        step *= 2
    return result


def _recurrence_gradient(g: Cotangent, factors: Tensor, out: Tensor, axis: int) -> list[Cotangent]:
    carried = _carried_back(factors, value_of(g), axis)
    return [_up_to_last_used(part, g, axis) for part in (carried * _delayed(out, 0, axis), carried)]


_RECURRENCE = define_op("TfbufNumpyRecurrence", _recurrence)
define_gradient(_RECURRENCE, joint=_recurrence_gradient, inputs="factors terms", kind="masked")


def prod(
    x: TensorLike,
    /,
    *,
    axis: Axes = None,
    dtype: DTypeLike = None,
    keepdims: bool = False,
    out: TensorLike = None,
) -> Tensor:
    """Returns the product of the elements along some axes, which is 1 if there are none.

    The gradient is exact at zeros too.

    Args:
        axis: The axis or tuple of axes to reduce. None reduces all of them.
        dtype: The dtype to multiply in and return. By default, integers and booleans give 64 bits.
        keepdims: Whether the reduced axes stay in the result, with size 1.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If an axis is out of range.

    Examples:
        >>> tfbuf.prod([[1, 2], [3, 4]], axis=1)
        Tensor([ 2, 12], shape=(2,), dtype=int64)
    """
    return accumulate("prod", _PROD, x, axis, dtype, keepdims, out)


def _products_around(lines: Any) -> Any:
    """For each position along the first axis, the products of what comes before and after it."""
    before, after = np.ones_like(lines), np.ones_like(lines)
    if lines.size:
        lines[:-1].cumprod(0, out=before[1:])
        lines[:0:-1].cumprod(0, out=after[-2::-1])
    return before, after


def _product_of_others(lines: Any) -> Any:
    before, after = _products_around(lines)
    if not (is_array_in_range(before, normal=True) and is_array_in_range(after, normal=True)):
        before, after = _products_around(_extended(lines))
    before *= after
    return before.astype(lines.dtype, copy=False)


def _product_of_others_gradient(cotangent: Cotangent, x: Tensor) -> Cotangent:
    """Each element gets a share from the positions before it, and one from those after it."""

    def share_from_before(g: Tensor, x: Tensor, before: Tensor, after: Tensor) -> Tensor:
        return _delayed(_RECURRENCE(x, g * before, axis=0), 0, 0) * after

    g = value_of(cotangent)
    before = _delayed(_CUMPROD(x, axis=0), 1, 0)
    after = _delayed(_CUMPROD(x[::-1], axis=0), 1, 0)[::-1]
    from_after = share_from_before(g[::-1], x[::-1], after[::-1], before[::-1])[::-1]
    return on_used_lines(share_from_before(g, x, before, after) + from_after, cotangent, 0)


_PRODUCT_OF_OTHERS = define_op("TfbufNumpyProductOfOthers", _product_of_others)
define_gradient(_PRODUCT_OF_OTHERS, _product_of_others_gradient, kind="masked")


def _prod_gradient(g: Cotangent, x: Tensor, axes: Tensor) -> Cotangent:
    reduced = tuple(reduced_axes(axes, x.shape))
    front = tuple(range(len(reduced)))
    moved = moveaxis(at_least_float32(x), reduced, front)
    lines = reshaped(moved, (math.prod(moved.shape[: len(front)]), *moved.shape[len(front) :]))
    others = moveaxis(reshaped(_PRODUCT_OF_OTHERS(lines), moved.shape), front, reduced)
    g = mapped(lambda part: with_kept_axes(part, axes, x.shape), g)
    return on_used_lines(cast(value_of(g) * others, value_of(g).dtype), g)


_PROD = get_op("Prod")
define_gradient(_PROD, _prod_gradient, inputs="x axes", kind="masked")
