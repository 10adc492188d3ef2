"""Functions that make new tensors. With no `dtype`, floats are float64 and integers int64."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import DTypeLike, TensorLike
from tfbuf.ops.axes import as_integer, as_integers
from tfbuf.ops.indexing import Array
from tfbuf.ops.manipulation import broadcast_arrays
from tfbuf.ops.promotion import NUMPY_DTYPES, cast
from tfbuf.ops.selection import where
from tfbuf.tape.cotangents import filled, only_where, sum_to
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.convert import as_tensor, asarray
from tfbuf_ext.dispatch import Op, define_op, get_op
from tfbuf_ext.dtypes import DType, as_dtype
from tfbuf_ext.errors import BadValue
from tfbuf_ext.literals import allocate, int_vector
from tfbuf_ext.tensor import Tensor
from tfbuf_ext.views import broadcast, duplicate, reshaped, unshared

__all__ = [
    "arange",
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "linspace",
    "meshgrid",
    "ones",
    "ones_like",
    "tril",
    "triu",
    "zeros",
    "zeros_like",
]


def _on(device: str | None, result: Tensor) -> Tensor:
    return result if device is None else result.to_device(device)


def _or_default(dtype: DTypeLike) -> DType:
    return dtypes.float64 if dtype is None else as_dtype(dtype)


def empty(
    shape: int | Sequence[int], *, dtype: DTypeLike = None, device: str | None = None
) -> Tensor:
    """A tensor whose numbers are not initialised. Strings are empty."""
    shape = as_integers("empty", "a size", shape)
    return _on(device, _EMPTY(shape=shape, dtype=_or_default(dtype)))


_EMPTY = define_op("TfbufEmpty", allocate, runs_numpy=False)
define_gradient(_EMPTY)


def zeros(
    shape: int | Sequence[int], *, dtype: DTypeLike = None, device: str | None = None
) -> Tensor:
    """A tensor of zeros, or of empty strings."""
    dtype = _or_default(dtype)
    return full(shape, b"" if dtype is dtypes.string else 0, dtype=dtype, device=device)


def ones(
    shape: int | Sequence[int], *, dtype: DTypeLike = None, device: str | None = None
) -> Tensor:
    """A tensor of ones."""
    return full(shape, 1, dtype=_or_default(dtype), device=device)


def full(
    shape: int | Sequence[int],
    fill_value: TensorLike,
    *,
    dtype: DTypeLike = None,
    device: str | None = None,
) -> Tensor:
    """A tensor filled with `fill_value`, which may be an array that broadcasts to `shape`."""
    if dtype is None:
        value = as_tensor(fill_value)
    elif isinstance(fill_value, (int, float, complex, str, bytes)):
        value = asarray(fill_value, dtype=dtype)
    else:
        value = as_tensor(fill_value).astype(dtype, copy=False)
    if value.ndim:
        return _on(device, duplicate(broadcast(value, shape)))
    return _on(device, unshared(_FILL(int_vector(shape), value)))


_FILL = get_op("Fill")
define_gradient(
    _FILL, None, lambda g, value_shape: sum_to(g, value_shape), inputs="dims value", kind="linear"
)
define_gradient(["ZerosLike", "OnesLike"])


def _like(x: TensorLike, dtype: DTypeLike, device: str | None) -> dict[str, Any]:
    x = as_tensor(x)
    return {
        "shape": x.shape,
        "dtype": x.dtype if dtype is None else dtype,
        "device": x.device if device is None else device,
    }


def empty_like(x: TensorLike, /, *, dtype: DTypeLike = None, device: str | None = None) -> Tensor:
    """`empty`, with the shape of `x`, and by default its dtype."""
    return empty(**_like(x, dtype, device))


def zeros_like(x: TensorLike, /, *, dtype: DTypeLike = None, device: str | None = None) -> Tensor:
    """`zeros`, with the shape of `x`, and by default its dtype."""
    return zeros(**_like(x, dtype, device))


def ones_like(x: TensorLike, /, *, dtype: DTypeLike = None, device: str | None = None) -> Tensor:
    """`ones`, with the shape of `x`, and by default its dtype."""
    return ones(**_like(x, dtype, device))


def full_like(
    x: TensorLike,
    /,
    fill_value: TensorLike,
    *,
    dtype: DTypeLike = None,
    device: str | None = None,
) -> Tensor:
    """`full`, with the shape of `x`, and by default its dtype."""
    return full(fill_value=fill_value, **_like(x, dtype, device))


def _generated(op: Op, dtype: DTypeLike, *inputs: TensorLike, **attrs: Any) -> Tensor:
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
            return _generated(op, dtype, *bounds, **attrs)
    if dtype is None:
        result: Tensor = op(numbers=bounds, **attrs)
        return result
    return _generated(op, dtype, numbers=bounds, **attrs)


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
    return _on(device, _between(_ARANGE, dtype, start, stop, step))


def _arange(*bounds: Array, numbers: Sequence[Any] = (), dtype: Any = None) -> Any:
    start, stop, step = numbers or _items(bounds)
    if not step:
        raise ValueError("step cannot be zero")
    return np.arange(start, stop, step, dtype=dtype)


def _weighted_total(g: Tensor, weights: Tensor, dtype: DType) -> Tensor:
    return cast(sum_to(g * weights, ()), dtype)


_ARANGE = define_op("TfbufNumpyArange", _arange)
define_gradient(
    [_ARANGE, "Range"],
    lambda g, start_dtype: cast(sum_to(g, ()), start_dtype),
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
    return _on(device, _between(_LINSPACE, dtype, start, stop, num=num, endpoint=bool(endpoint)))


def _linspace(
    *bounds: Array, num: int, endpoint: bool, numbers: Sequence[Any] = (), dtype: Any = None
) -> Any:
    start, stop = numbers or _items(bounds)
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


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike = None,
    device: str | None = None,
) -> Tensor:
    """A matrix with ones on diagonal `k`, which counts upwards from the main one."""
    rows = as_integer("eye", "n_rows", n_rows)
    columns = rows if n_cols is None else as_integer("eye", "n_cols", n_cols)
    k = as_integer("eye", "k", k)
    return _on(device, _generated(_EYE, _or_default(dtype), N=rows, M=columns, k=k))


_EYE = define_op("TfbufNumpyEye", np.eye)
define_gradient(_EYE)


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


def tril(x: TensorLike, /, *, k: int = 0) -> Tensor:
    """A copy of each matrix, with zeros above diagonal `k`."""
    x = as_tensor(x)
    return where(_lower_mask("tril", x, k, 0), x, zeros((), dtype=x.dtype))


def triu(x: TensorLike, /, *, k: int = 0) -> Tensor:
    """A copy of each matrix, with zeros below diagonal `k`."""
    x = as_tensor(x)
    return where(_lower_mask("triu", x, k, -1), zeros((), dtype=x.dtype), x)


def _lower_mask(name: str, x: Tensor, k: int, offset: int) -> Tensor:
    if x.ndim < 2:
        raise BadValue(f"{name}: needs two axes, but got shape {x.shape}")
    rows, columns = x.shape[-2:]
    k = max(-rows, min(as_integer(name, "k", k) + offset, columns))
    mask: Tensor = _TRI(N=rows, M=columns, k=k, dtype=dtypes.bool)
    return mask


_TRI = define_op("TfbufNumpyTri", np.tri)
define_gradient(_TRI)


def _one_hot_gradient(g: Tensor, indices: Tensor, depth: Tensor, axis: int = -1) -> list[Any]:
    on = get_op("OneHot")(indices, depth, True, False, axis=axis)
    return [None, None, *[sum_to(only_where(mask, g)[0], ()) for mask in (on, ~on)]]


define_gradient("OneHot", joint=_one_hot_gradient, inputs="indices depth", kind="linear")
