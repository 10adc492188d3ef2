"""Joining tensors, splitting them and repeating them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfbuf import _dtypes as dtypes
from tfbuf._typing import Axes, Shape, TensorLike
from tfbuf.ops.promotion import cast, promote
from tfbuf.tape.cotangents import filled, sum_to
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.axes import along, as_integers, normalize_axis
from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.base.errors import BadType, BadValue, OutOfMemory, quoted
from tfbuf_ext.bindings.exchange.convert import as_tensor, asarray
from tfbuf_ext.bindings.exchange.literals import int_vector
from tfbuf_ext.bindings.ops.dispatch import get_op
from tfbuf_ext.bindings.ops.shortcuts import try_concat
from tfbuf_ext.bindings.ops.views import duplicate, reshaped, unshared
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = ["concat", "roll", "stack", "tile", "unstack"]


def _of_one_dtype(name: str, arrays: Sequence[TensorLike]) -> list[Tensor]:
    if not hasattr(arrays, "__iter__"):
        raise BadType(f"{name}: needs a sequence of arrays, not {type(arrays).__name__}")
    try:
        given = list(arrays)  # which reserves its room first, and so fails at once
    except (MemoryError, OverflowError):
        raise OutOfMemory(f"{name}: there is no room for so many arrays") from None
    tensors = list(map(as_tensor, given))
    if not tensors:
        raise BadValue(f"{name}: needs at least one array")
    return promote(*tensors)


def concat(arrays: Sequence[TensorLike], /, *, axis: int | None = 0) -> Tensor:
    """Returns a new tensor that holds the arrays end to end, along an axis that they have.

    Args:
        arrays: One or more, with the same shape apart from `axis`. They promote to one dtype.
        axis: With None, the arrays are flattened first.

    Raises:
        ValueError: If there are no arrays, or their shapes do not fit together.

    Examples:
        >>> tfbuf.concat([[[1, 2]], [[3, 4], [5, 6]]]).tolist()
        [[1, 2], [3, 4], [5, 6]]
    """
    if (joined := try_concat(arrays, axis)) is not None:
        return joined
    tensors = _of_one_dtype("concat", arrays)
    if axis is None:
        tensors, axis = [reshaped(tensor, tensor.size) for tensor in tensors], 0
    axis = normalize_axis("concat", axis, tensors[0].shape)
    if len(tensors) == 1:
        return duplicate(tensors[0])
    return unshared(_CONCAT(*tensors, axis, N=len(tensors)))


def _joined_axis(parts: Sequence[Shape], whole: Shape) -> int:
    """If every part has the whole's shape, then there is one part or no element: any axis does."""
    differing = (axis for part in parts for axis, size in enumerate(part) if size != whole[axis])
    return next(differing, -1)


def _concat_gradient(g: Tensor, shapes: list[Shape]) -> list[Tensor | None]:
    parts = shapes[:-1]
    axis = _joined_axis(parts, g.shape)
    pieces: list[Tensor | None] = []
    start = 0
    for shape in parts:
        pieces.append(g if axis < 0 else g[along(axis, slice(start, start + shape[axis]))])
        start += shape[axis]
    return [*pieces, None]


_CONCAT = get_op("ConcatV2")
define_gradient(_CONCAT, joint=_concat_gradient, kind="linear")


def _with_zeros(g: Any, shape: Shape, dtype: DType) -> list[Tensor]:
    """The cotangent of each of an op's outputs, which all have `shape`."""
    if not isinstance(g, list):
        return [g]
    return [filled(0, shape, dtype) if piece is None else piece for piece in g]


def _split_gradient(g: Any, x_shape: Shape, x_dtype: DType, out_shape: Shape) -> Tensor:
    pieces = _with_zeros(g, out_shape, x_dtype)
    axis = _joined_axis([out_shape], x_shape)
    return pieces[0] if axis < 0 else concat(pieces, axis=axis)


define_gradient("Split", None, _split_gradient, inputs="axis x", kind="linear")


def stack(arrays: Sequence[TensorLike], /, *, axis: int = 0) -> Tensor:
    """Returns a new tensor that holds the arrays side by side, along a new axis.

    Args:
        arrays: One or more, all of one shape. They promote to one dtype.
        axis: Where the new axis is in the result.

    Raises:
        ValueError: If there are no arrays, or their shapes differ.

    Examples:
        >>> tfbuf.stack([[1, 2], [3, 4]], axis=1).tolist()
        [[1, 3], [2, 4]]
    """
    tensors = _of_one_dtype("stack", arrays)
    axis = normalize_axis("stack", axis, tensors[0].shape, 1)
    return unshared(_PACK(*tensors, N=len(tensors), axis=axis))


_PACK = get_op("Pack")
define_gradient(_PACK, joint=lambda g, axis=0: _views_along(g, axis), kind="linear")


def stack_nested(value: Any, dtype: DType | None) -> Tensor:
    """For `asarray`: nested sequences that hold arrays."""
    if isinstance(value, (list, tuple)) and value:
        parts = [stack_nested(item, dtype) for item in value]
        if {part.dtype for part in parts} == {dtypes.int64, dtypes.uint64}:
            # Together these promote to float64, so Python's integers adapt to the unsigned ones.
            for index, item in enumerate(value):
                if isinstance(item, (int, list, tuple, range)) and (parts[index] >= 0).all():
                    parts[index] = cast(parts[index], dtypes.uint64)
        return stack(parts)
    if isinstance(value, (list, tuple, int, float, complex, str, bytes)):
        return asarray(value, dtype=dtype)
    return as_tensor(value) if dtype is None else cast(as_tensor(value), dtype)


def unstack(x: TensorLike, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """Splits a tensor into its slices along an axis, which undoes `stack`.

    Returns:
        A tuple of views that lack the axis. A vector gives copies of its elements, as indexing
        does.

    Raises:
        ValueError: If `axis` is out of range.

    Examples:
        >>> left, right = tfbuf.unstack([[1, 2], [3, 4]], axis=1)
        >>> right
        Tensor([2, 4], shape=(2,), dtype=int64)
    """
    x = as_tensor(x)
    axis = normalize_axis("unstack", axis, x._shape_for_checks)
    return tuple(x) if x.ndim == 1 else _views_along(x, axis)


def _views_along(x: Tensor, axis: int) -> tuple[Tensor, ...]:
    views: tuple[Tensor, ...] = _UNPACK(x, num=x.shape[axis], axis=axis)
    return views


_UNPACK = get_op("Unpack")
define_gradient(
    _UNPACK,
    lambda g, out_shape, x_dtype, axis=0: stack(_with_zeros(g, out_shape, x_dtype), axis=axis),
    kind="linear",
)


def tile(x: TensorLike, repetitions: int | Sequence[int], /) -> Tensor:
    """Returns a new tensor in which the whole of `x` is repeated along each axis.

    Args:
        repetitions: A count for each axis. If there are fewer counts than axes, the first axes are
            not repeated. If there are more, `x` gains leading axes of size 1.

    Raises:
        ValueError: If a count is negative.

    Examples:
        >>> tfbuf.tile([1, 2], (2, 2)).tolist()
        [[1, 2, 1, 2], [1, 2, 1, 2]]
    """
    x = as_tensor(x)
    counts = as_integers("tile", "a count", repetitions)
    if len(counts) > x.ndim:
        x = reshaped(x, (1,) * (len(counts) - x.ndim) + x.shape)
    return unshared(_TILE(x, int_vector((1,) * (x.ndim - len(counts)) + counts)))


def _tile_gradient(g: Tensor, x_shape: Shape) -> Tensor:
    if g.size == 0:
        return filled(0, x_shape, g.dtype)
    tiles: list[int] = []
    one_tile: list[int] = []
    for size, tiled in zip(x_shape, g.shape, strict=True):
        tiles += [tiled // size, size]
        one_tile += [1, size]
    return reshaped(sum_to(reshaped(g, tiles), tuple(one_tile)), x_shape)


_TILE = get_op("Tile")
define_gradient(_TILE, _tile_gradient, kind="linear")


def roll(x: TensorLike, /, shift: int | tuple[int, ...], *, axis: Axes = None) -> Tensor:
    """Returns a copy whose elements have moved along an axis, and wrapped round at its end.

    Args:
        shift: How many places to move towards the end, or a tuple with a number for each axis.
        axis: An axis or a tuple of them. With None, elements move in row-major order.

    Raises:
        ValueError: If an axis is out of range, or the two tuples differ in length.

    Examples:
        >>> tfbuf.roll([1, 2, 3, 4], 1)
        Tensor([4, 1, 2, 3], shape=(4,), dtype=int64)
    """
    x = as_tensor(x)
    shifts = as_integers("roll", "shift", shift)
    if axis is None:
        return reshaped(_rolled(reshaped(x, x.size), sum(shifts), 0), x.shape)
    axes = as_integers("roll", "axis", axis)
    if len(shifts) == 1:
        shifts *= len(axes)
    elif len(axes) == 1:
        axes *= len(shifts)
    elif len(shifts) != len(axes):
        raise BadValue(f"roll: shift {quoted(shifts)} and axis {quoted(axes)} differ in length")
    result = x
    for places, each in zip(shifts, axes, strict=True):
        result = _rolled(result, places, normalize_axis("roll", each, x._shape_for_checks))
    return duplicate(x) if result is x else result


def _rolled(x: Tensor, places: int, axis: int) -> Tensor:
    cut = -places % (x.shape[axis] or 1)
    tail, head = x[along(axis, slice(cut, None))], x[along(axis, slice(cut))]
    return unshared(_CONCAT(tail, head, axis, N=2))


define_gradient(
    "Pad",
    lambda g, x_shape, paddings: get_op("Slice")(
        g, paddings[:, 0], cast(int_vector(x_shape), paddings.dtype)
    ),
    inputs="x paddings",
    kind="linear",
)
