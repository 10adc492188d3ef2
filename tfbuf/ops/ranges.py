"""Evenly spaced numbers, and grids of them. With no `dtype`, they are float64 or int64."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from tfbuf._typing import DTypeLike, TensorLike
from tfbuf.ops.creation import on_device
from tfbuf.ops.indexing import Array
from tfbuf.ops.manipulation import broadcast_arrays
from tfbuf.ops.promotion import NUMPY_DTYPES, cast, projected
from tfbuf.tape.cotangents import filled, sum_to
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.axes import as_integer
from tfbuf_ext.convert import as_tensor
from tfbuf_ext.dispatch import Op, define_op
from tfbuf_ext.dtypes import DType, as_dtype
from tfbuf_ext.errors import BadValue
from tfbuf_ext.shortcuts import try_arange
from tfbuf_ext.tensor import Tensor
from tfbuf_ext.views import duplicate, reshaped

__all__ = ["arange", "linspace", "meshgrid"]


def generated(op: Op, dtype: DTypeLike, *inputs: TensorLike, **attrs: Any) -> Tensor:
    """Runs an op that takes `dtype`. One that NumPy lacks is rounded from the default."""
    wanted = None if dtype is None else as_dtype(dtype)
    result: Tensor
    if wanted is None or wanted.name in NUMPY_DTYPES:
        result = op(*inputs, dtype=wanted, **attrs)
    else:
        result = cast(op(*inputs, dtype=None, **attrs), wanted)
    return result


def _between(op: Op, dtype: DTypeLike, *bounds: TensorLike, **attrs: Any) -> Tensor:
    """Bounds are inputs if one may be a tensor that wants a gradient, and otherwise an attr."""
    for bound in bounds:
        if type(bound) not in (int, float):
            return generated(op, dtype, *bounds, **attrs)
    if dtype is None:
        result: Tensor = op(numbers=bounds, **attrs)
        return result
    return generated(op, dtype, numbers=bounds, **attrs)


def _items(bounds: Sequence[Array]) -> list[Any]:
    if any(bound.ndim for bound in bounds):
        raise ValueError("the bounds must be scalars")
    return [bound.item() for bound in bounds]


def arange(
    start: TensorLike,
    /,
    stop: TensorLike = None,
    step: TensorLike = 1,
    *,
    dtype: DTypeLike = None,
    device: str | None = None,
) -> Tensor:
    """The numbers from `start` up to but not including `stop`, or from 0 up to `start`."""
    if stop is None:
        start, stop = 0, start
    if dtype is None and device is None and (small := try_arange(start, stop, step)) is not None:
        return small
    return on_device(device, _between(_ARANGE, dtype, start, stop, step))


def _arange(*bounds: Array, numbers: Sequence[Any] = (), dtype: Any = None) -> Any:
    start, stop, step = numbers or _items(bounds)
    if not step:
        raise ValueError("step cannot be zero")
    return np.arange(start, stop, step, dtype=dtype)


def _weighted_total(g: Tensor, weights: Tensor, dtype: DType) -> Tensor:
    return projected(sum_to(g * weights, ()), dtype)


_ARANGE = define_op("TfbufNumpyArange", _arange)
define_gradient(
    [_ARANGE, "Range"],
    lambda g, start_dtype: projected(sum_to(g, ()), start_dtype),
    lambda g, stop_dtype: filled(0, (), stop_dtype),
    lambda g, step_dtype: _weighted_total(g, arange(g.size), step_dtype),
    inputs="start stop step",
    kind="linear",
)


def linspace(
    start: TensorLike,
    stop: TensorLike,
    /,
    num: int,
    *,
    dtype: DTypeLike = None,
    device: str | None = None,
    endpoint: bool = True,
) -> Tensor:
    """`num` evenly spaced numbers from `start` to `stop`, which is the last one if `endpoint`."""
    num = as_integer("linspace", "num", num)
    return on_device(
        device, _between(_LINSPACE, dtype, start, stop, num=num, endpoint=bool(endpoint))
    )


def _linspace(
    *bounds: Array, num: int, endpoint: bool, numbers: Sequence[Any] = (), dtype: Any = None
) -> Any:
    start, stop = numbers or _items(bounds)
    intervals = num - endpoint
    if numbers and dtype is None and intervals > 0:
        # NumPy's own arithmetic, without the checks that take most of its time.
        step = (float(stop) - float(start)) / intervals
        if step != 0:
            values = np.arange(float(num))
            values *= step
            values += float(start)
            if endpoint:
                values[-1] = stop
            return values
    if dtype is not None and dtype._kind != "complex" and complex in (type(start), type(stop)):
        raise TypeError(f"cannot convert complex bounds to {dtype}")
    return np.linspace(start, stop, num, endpoint, dtype=dtype)


_LINSPACE = define_op("TfbufNumpyLinspace", _linspace)
define_gradient(
    _LINSPACE,
    lambda g, num, endpoint, x_dtype: _weighted_total(
        g, linspace(1, 0, num, endpoint=endpoint), x_dtype
    ),
    lambda g, num, endpoint, y_dtype: _weighted_total(
        g, linspace(0, 1, num, endpoint=endpoint), y_dtype
    ),
    kind="linear",
)


def meshgrid(*arrays: TensorLike, indexing: Literal["xy", "ij"] = "xy") -> tuple[Tensor, ...]:
    """For each vector, its value at every point of the grid that they span.

    The grid has an axis for each vector, in order. "xy" swaps the first two.
    """
    if indexing not in ("xy", "ij"):
        raise BadValue(f"meshgrid: indexing must be 'xy' or 'ij', not {indexing!r}")
    count = len(arrays)
    axes = [1, 0, *range(2, count)] if indexing == "xy" and count > 1 else range(count)
    lines = [
        reshaped(x, [x.size if other == axis else 1 for other in range(count)])
        for axis, x in zip(axes, map(as_tensor, arrays), strict=True)
    ]
    return tuple(map(duplicate, broadcast_arrays(*lines)))
