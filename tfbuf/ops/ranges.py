"""Evenly spaced numbers, and grids of them. With no `dtype`, they are float64 or int64."""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import DTypeLike, TensorLike
from tfbuf.ops.creation import on_device
from tfbuf.ops.indexing import Array
from tfbuf.ops.manipulation import broadcast_arrays
from tfbuf.ops.promotion import NUMPY_DTYPES, cast, projected
from tfbuf.tape.cotangents import filled, sum_to
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.axes import as_integer
from tfbuf_ext.bindings.base.dtypes import DType, as_dtype
from tfbuf_ext.bindings.base.errors import BadValue, quoted
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.ops.dispatch import Op
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.ops.shortcuts import try_arange
from tfbuf_ext.bindings.ops.views import duplicate, reshaped
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = ["arange", "linspace", "meshgrid"]

_MOST_ELEMENTS = 2**59
_WHOLE_UP_TO = {dtypes.float16: 2**11, dtypes.float32: 2**23, dtypes.complex64: 2**23}


def generate_in_dtype(op: Op, dtype: DTypeLike, *inputs: TensorLike, **attrs: Any) -> Tensor:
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
            return generate_in_dtype(op, dtype, *bounds, **attrs)
    if dtype is None:
        result: Tensor = op(numbers=bounds, **attrs)
        return result
    return generate_in_dtype(op, dtype, numbers=bounds, **attrs)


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
    """Returns a vector of numbers from `start` up to `stop`, a fixed step apart.

    Args:
        start: The first number. Given alone, it is `stop`, and the numbers start at 0.
        stop: The end, which is left out.
        step: The gap between neighbours, which may be negative.
        dtype: By default, int64 if all three are integers, and otherwise float64.
        device: None or "cpu", the only device on which tfbuf makes tensors.

    Raises:
        ValueError: If `step` is zero.
        OverflowError: If the numbers do not fit an integer dtype.

    Examples:
        >>> tfbuf.arange(4)
        Tensor([0, 1, 2, 3], shape=(4,), dtype=int64)
        >>> tfbuf.arange(1, 0, -0.25)
        Tensor([1.  , 0.75, 0.5 , 0.25], shape=(4,), dtype=float64)
    """
    if stop is None:
        start, stop = 0, start
    if dtype is None and device is None and (small := try_arange(start, stop, step)) is not None:
        return small
    return on_device(device, _between(_ARANGE, dtype, start, stop, step))


def _arange(*bounds: Array, numbers: Sequence[Any] = (), dtype: Any = None) -> Any:
    """NumPy takes the step from its first two elements, once it has rounded them to the dtype."""
    start, stop, step = numbers or _items(bounds)
    if not step:
        raise ValueError("step cannot be zero")
    total = start + stop + step  # for its type
    if type(total) is complex or dtype is dtypes.bool:
        return np.arange(start, stop, step, dtype=dtype)
    if type(total) is int:
        low, high = _exact_integers(dtype)
        if low <= start <= high and low <= stop <= high and -high <= step <= high:
            return np.arange(start, stop, step, dtype=dtype or np.int64)
        return _whole_numbers(start, step, _checked_count(-((start - stop) // step)), dtype)
    if start == 0 and 2 <= stop / step <= _MOST_ELEMENTS:  # then NumPy's step is not rounded
        values = np.arange(float(start), float(stop), float(step))
    else:
        values = _real_numbers(float(start), float(stop), float(step))
    return values if dtype is None else _converted(values, dtype)


@cache
def _exact_integers(dtype: DType | None) -> tuple[int, int]:
    """Between these, NumPy's arithmetic in the dtype neither rounds nor wraps."""
    most = 2**51 if dtype is None else _WHOLE_UP_TO.get(dtype, 2**51)
    if dtype is None or dtype._kind not in ("int", "uint"):
        return -most, most
    limits = np.iinfo(dtype.name)
    return max(limits.min, -most), min(limits.max, most)


def _checked_count(count: float) -> int:
    if count != count:
        raise ValueError("the number of elements is NaN")
    if count > _MOST_ELEMENTS:
        raise ValueError(f"the result would have more than {_MOST_ELEMENTS} elements")
    return math.ceil(max(count, 0))


def _whole_numbers(start: int, step: int, count: int, dtype: Any) -> Array:
    """Exact, whatever their size."""
    lowest, highest = sorted([start, start + (count - 1) * step]) if count else (0, 0)
    is_signed = lowest >= -(2**63) and highest < 2**63
    if not is_signed and not (lowest >= 0 and highest < 2**64):
        if dtype is None or dtype._kind in ("int", "uint"):
            raise OverflowError("the integers do not fit in 64 bits; ask for a floating dtype")
        return _converted(float(start) + np.arange(count) * float(step), dtype)
    values = np.arange(count, dtype=np.uint64) * np.uint64(step % 2**64)
    values += np.uint64(start % 2**64)
    values = values.view(np.int64 if is_signed else np.uint64)
    return values if dtype is None else _converted(values, dtype)


def _real_numbers(start: float, stop: float, step: float) -> Array:
    span = stop - start
    if math.isinf(span) and math.isfinite(start) and math.isfinite(stop):
        return 2 * _real_numbers(start / 2, stop / 2, step / 2)
    count = _checked_count(span / step)
    if count < 2:  # `start` is before `stop` even if the quotient underflows
        return np.full(int(span != 0 and (span > 0) == (step > 0)), start)
    # NumPy's own digits are kept wherever the error of its step does not add up.
    if count * abs(start + step - start - step) <= 4 * math.ulp(max(abs(start), abs(stop))):
        return np.arange(start, stop, step)
    values = np.arange(float(count))
    values *= step
    values += start
    return values


def _converted(values: Array, dtype: DType) -> Array:
    if dtype._kind in ("int", "uint") and values.size:
        np.array([int(values[0]), int(values[-1])], dtype.dtype)  # raises if they do not fit
    return values.astype(dtype.dtype, copy=False)


def _weighted_total(g: Tensor, weights: Tensor, dtype: DType) -> Tensor:
    return projected(sum_to(g * weights, ()), dtype)


_ARANGE = define_op("TfbufNumpyArange", _arange, sized_by=lambda *bounds: bounds)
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
    """Returns a vector of `num` evenly spaced numbers from `start` to `stop`.

    Args:
        start, stop: Scalars. If they are tensors, they get gradients.
        dtype: By default, float64, or complex128 for complex bounds. Integers are rounded down.
        device: None or "cpu", the only device on which tfbuf makes tensors.
        endpoint: Whether `stop` is the last number. If not, it is one step past the last.

    Raises:
        ValueError: If `num` is negative, or a bound is not a scalar.

    Examples:
        >>> tfbuf.linspace(0, 1, 5)
        Tensor([0.  , 0.25, 0.5 , 0.75, 1.  ], shape=(5,), dtype=float64)
        >>> tfbuf.linspace(0, 1, 4, endpoint=False)
        Tensor([0.  , 0.25, 0.5 , 0.75], shape=(4,), dtype=float64)
    """
    num = as_integer("linspace", "num", num)
    return on_device(
        device, _between(_LINSPACE, dtype, start, stop, num=num, endpoint=bool(endpoint))
    )


def _linspace(
    *bounds: Array, num: int, endpoint: bool, numbers: Sequence[Any] = (), dtype: Any = None
) -> Any:
    start, stop = numbers or _items(bounds)
    intervals = _checked_count(num) - endpoint
    gives_integers = dtype is not None and dtype._kind in ("int", "uint")
    if gives_integers and type(start) is type(stop) is int and 0 < intervals < 2**32:
        return _whole_steps(start, stop, num, intervals, dtype)
    if type(start) is not complex and type(stop) is not complex:
        start, stop = float(start), float(stop)
    if cmath.isinf(stop - start) and cmath.isfinite(start) and cmath.isfinite(stop):
        doubled = 2 * np.linspace(start / 2, stop / 2, num, endpoint)
        return doubled if dtype is None else _converted(doubled, dtype)
    if numbers and dtype is None and intervals > 0:
        # NumPy's own arithmetic, without the checks that take most of its time.
        step = (stop - start) / intervals
        if step != 0 and cmath.isfinite(step):
            values = np.arange(float(num))
            values *= step
            values += start
            if endpoint:
                values[-1] = stop
            return values
    if dtype is not None and dtype._kind != "complex" and complex in (type(start), type(stop)):
        raise TypeError(f"cannot convert complex bounds to {dtype}")
    if gives_integers:
        return _converted(np.floor(np.linspace(start, stop, num, endpoint)), dtype)
    return np.linspace(start, stop, num, endpoint, dtype=dtype)


def _whole_steps(start: int, stop: int, num: int, intervals: int, dtype: DType) -> Array:
    """The floor of each exact value. With a rounded step, a whole one could fall just short."""
    np.array([start, start + (num - 1) * (stop - start) // intervals], dtype.dtype)  # must fit
    whole, rest = divmod(stop - start, intervals)
    counts = np.arange(num, dtype=np.uint64)
    values = counts * rest // intervals + counts * (whole % 2**64) + start % 2**64
    return values.astype(dtype.dtype)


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
    """Returns the coordinates of every point of the grid that some vectors span.

    Args:
        *arrays: For each dimension of the grid, a vector of the coordinates along it.
        indexing: With "ij", the grid's axes are in the order of the vectors. With "xy", the first
            two are swapped, so that the first vector runs across each row.

    Returns:
        A tuple with a new tensor for each vector, all in the shape of the grid.

    Raises:
        ValueError: If `indexing` is neither "xy" nor "ij".

    Examples:
        >>> x, y = tfbuf.meshgrid([1, 2, 3], [10, 20])
        >>> (x + y).tolist()
        [[11, 12, 13], [21, 22, 23]]
    """
    if indexing not in ("xy", "ij"):
        raise BadValue(f"meshgrid: indexing must be 'xy' or 'ij', not {quoted(indexing)}")
    count = len(arrays)
    axes = [1, 0, *range(2, count)] if indexing == "xy" and count > 1 else range(count)
    lines = [
        reshaped(x, [x.size if other == axis else 1 for other in range(count)])
        for axis, x in zip(axes, map(as_tensor, arrays), strict=True)
    ]
    return tuple(map(duplicate, broadcast_arrays(*lines)))
