"""Functions that give a view of the same elements with other axes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tfbuf._typing import Axes, Shape, TensorLike
from tfbuf.tape.cotangents import Cotangent, PartialSum, conjugated, mapped, sum_to
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.axes import as_integers, normalize_axes
from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.base.errors import BadType, BadValue
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.ops.dispatch import get_op
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.ops.views import broadcast, duplicate, permuted, reshape_view, reshaped
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = [
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "expand_dims",
    "flip",
    "matrix_transpose",
    "moveaxis",
    "permute_dims",
    "reshape",
    "squeeze",
]


def reshape(x: TensorLike, /, shape: int | Sequence[int], *, copy: bool | None = None) -> Tensor:
    """Returns the same elements, in the same row-major order, with another shape.

    The result is a view if the strides allow one. Otherwise it is a copy, which `stats` counts.

    Args:
        shape: The new sizes. One of them may be -1, which stands for whatever is left.
        copy: True always copies, and False never does.

    Raises:
        ValueError: If the shape holds another number of elements.
        errors.CopyError: If a copy is needed, and `copy=False` or `no_copy` forbids it.

    Examples:
        >>> tfbuf.reshape(tfbuf.arange(6), (2, -1)).tolist()
        [[0, 1, 2], [3, 4, 5]]
    """
    return reshape_view(as_tensor(x), shape, copy)


def expand_dims(x: TensorLike, /, axis: int | tuple[int, ...] = 0) -> Tensor:
    """Returns a view with new axes of size 1.

    Args:
        axis: Where the new axis is in the result, or a tuple of such positions.

    Raises:
        ValueError: If a position is out of range or repeated.

    Examples:
        >>> tfbuf.expand_dims([1, 2, 3], (0, -1)).shape
        (1, 3, 1)
    """
    x = as_tensor(x)
    axes = as_integers("expand_dims", "axis", axis)
    shape = list(x.shape)
    for position in sorted(normalize_axes("expand_dims", axes, x._shape_for_checks, len(axes))):
        shape.insert(position, 1)
    return reshaped(x, shape)


def squeeze(x: TensorLike, /, axis: Axes = None) -> Tensor:
    """Returns a view without some axes of size 1.

    Args:
        axis: The axis or tuple of axes to remove. None removes all that have size 1.

    Raises:
        ValueError: If a given axis is out of range, or its size is not 1.

    Examples:
        >>> tfbuf.squeeze(tfbuf.zeros((1, 3, 1)), axis=0).shape
        (3, 1)
    """
    x = as_tensor(x)
    shape = x.shape
    if axis is None:
        return reshaped(x, [size for size in shape if size != 1])
    axes = normalize_axes("squeeze", axis, shape)
    for position in axes:
        if shape[position] != 1:
            raise BadValue(f"squeeze: axis {position} of shape {shape} does not have size 1")
    return reshaped(x, [size for position, size in enumerate(shape) if position not in axes])


def _reshape_gradient(g: Cotangent | PartialSum, x_shape: Shape) -> Cotangent | PartialSum:
    if isinstance(g, Tensor):
        return reshaped(g, x_shape)
    if isinstance(g, PartialSum):
        if g.is_sparse():
            from tfbuf.ops.view_gradients import through_reshape

            if (moved := through_reshape(g, x_shape)) is not None:
                return moved
        g = g.total()
    return mapped(partial(reshaped, shape=x_shape), g)


define_gradient(["Reshape", "ExpandDims", "Squeeze"], _reshape_gradient, kind="pieces")


def permute_dims(x: TensorLike, /, axes: Sequence[int]) -> Tensor:
    """Returns a view with the axes in another order.

    Args:
        axes: For each axis of the result, the axis of `x` that it comes from.

    Raises:
        ValueError: If `axes` does not name each axis exactly once.

    Examples:
        >>> tfbuf.permute_dims(tfbuf.zeros((2, 3, 4)), (2, 0, 1)).shape
        (4, 2, 3)
    """
    return permuted(as_tensor(x), axes)


def matrix_transpose(x: TensorLike, /) -> Tensor:
    """Returns a view with the last two axes swapped, as `x.mT` does.

    Raises:
        ValueError: If `x` has fewer than two axes.

    Examples:
        >>> tfbuf.matrix_transpose([[1, 2], [3, 4]]).tolist()
        [[1, 3], [2, 4]]
    """
    return as_tensor(x).mT


def moveaxis(
    x: TensorLike, source: int | tuple[int, ...], destination: int | tuple[int, ...], /
) -> Tensor:
    """Returns a view with some axes moved to new positions. The others keep their order.

    Args:
        source: The axis to move, or a tuple of them.
        destination: Where each of those is in the result.

    Raises:
        ValueError: If an axis is out of range or repeated, or the two differ in length.

    Examples:
        >>> tfbuf.moveaxis(tfbuf.zeros((2, 3, 4)), 0, -1).shape
        (3, 4, 2)
    """
    x = as_tensor(x)
    moved = normalize_axes("moveaxis", source, x._shape_for_checks)
    places = normalize_axes("moveaxis", destination, x._shape_for_checks)
    if len(moved) != len(places):
        raise BadValue(f"moveaxis: source {moved} and destination {places} differ in length")
    order = [axis for axis in range(x.ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return permuted(x, order)


_TRANSPOSE = get_op("Transpose")
_INVERSE_ORDER = define_op("TfbufNumpyInverseOrder", lambda order: np.argsort(order % order.size))
define_gradient(_INVERSE_ORDER)


def _transpose_gradient(g: Any, order: Tensor) -> Any:
    if isinstance(g, PartialSum):
        if g.is_sparse():
            from tfbuf.ops.view_gradients import through_transpose

            if (moved := through_transpose(g, order.tolist())) is not None:
                return moved
        g = g.total()
    # An order of two axes is its own inverse.
    inverse = order if order.size <= 2 else _INVERSE_ORDER(order)
    if isinstance(g, tuple):
        return _TRANSPOSE(g[0], inverse), _TRANSPOSE(g[1], inverse)
    return _TRANSPOSE(g, inverse)


define_gradient(_TRANSPOSE, _transpose_gradient, inputs="x order", kind="pieces")


def flip(x: TensorLike, /, *, axis: Axes = None) -> Tensor:
    """Returns a view with the elements in reverse order along some axes.

    Args:
        axis: The axis or tuple of axes to reverse. None reverses all of them.

    Raises:
        ValueError: If an axis is out of range.

    Examples:
        >>> tfbuf.flip([[1, 2], [3, 4]], axis=1).tolist()
        [[2, 1], [4, 3]]
    """
    tensor = as_tensor(x)
    axes = normalize_axes("flip", axis, tensor._shape_for_checks)
    steps = [-1 if each in axes else 1 for each in range(tensor.ndim)]
    return tensor[(*[slice(None, None, step) for step in steps], ...)]


def broadcast_to(x: TensorLike, /, shape: int | Sequence[int]) -> Tensor:
    """Returns a view that repeats `x` to fill a shape, and takes no more memory.

    Axes of size 1 are stretched, and new axes are added in front. A view that repeats any element
    cannot be written.

    Raises:
        ValueError: If `x` does not broadcast to `shape`.

    Examples:
        >>> tfbuf.broadcast_to([1, 2], (2, 2)).tolist()
        [[1, 2], [1, 2]]
    """
    return broadcast(as_tensor(x), shape)


define_gradient("BroadcastTo", lambda g, x_shape: sum_to(g, x_shape), kind="linear")


def broadcast_shapes(*shapes: int | Sequence[int]) -> Shape:
    """Returns the shape that tensors of these shapes would broadcast to.

    The shapes are lined up at their last axes, and a size of 1 stretches to match the others.

    Raises:
        ValueError: If two sizes on one axis differ and neither is 1, or a size is negative.

    Examples:
        >>> tfbuf.broadcast_shapes((4, 1), (3,))
        (4, 3)
    """
    given = [as_integers("broadcast_shapes", "a size", shape) for shape in shapes]
    result = [1] * max(map(len, given), default=0)
    for shape in given:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if size < 0 or (size != 1 and result[axis] not in (1, size)):
                raise BadValue(f"shapes {', '.join(map(str, given))} do not broadcast together")
            if size != 1:
                result[axis] = size
    return tuple(result)


def broadcast_arrays(*arrays: TensorLike) -> tuple[Tensor, ...]:
    """Returns a tuple of views of the arrays, all broadcast to one shape. Each keeps its dtype.

    Raises:
        ValueError: If the shapes do not broadcast.

    Examples:
        >>> column, row = tfbuf.broadcast_arrays([[1], [2]], [7, 8])
        >>> column.tolist(), row.tolist()
        ([[1, 1], [2, 2]], [[7, 8], [7, 8]])
    """
    tensors = [as_tensor(array) for array in arrays]
    shape = broadcast_shapes(*[tensor.shape for tensor in tensors])
    return tuple([x if x.shape == shape else broadcast(x, shape) for x in tensors])


def _bitcast_gradient(g: Tensor, x_dtype: DType) -> Tensor:
    """Only a complex number and the pair of its parts have bits that mean the same."""
    if g.dtype is x_dtype:
        return g
    part, whole = sorted([g.dtype, x_dtype], key=lambda dtype: dtype.itemsize)
    if (part.name, whole.name) not in (("float32", "complex64"), ("float64", "complex128")):
        raise BadType(f"a bitcast from {x_dtype} to {g.dtype} has no gradient")
    return conjugated(duplicate(conjugated(g)).bitcast(x_dtype))


define_gradient("Bitcast", _bitcast_gradient)

COPY = define_op("TfbufCopy", duplicate, runs_numpy=False)
define_gradient([COPY, "Identity", "EnsureShape"], lambda g: g, kind="linear")
define_gradient("IdentityN", joint=lambda g: g if isinstance(g, list) else [g], kind="linear")
define_gradient("StopGradient")
