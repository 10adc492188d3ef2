"""Functions that pick elements by position. One that is picked twice gets both gradients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from tfbuf._typing import Shape, TensorLike
from tfbuf.ops.indexing import ARRAY, SCATTER_ADD, Array, check_index_size, signed
from tfbuf.ops.ranges import arange
from tfbuf.ops.shape_rules import hollow
from tfbuf.tape.cotangents import Cotangent, PartialSum, filled, mapped, value_of
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.axes import along, normalize_axis
from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.base.errors import BadType, BadValue
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.ops.dispatch import Op, get_op
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.ops.shortcuts import try_repeat, try_take
from tfbuf_ext.bindings.ops.views import reshaped, unshared
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = ["nonzero", "repeat", "take", "take_along_axis"]


def _returned_to_sources(
    op: Op, g: Cotangent, x_shape: Shape, others: Sequence[Tensor], **attrs: Any
) -> Cotangent:
    """The gradient of any op that picks elements: run on their positions, it names the sources."""
    size = prod(x_shape)
    sources = op(reshaped(arange(size), x_shape), *others, **attrs)
    sources = reshaped(sources, sources.size)

    def scattered(values: Tensor) -> Tensor:
        total = SCATTER_ADD(reshaped(values, values.size), sources, key=(ARRAY,), shape=(size,))
        return reshaped(total, x_shape)

    return mapped(scattered, g)


def _gather_gradient(
    g: Cotangent, x_shape: Shape, indices: Tensor, axis: Tensor, batch_dims: int = 0
) -> Cotangent | PartialSum:
    if batch_dims != 0:
        return _returned_to_sources(_GATHER, g, x_shape, [indices, axis], batch_dims=batch_dims)
    return PartialSum.of_piece(x_shape, g, along(axis.item() % len(x_shape), ARRAY), indices)


def _slice_gradient(g: Cotangent, x_shape: Shape, begin: Tensor, out_shape: Shape) -> PartialSum:
    spans = zip(begin.tolist(), out_shape, strict=True)
    key = tuple([slice(start, start + size) for start, size in spans])
    return PartialSum.of_piece(x_shape, g, key)


def _strided_slice_gradient(
    g: Cotangent, x_shape: Shape, bounds: list[Tensor], attrs: dict[str, Any]
) -> PartialSum:
    def is_set(mask: str, position: int) -> bool:
        return bool(int(attrs.get(f"{mask}_mask", 0)) >> position & 1)

    key: list[Any] = []
    columns = [bound.tolist() for bound in bounds]
    for position, (begin, end, step) in enumerate(zip(*columns, strict=True)):
        if is_set("ellipsis", position):
            key.append(Ellipsis)
        elif is_set("new_axis", position):
            key.append(None)
        elif is_set("shrink_axis", position):
            key.append(begin)
        else:
            start = None if is_set("begin", position) else begin
            key.append(slice(start, None if is_set("end", position) else end, step))
    return PartialSum.of_piece(x_shape, g, tuple(key))


_GATHER = get_op("GatherV2")
define_gradient(_GATHER, _gather_gradient, inputs="x indices axis", kind="masked")
define_gradient("Slice", _slice_gradient, inputs="x begin", kind="masked")
define_gradient("StridedSlice", _strided_slice_gradient, inputs="x *bounds", kind="masked")


def _integers(name: str, what: str, values: TensorLike) -> Tensor:
    tensor = as_tensor(values)
    if tensor.dtype._kind in ("int", "uint"):
        check_index_size(tensor)
        return tensor
    if tensor.size == 0 and isinstance(values, (list, tuple)):
        return tensor.astype("int64")
    raise BadType(f"{name}: {what} must be integers, not {tensor.dtype}")


def _is_plain(x: Array) -> bool:
    """Whether NumPy's `take` and `repeat` suit it.

    They copy all of a strided array first, and loop over the other axes of an empty one.
    """
    if type(x) is not np.ndarray:  # a `StringArray`
        return False
    flags = x.flags
    return x.size > 0 and flags.c_contiguous and flags.aligned


def _check_bounds(indices: Array, size: int) -> None:
    if indices.size:
        for extreme in (indices.min(), indices.max()):
            if not -size <= int(extreme) < size:
                raise IndexError(f"index {extreme} is out of bounds for size {size}")


def take(x: TensorLike, indices: TensorLike, /, *, axis: int | None = None) -> Tensor:
    """Returns a copy of the slices at the given positions along an axis.

    Args:
        indices: Integers, in any shape, which takes the axis's place in the result. A negative one
            counts from the end.
        axis: The axis to pick from. With None, positions count through all of `x` in row-major
            order.

    Raises:
        IndexError: If a position is out of range.
        TypeError: If `indices` are not integers.

    Examples:
        >>> tfbuf.take([[1, 2, 3], [4, 5, 6]], [2, 0], axis=1).tolist()
        [[3, 1], [6, 4]]
    """
    if (taken := try_take(x, indices, axis)) is not None:
        return taken
    x = as_tensor(x)
    if axis is not None:
        axis = normalize_axis("take", axis, x._shape_for_checks)
    elif x.ndim <= 1:
        x, axis = (x if x.ndim else reshaped(x, 1)), 0
    result: Tensor = _TAKE(x, _integers("take", "indices", indices), axis=axis)
    return result


def _take(x: Array, indices: Array, axis: int | None) -> Array:
    indices = signed(indices)
    if _is_plain(x) and indices.size:
        return np.asarray(x.take(indices, axis), x.dtype)
    _check_bounds(indices, x.size if axis is None else x.shape[axis])
    if axis is not None:
        return np.asarray(x[along(axis, indices)], x.dtype)
    if indices.size == 0:
        return np.empty(indices.shape, x.dtype)
    return np.asarray(x[_unraveled(indices.astype(np.int64), x.shape)], x.dtype)


def _unraveled(positions: Any, shape: Shape) -> tuple[Any, ...]:
    """An index for each axis, from row-major positions that may be negative. Tensors or arrays."""
    indices = []
    for size in reversed(shape):
        indices.append(positions % size)
        positions = positions // size
    return tuple(reversed(indices))


def _take_gradient(
    g: Cotangent, x_shape: Shape, indices: Tensor, axis: int | None
) -> Cotangent | PartialSum:
    if axis is not None:
        return PartialSum.of_piece(x_shape, g, along(axis, ARRAY), indices)
    size = prod(x_shape)
    # NumPy adds far faster along one axis, which repays a gradient of the whole shape.
    if indices.size >= size // 64:
        flat = PartialSum.of_piece((size,), g, (ARRAY,), indices).total()
        return mapped(lambda part: reshaped(part, x_shape), flat)
    arrays = _unraveled(indices.astype("int64"), x_shape)
    return PartialSum.of_piece(x_shape, g, (ARRAY,) * len(arrays), *arrays)


def _taken_shape(x: Any, indices: Any, axis: int | None) -> list[tuple[DType, Shape]]:
    if axis is None:
        return [(x.dtype, indices.shape)]
    return [(x.dtype, (*x.shape[:axis], *indices.shape, *x.shape[axis:][1:]))]


_TAKE = define_op("TfbufNumpyTake", _take, "picks_from_first", shapes=_taken_shape)
define_gradient(_TAKE, _take_gradient, inputs="x indices", kind="masked")


def take_along_axis(x: TensorLike, indices: TensorLike, /, *, axis: int = -1) -> Tensor:
    """Picks elements from each line along an axis, with separate positions for each line.

    This applies the positions that `argsort`, or `argmax` with `keepdims`, has found.

    Args:
        indices: Integers with as many axes as `x`. Apart from `axis`, the two shapes broadcast.

    Returns:
        A new tensor, whose length along `axis` is that of `indices`.

    Raises:
        IndexError: If a position is out of range.
        ValueError: If `indices` has another number of axes.

    Examples:
        >>> x = tfbuf.asarray([[3, 9, 1], [8, 2, 7]])
        >>> tfbuf.take_along_axis(x, tfbuf.argmax(x, axis=1, keepdims=True)).tolist()
        [[9], [8]]
    """
    x = as_tensor(x)
    axis = normalize_axis("take_along_axis", axis, x._shape_for_checks)
    indices = _integers("take_along_axis", "indices", indices)
    result: Tensor = _TAKE_ALONG_AXIS(x, indices, axis=axis)
    return result


def _line_indices(shape: Shape, indices: Any, axis: int, count: Callable[[int], Any]) -> list[Any]:
    """The key of `take_along_axis`. `count` is `arange`, for tensors or for arrays."""
    last = len(shape) - 1
    return [
        indices if each == axis else count(size)[(...,) + (None,) * (last - each)]
        for each, size in enumerate(shape)
    ]


def _take_along_axis(x: Array, indices: Array, axis: int) -> Any:
    if indices.ndim != x.ndim:
        raise ValueError("the indices must have as many axes as the tensor")
    if x.ndim == 1:
        return x[signed(indices)]
    # With nothing to pick only the shapes matter, and the other axes may be of any length.
    count = np.arange if x.size and indices.size else partial(np.broadcast_to, 0)
    return x[tuple(_line_indices(x.shape, signed(indices), axis, count))]


def _take_along_axis_gradient(g: Cotangent, x_shape: Shape, indices: Tensor, axis: int) -> Any:
    if value_of(g).size == 0:
        return filled(0, x_shape, value_of(g).dtype)
    arrays = _line_indices(x_shape, indices, axis, arange)
    return PartialSum.of_piece(x_shape, g, (ARRAY,) * len(arrays), *arrays)


def _shape_along_axis(x: Any, indices: Any, axis: int) -> list[tuple[DType, Shape]]:
    return [
        (x.dtype, np.take_along_axis(hollow(x.shape, "V0"), hollow(indices.shape, int), axis).shape)
    ]


_TAKE_ALONG_AXIS = define_op(
    "TfbufNumpyTakeAlongAxis", _take_along_axis, "picks_from_first", shapes=_shape_along_axis
)
define_gradient(_TAKE_ALONG_AXIS, _take_along_axis_gradient, inputs="x indices", kind="masked")


def repeat(x: TensorLike, repeats: TensorLike, /, *, axis: int | None = None) -> Tensor:
    """Returns a tensor in which each slice along an axis is repeated in place.

    To repeat the tensor as a whole, see `tile`.

    Args:
        repeats: One count for all slices, or a count for each.
        axis: With None, `x` is flattened first.

    Raises:
        ValueError: If a count is negative, or their number is neither 1 nor the axis's length.

    Examples:
        >>> tfbuf.repeat([1, 2, 3], [2, 0, 1])
        Tensor([1, 1, 3], shape=(3,), dtype=int64)
    """
    if (repeated := try_repeat(x, repeats, axis)) is not None:
        return repeated
    x = as_tensor(x)
    if axis is not None:
        axis = normalize_axis("repeat", axis, x._shape_for_checks)
    result: Tensor = _REPEAT(x, _integers("repeat", "repeats", repeats), axis=axis)
    return result


def _repeated_length(counts: Array, length: int) -> int:
    """NumPy lets this sum wrap round, and then writes past the end of its result."""
    if counts.ndim > 1 or counts.size not in (1, length):
        raise ValueError(f"needs one count or {length}, but got shape {counts.shape}")
    if counts.size == 1:
        least = counts.item()
        total = least * length
    else:
        least = counts.min(initial=0)
        could_wrap = int(counts.max(initial=0)) * length >= 2**63
        total = sum(counts.tolist()) if could_wrap else counts.sum(dtype=np.int64)
    if least < 0:
        raise ValueError("negative counts are not allowed")
    if total >= 2**63:
        raise ValueError(f"the counts add up to {total}, which overflows 64 bits")
    return int(total)


def _repeat(x: Array, repeats: Array, axis: int | None) -> Array:
    length = x.size if axis is None else x.shape[axis]
    is_broadcast = repeats.strides == (0,) and repeats.size == length
    counts = signed(repeats[:1] if is_broadcast else repeats)
    if _is_plain(x) and counts.size == length and 0 < int(counts.max()) * x.size < 2**63:
        return x.repeat(counts, axis)
    total = _repeated_length(counts, length)
    shape = (total,) if axis is None else (*x.shape[:axis], total, *x.shape[axis + 1 :])
    if 0 in shape:
        return np.empty(shape, x.dtype)
    # NumPy's compact copy of a strided array is fine if it is no larger than the result.
    if _is_plain(x) or (total >= length and type(x) is np.ndarray):
        return x.repeat(counts, axis)
    return _take(x, np.arange(length).repeat(counts), axis)


_REPEAT = define_op(
    "TfbufNumpyRepeat", _repeat, "picks_from_first", sized_by=lambda x, repeats: [repeats]
)
define_gradient(
    _REPEAT,
    lambda g, x_shape, repeats, axis: _returned_to_sources(
        _REPEAT, g, x_shape, [repeats], axis=axis
    ),
    inputs="x repeats",
    kind="masked",
)


def nonzero(x: TensorLike, /) -> tuple[Tensor, ...]:
    """Finds the elements that are not zero, in row-major order.

    Returns:
        A tuple with an int64 vector for each axis, which holds the elements' positions along it.
        `x[nonzero(x)]` gives the elements themselves.

    Raises:
        ValueError: If `x` has no axes.

    Examples:
        >>> rows, columns = tfbuf.nonzero([[0, 5], [7, 0]])
        >>> rows.tolist(), columns.tolist()
        ([0, 1], [1, 0])
    """
    x = as_tensor(x)
    if x.ndim == 0:
        raise BadValue("nonzero: needs at least one axis, but got shape ()")
    check_index_size(x)
    positions = _NONZERO(x)
    return (positions,) if x.ndim == 1 else tuple(map(unshared, positions))


_NONZERO = define_op("TfbufNumpyNonzero", np.ndarray.nonzero, sized_by=lambda x: [x])
define_gradient(_NONZERO)
