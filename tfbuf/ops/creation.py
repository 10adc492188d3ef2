"""Functions that make a tensor of one value. With no `dtype`, it is float64 or the value's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfbuf import _dtypes as dtypes
from tfbuf._typing import DTypeLike, Shape, TensorLike
from tfbuf.tape.cotangents import only_where, sum_to
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.axes import as_integers
from tfbuf_ext.bindings.base.dtypes import DType, as_dtype
from tfbuf_ext.bindings.exchange.convert import as_tensor, asarray
from tfbuf_ext.bindings.exchange.literals import allocate, int_vector
from tfbuf_ext.bindings.ops.dispatch import get_op
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.ops.shortcuts import try_fill
from tfbuf_ext.bindings.ops.views import broadcast, duplicate, unshared
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = ["empty", "empty_like", "full", "full_like", "ones", "ones_like", "zeros", "zeros_like"]


def on_device(device: str | None, result: Tensor) -> Tensor:
    return result if device is None else result.to_device(device)


def or_default(dtype: DTypeLike) -> DType:
    return dtypes.float64 if dtype is None else as_dtype(dtype)


def empty(
    shape: int | Sequence[int], *, dtype: DTypeLike = None, device: str | None = None
) -> Tensor:
    """Returns a tensor whose numbers are not initialised. Strings start empty.

    The memory is compact and aligned to 64 bytes, so every framework can share it.

    Args:
        shape: The size of each axis, or the length of a vector.
        dtype: By default, float64.
        device: None or "cpu", the only device on which tfbuf makes tensors.

    Raises:
        ValueError: If a size is negative.

    Examples:
        >>> x = tfbuf.empty((2, 3), dtype=tfbuf.float32)
        >>> x.shape, x.is_aligned
        ((2, 3), True)
    """
    shape = as_integers("empty", "a size", shape)
    return on_device(device, EMPTY(shape=shape, dtype=or_default(dtype)))


EMPTY = define_op("TfbufEmpty", allocate, runs_numpy=False)
define_gradient(EMPTY)


def zeros(
    shape: int | Sequence[int], *, dtype: DTypeLike = None, device: str | None = None
) -> Tensor:
    """Returns a tensor of zeros, or of empty strings if that is the dtype.

    Args:
        shape: The size of each axis, or the length of a vector.
        dtype: By default, float64.
        device: None or "cpu", the only device on which tfbuf makes tensors.

    Raises:
        ValueError: If a size is negative.

    Examples:
        >>> tfbuf.zeros(3, dtype=tfbuf.int32)
        Tensor([0, 0, 0], shape=(3,), dtype=int32)
    """
    if (small := try_fill(shape, 0, dtype, device)) is not None:
        return small
    dtype = or_default(dtype)
    return full(shape, b"" if dtype is dtypes.string else 0, dtype=dtype, device=device)


def ones(
    shape: int | Sequence[int], *, dtype: DTypeLike = None, device: str | None = None
) -> Tensor:
    """Returns a tensor of ones.

    Args:
        shape: The size of each axis, or the length of a vector.
        dtype: By default, float64.
        device: None or "cpu", the only device on which tfbuf makes tensors.

    Raises:
        ValueError: If a size is negative.

    Examples:
        >>> tfbuf.ones((1, 2))
        Tensor([[1., 1.]], shape=(1, 2), dtype=float64)
    """
    if (small := try_fill(shape, 1, dtype, device)) is not None:
        return small
    return full(shape, 1, dtype=or_default(dtype), device=device)


def full(
    shape: int | Sequence[int],
    fill_value: TensorLike,
    *,
    dtype: DTypeLike = None,
    device: str | None = None,
) -> Tensor:
    """Returns a tensor that is filled with one value.

    Args:
        shape: The size of each axis, or the length of a vector.
        fill_value: A number, a string, or an array that broadcasts to `shape`.
        dtype: By default, that of `fill_value`.
        device: None or "cpu", the only device on which tfbuf makes tensors.

    Raises:
        ValueError: If a size is negative, or `fill_value` does not broadcast to `shape`.
        OverflowError: If a Python integer does not fit `dtype`.

    Examples:
        >>> tfbuf.full(3, 7)
        Tensor([7, 7, 7], shape=(3,), dtype=int64)
        >>> tfbuf.full((2, 2), [1, 2]).tolist()
        [[1, 2], [1, 2]]
    """
    if dtype is not None and (small := try_fill(shape, fill_value, dtype, device)) is not None:
        return small
    if dtype is None:
        value = as_tensor(fill_value)
    elif isinstance(fill_value, (int, float, complex, str, bytes)):
        value = asarray(fill_value, dtype=dtype)
    else:
        value = as_tensor(fill_value).astype(dtype, copy=False)
    if value.ndim:
        return on_device(device, duplicate(broadcast(value, shape)))
    return on_device(device, unshared(_FILL(int_vector(shape), value)))


_FILL = get_op("Fill")
define_gradient(
    _FILL, None, lambda g, value_shape: sum_to(g, value_shape), inputs="dims value", kind="linear"
)
define_gradient(["ZerosLike", "OnesLike"])


def _like(x: TensorLike, dtype: DTypeLike, device: str | None) -> tuple[Shape, DTypeLike, str]:
    x = as_tensor(x)
    return x.shape, x.dtype if dtype is None else dtype, x.device if device is None else device


def empty_like(x: TensorLike, /, *, dtype: DTypeLike = None, device: str | None = None) -> Tensor:
    """Returns a compact tensor with the shape of `x`, whose numbers are not initialised.

    Args:
        dtype: By default, that of `x`.
        device: None or "cpu", the only device on which tfbuf makes tensors.

    Examples:
        >>> tfbuf.empty_like([[1, 2, 3]]).shape
        (1, 3)
    """
    shape, dtype, device = _like(x, dtype, device)
    return empty(shape, dtype=dtype, device=device)


def zeros_like(x: TensorLike, /, *, dtype: DTypeLike = None, device: str | None = None) -> Tensor:
    """Returns a compact tensor of zeros, or of empty strings, with the shape of `x`.

    Args:
        dtype: By default, that of `x`.
        device: None or "cpu", the only device on which tfbuf makes tensors.

    Examples:
        >>> tfbuf.zeros_like([4, 5, 6])
        Tensor([0, 0, 0], shape=(3,), dtype=int64)
    """
    shape, dtype, device = _like(x, dtype, device)
    return zeros(shape, dtype=dtype, device=device)


def ones_like(x: TensorLike, /, *, dtype: DTypeLike = None, device: str | None = None) -> Tensor:
    """Returns a compact tensor of ones with the shape of `x`.

    Args:
        dtype: By default, that of `x`.
        device: None or "cpu", the only device on which tfbuf makes tensors.

    Examples:
        >>> tfbuf.ones_like([4, 5], dtype=tfbuf.float32)
        Tensor([1., 1.], shape=(2,), dtype=float32)
    """
    shape, dtype, device = _like(x, dtype, device)
    return ones(shape, dtype=dtype, device=device)


def full_like(
    x: TensorLike,
    /,
    fill_value: TensorLike,
    *,
    dtype: DTypeLike = None,
    device: str | None = None,
) -> Tensor:
    """Returns a compact tensor with the shape of `x`, filled with one value.

    Args:
        fill_value: A number, a string, or an array that broadcasts to the shape of `x`.
        dtype: By default, that of `x`. The value is converted to it, and may lose its fraction.
        device: None or "cpu", the only device on which tfbuf makes tensors.

    Raises:
        ValueError: If `fill_value` does not broadcast to the shape of `x`.

    Examples:
        >>> tfbuf.full_like([1, 2], 7.9)
        Tensor([7, 7], shape=(2,), dtype=int64)
    """
    shape, dtype, device = _like(x, dtype, device)
    return full(shape, fill_value, dtype=dtype, device=device)


def _one_hot_gradient(g: Tensor, indices: Tensor, depth: Tensor, axis: int = -1) -> list[Any]:
    on = get_op("OneHot")(indices, depth, True, False, axis=axis)
    return [None, None, *[sum_to(only_where(mask, g)[0], ()) for mask in (on, ~on)]]


define_gradient("OneHot", joint=_one_hot_gradient, inputs="indices depth", kind="linear")
