"""Sums, means, extremes and truth over axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import Axes, DTypeLike, Shape, TensorLike
from tfbuf.ops.assignment import deliver
from tfbuf.ops.exporting import Writer, define_export, known_shape
from tfbuf.ops.promotion import as_inexact, cast, numeric, widened
from tfbuf.tape.cotangents import Masked, only_where
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.axes import normalize_axes
from tfbuf_ext.bindings.base.dtypes import DType, as_dtype
from tfbuf_ext.bindings.exchange.literals import int_vector
from tfbuf_ext.bindings.ops.dispatch import Op, get_op
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.ops.shortcuts import try_reduce
from tfbuf_ext.bindings.ops.views import broadcast, reshaped
from tfbuf_ext.bindings.tensor.tensor import Tensor

if TYPE_CHECKING:
    from tfbuf_ext.bindings.graph.value_types import Type

__all__ = ["all", "any", "count_nonzero", "max", "mean", "min", "sum"]

_TOTALS = {"bool": dtypes.int64, "int": dtypes.int64, "uint": dtypes.uint64}


def total_dtype(x: Tensor, dtype: DTypeLike) -> DType:
    """The dtype of a sum or a product."""
    return _TOTALS.get(x.dtype._kind, x.dtype) if dtype is None else as_dtype(dtype)


def accumulator(x: Tensor, dtype: DType) -> Tensor:
    """The values of `x` as `dtype`, held in one that the native kernels add and multiply."""
    if x.dtype is not dtype:
        x = cast(x, dtype)
    return cast(x, dtypes.int64) if dtype is dtypes.bool else widened(x)


def reduce(
    name: str, op: Op, x: Tensor, axis: Axes, keepdims: bool, out: TensorLike = None, **attrs: Any
) -> Tensor:
    """Runs an op that has the inputs and attrs of TensorFlow's reductions."""
    if keepdims:
        attrs["keep_dims"] = True
    result: Tensor = op(x, int_vector(normalize_axes(name, axis, x._shape_for_checks)), **attrs)
    return result if out is None else deliver(result, out, name, x)


def _widens(op: Op, x: Tensor, wanted: DType, *from_integers: DType) -> bool:
    """Whether `op` gives `wanted` as it reads `x`, so that `x` needs no converted copy."""
    results = (dtypes.float32,) if x.dtype._kind == "float" else from_integers
    return wanted in results and op.accepts(x.dtype)


def accumulate(
    name: str, op: Op, x: TensorLike, axis: Axes, dtype: DTypeLike, keepdims: bool, out: TensorLike
) -> Tensor:
    """A sum or a product, for any pair of dtypes."""
    x = numeric(x, name)
    wanted = total_dtype(x, dtype)
    if wanted is x.dtype and op.accepts(wanted):
        return reduce(name, op, x, axis, keepdims, out)
    if op is _SUM and _widens(_WIDE_SUM, x, wanted, dtypes.int64, dtypes.uint64):
        return reduce(name, _WIDE_SUM, x, axis, keepdims, out, out_type=wanted)
    total = reduce(name, op, accumulator(x, wanted), axis, keepdims)
    return deliver(cast(total, wanted), out, name, x)


def reduced_axes(axes: Tensor, shape: Shape) -> list[int]:
    """For a rule: the axes that its op was given."""
    return sorted(axis % len(shape) for axis in reshaped(axes, -1).tolist())


def with_kept_axes(value: Tensor, axes: Tensor, shape: Shape) -> Tensor:
    """A reduction's result, or its cotangent, in a shape that broadcasts against the input."""
    if value.ndim in (0, len(shape)):
        return value
    reduced = reduced_axes(axes, shape)
    return reshaped(value, [1 if axis in reduced else size for axis, size in enumerate(shape)])


def sum(
    x: TensorLike,
    /,
    *,
    axis: Axes = None,
    dtype: DTypeLike = None,
    keepdims: bool = False,
    out: TensorLike = None,
) -> Tensor:
    """Returns the sum of the elements along some axes, which is 0 if there are none.

    Floats are added pairwise, so the rounding error grows slowly with their number.

    Args:
        axis: The axis or tuple of axes to reduce. None reduces all of them.
        dtype: The dtype to add in and return. By default, integers and booleans give 64 bits.
        keepdims: Whether the reduced axes stay in the result, with size 1.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If an axis is out of range.

    Examples:
        >>> tfbuf.sum([[1, 2], [3, 4]])
        Tensor(10, shape=(), dtype=int64)
        >>> tfbuf.sum([[1, 2], [3, 4]], axis=1, keepdims=True).tolist()
        [[3], [7]]
    """
    if (total := try_reduce("Sum", x, axis, dtype, keepdims, out)) is not None:
        return total
    return accumulate("sum", _SUM, x, axis, dtype, keepdims, out)


def _sum_gradient(g: Tensor, x_shape: Shape, x_dtype: DType, axes: Tensor) -> Tensor:
    return broadcast(with_kept_axes(cast(g, x_dtype), axes, x_shape), x_shape)


_SUM = get_op("Sum")
_WIDE_SUM = get_op("TfbufWideSum")
define_gradient([_SUM, _WIDE_SUM], _sum_gradient, inputs="x axes", kind="linear")


def mean(
    x: TensorLike,
    /,
    *,
    axis: Axes = None,
    dtype: DTypeLike = None,
    keepdims: bool = False,
    out: TensorLike = None,
) -> Tensor:
    """Returns the arithmetic mean of the elements along some axes, or NaN if there are none.

    Args:
        axis: The axis or tuple of axes to reduce. None reduces all of them.
        dtype: The dtype of the result. By default, integers and booleans give float64.
        keepdims: Whether the reduced axes stay in the result, with size 1.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If an axis is out of range.

    Examples:
        >>> tfbuf.mean([[1, 2], [3, 5]], axis=0)
        Tensor([2. , 3.5], shape=(2,), dtype=float64)
    """
    if (average := try_reduce("TfbufMean", x, axis, dtype, keepdims, out)) is not None:
        return average
    x = numeric(x, "mean")
    wanted = dtypes.float64 if x.dtype._kind in _TOTALS else x.dtype
    if dtype is not None:
        wanted = as_dtype(dtype)
    if _widens(_WIDE_MEAN, x, wanted, dtypes.float64):
        return reduce("mean", _WIDE_MEAN, x, axis, keepdims, out, out_type=wanted)
    average = reduce("mean", _MEAN, widened(as_inexact(cast(x, wanted))), axis, keepdims)
    return deliver(cast(average, wanted), out, "mean", x)


def _mean_gradient(g: Tensor, x_shape: Shape, x_dtype: DType, axes: Tensor) -> Tensor:
    size = math.prod(x_shape)
    if g.dtype.itemsize == 2:  # which may not hold the count
        g = cast(g, dtypes.float32)
    return _sum_gradient(g / (size // g.size) if size else g, x_shape, x_dtype, axes)


_MEAN = get_op("TfbufMean")
_WIDE_MEAN = get_op("TfbufWideMean")
define_gradient([_MEAN, _WIDE_MEAN, "Mean"], _mean_gradient, inputs="x axes", kind="linear")


def max(
    x: TensorLike, /, *, axis: Axes = None, keepdims: bool = False, out: TensorLike = None
) -> Tensor:
    """Returns the greatest element along some axes, or NaN if one of them is NaN.

    Elements that tie share the gradient evenly. To compare two tensors, see `maximum`.

    Args:
        axis: The axis or tuple of axes to reduce. None reduces all of them.
        keepdims: Whether the reduced axes stay in the result, with size 1.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If an axis to reduce is empty or out of range.

    Examples:
        >>> tfbuf.max([[1, 9], [7, 2]], axis=1)
        Tensor([9, 7], shape=(2,), dtype=int64)
    """
    return _extreme("max", _MAX, _COMPLEX_MAX, x, axis, keepdims, out)


def min(
    x: TensorLike, /, *, axis: Axes = None, keepdims: bool = False, out: TensorLike = None
) -> Tensor:
    """Returns the least element along some axes, or NaN if one of them is NaN.

    Elements that tie share the gradient evenly. To compare two tensors, see `minimum`.

    Args:
        axis: The axis or tuple of axes to reduce. None reduces all of them.
        keepdims: Whether the reduced axes stay in the result, with size 1.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If an axis to reduce is empty or out of range.

    Examples:
        >>> tfbuf.min([[1, 9], [7, 2]], axis=1)
        Tensor([1, 2], shape=(2,), dtype=int64)
    """
    return _extreme("min", _MIN, _COMPLEX_MIN, x, axis, keepdims, out)


def _extreme(
    name: str, op: Op, complex_op: Op, x: TensorLike, axis: Axes, keepdims: bool, out: TensorLike
) -> Tensor:
    if (extreme := try_reduce(op.name, x, axis, None, keepdims, out)) is not None:
        return extreme
    x = numeric(x, name)
    if x.dtype._kind == "complex":
        return reduce(name, complex_op, x, axis, keepdims, out)
    return deliver(cast(reduce(name, op, widened(x), axis, keepdims), x.dtype), out, name, x)


def _numpy_reduction(name: str, function: Callable[..., Any]) -> Op:
    def forward(x: Any, axes: Any, keep_dims: bool = False) -> Any:
        return function(x, axis=tuple(axes.tolist()), keepdims=keep_dims)

    return define_op(name, forward, sized_by=lambda x, axes: [axes])


def _extreme_gradient(g: Tensor, x: Tensor, axes: Tensor, out: Tensor) -> Masked:
    won = (x == with_kept_axes(out, axes, x.shape)) | (x != x)
    counted_in = g.dtype if g.dtype.itemsize > 2 else dtypes.float32
    winners = _SUM(cast(won, counted_in), axes, keep_dims=True)
    return only_where(won, cast(with_kept_axes(g, axes, x.shape) / winners, g.dtype))


_MAX = get_op("TfbufMax")
_MIN = get_op("TfbufMin")
_COMPLEX_MAX = _numpy_reduction("TfbufNumpyMax", np.max)
_COMPLEX_MIN = _numpy_reduction("TfbufNumpyMin", np.min)
define_gradient(
    [_MAX, _MIN, _COMPLEX_MAX, _COMPLEX_MIN, "Max", "Min"],
    _extreme_gradient,
    inputs="x axes",
    kind="linear",
)


def all(
    x: TensorLike, /, *, axis: Axes = None, keepdims: bool = False, out: TensorLike = None
) -> Tensor:
    """Returns whether every element along some axes is true, which holds if there are none.

    Any number but zero counts as true, NaN included.

    Args:
        axis: The axis or tuple of axes to reduce. None reduces all of them.
        keepdims: Whether the reduced axes stay in the result, with size 1.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If an axis is out of range.

    Examples:
        >>> tfbuf.all([[1, 2], [3, 0]], axis=1)
        Tensor([ True, False], shape=(2,), dtype=bool)
    """
    return reduce("all", _ALL, cast(numeric(x, "all"), dtypes.bool), axis, keepdims, out)


_ALL = get_op("All")


def any(
    x: TensorLike, /, *, axis: Axes = None, keepdims: bool = False, out: TensorLike = None
) -> Tensor:
    """Returns whether at least one element along some axes is true.

    Any number but zero counts as true, NaN included.

    Args:
        axis: The axis or tuple of axes to reduce. None reduces all of them.
        keepdims: Whether the reduced axes stay in the result, with size 1.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If an axis is out of range.

    Examples:
        >>> tfbuf.any([[0, 0], [3, 0]], axis=1)
        Tensor([False,  True], shape=(2,), dtype=bool)
    """
    return reduce("any", _ANY, cast(numeric(x, "any"), dtypes.bool), axis, keepdims, out)


_ANY = get_op("Any")
define_gradient([_ALL, _ANY])


def count_nonzero(
    x: TensorLike, /, *, axis: Axes = None, keepdims: bool = False, out: TensorLike = None
) -> Tensor:
    """Returns how many elements along some axes are not zero, as int64. NaN is counted.

    Args:
        axis: The axis or tuple of axes to reduce. None reduces all of them.
        keepdims: Whether the reduced axes stay in the result, with size 1.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If an axis is out of range.

    Examples:
        >>> tfbuf.count_nonzero([[0, 5, 6], [0, 0, 7]], axis=1)
        Tensor([2, 1], shape=(2,), dtype=int64)
    """
    nonzero = cast(numeric(x, "count_nonzero"), dtypes.bool)
    return accumulate("count_nonzero", _SUM, nonzero, axis, None, keepdims, out)


def _export_extreme(
    op: str, w: Writer, x: int, axes: int, kind: Type, _: Type, **attrs: Any
) -> int:
    if kind.dtype is dtypes.bool:
        op = "Any" if op == "Max" else "All"
    return w.op(op, x, axes, keep_dims=attrs.get("keep_dims", False))


def _export_mean(w: Writer, x: int, axes: int, kind: Type, result: Type, **attrs: Any) -> int:
    if kind.dtype._kind == "complex" and 0 in known_shape(kind.shape):
        nan = w.number(complex(float("nan"), float("nan")), kind.dtype)
        return w.op("Fill", w.integers(result.shape), nan)
    return w.op("Mean", x, axes, **attrs)


def _export_wide(op: str, w: Writer, x: int, axes: int, _: Type, result: Type, **attrs: Any) -> int:
    return w.op(op, w.cast(x, result.dtype), axes, keep_dims=attrs.get("keep_dims", False))


define_export("TfbufMax", partial(_export_extreme, "Max"))
define_export("TfbufMean", _export_mean)
define_export("TfbufMin", partial(_export_extreme, "Min"))
define_export("TfbufWideMean", partial(_export_wide, "Mean"))
define_export("TfbufWideSum", partial(_export_wide, "Sum"))
