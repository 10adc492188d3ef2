"""Functions that pick elements by position. One that is picked twice gets both gradients."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from tfbuf._typing import Shape, TensorLike
from tfbuf.ops.indexing import ARRAY, SCATTER_ADD, Array, signed
from tfbuf.ops.ranges import arange
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.axes import along, normalize_axis
from tfbuf_ext.convert import as_tensor
from tfbuf_ext.dispatch import Op, define_op, get_op
from tfbuf_ext.errors import BadType, BadValue
from tfbuf_ext.tensor import Tensor
from tfbuf_ext.views import reshaped, unshared

__all__ = ["nonzero", "repeat", "take", "take_along_axis"]


def _picks_elements(op: Op) -> Op:
    """Gives the op its gradient: run on the elements' positions, it tells where each came from."""

    def rule(g: Tensor, x_shape: Shape, others: list[Tensor], attrs: dict[str, Any]) -> Tensor:
        size = prod(x_shape)
        attrs = {name: value for name, value in attrs.items() if name not in ("T", "Tparams")}
        sources = op(reshaped(arange(size), x_shape), *others, **attrs)
        total = SCATTER_ADD(
            reshaped(g, g.size), reshaped(sources, g.size), key=(ARRAY,), shape=(size,)
        )
        return reshaped(total, x_shape)

    define_gradient(op, rule, inputs="x *others", kind="linear")
    return op


_picks_elements(get_op("GatherV2"))
_picks_elements(get_op("Slice"))
_picks_elements(get_op("StridedSlice"))


def _integers(name: str, what: str, values: TensorLike) -> Tensor:
    tensor = as_tensor(values)
    if tensor.dtype._kind in ("int", "uint"):
        return tensor
    if tensor.size == 0 and isinstance(values, (list, tuple)):
        return tensor.astype("int64")
    raise BadType(f"{name}: {what} must be integers, not {tensor.dtype}")


def take(x: TensorLike, indices: TensorLike, /, *, axis: int | None = None) -> Tensor:
    """The slices at `indices` along `axis`. With no axis, `x` is flattened first."""
    x = as_tensor(x)
    if axis is None:
        x, axis = (x if x.ndim == 1 else reshaped(x, x.size)), 0
    axis = normalize_axis("take", axis, x.shape)
    result: Tensor = _TAKE(x, _integers("take", "indices", indices), axis=axis)
    return result


_TAKE = define_op(
    "TfbufNumpyTake", lambda x, indices, axis: np.asarray(x.take(signed(indices), axis), x.dtype)
)
define_gradient(
    _TAKE,
    lambda g, x_shape, indices, axis: SCATTER_ADD(
        g, indices, key=along(axis, ARRAY), shape=x_shape
    ),
    inputs="x indices",
    kind="linear",
)


def take_along_axis(x: TensorLike, indices: TensorLike, /, *, axis: int = -1) -> Tensor:
    """For each line along `axis`, the elements that the same line of `indices` names."""
    x = as_tensor(x)
    axis = normalize_axis("take_along_axis", axis, x.shape)
    indices = _integers("take_along_axis", "indices", indices)
    result: Tensor = _TAKE_ALONG_AXIS(x, indices, axis=axis)
    return result


def _take_along_axis(x: Array, indices: Array, axis: int) -> Any:
    if indices.ndim != x.ndim:
        raise ValueError("the indices must have as many axes as the tensor")
    last = x.ndim - 1
    key = [
        signed(indices) if each == axis else np.arange(size)[(...,) + (None,) * (last - each)]
        for each, size in enumerate(x.shape)
    ]
    return x[tuple(key)]


_TAKE_ALONG_AXIS = _picks_elements(define_op("TfbufNumpyTakeAlongAxis", _take_along_axis))


def repeat(x: TensorLike, repeats: TensorLike, /, *, axis: int | None = None) -> Tensor:
    """Each slice along `axis`, as many times as `repeats` says: one count, or one for each.

    With no axis, `x` is flattened first.
    """
    x = as_tensor(x)
    if axis is not None:
        axis = normalize_axis("repeat", axis, x.shape)
    result: Tensor = _REPEAT(x, _integers("repeat", "repeats", repeats), axis=axis)
    return result


_REPEAT = _picks_elements(
    define_op("TfbufNumpyRepeat", lambda x, repeats, axis: x.repeat(signed(repeats), axis))
)


def nonzero(x: TensorLike, /) -> tuple[Tensor, ...]:
    """For each axis, the positions of the elements that are not zero, in row-major order."""
    x = as_tensor(x)
    if x.ndim == 0:
        raise BadValue("nonzero: needs at least one axis, but got shape ()")
    positions = _NONZERO(x)
    return (positions,) if x.ndim == 1 else tuple(map(unshared, positions))


_NONZERO = define_op("TfbufNumpyNonzero", np.ndarray.nonzero)
define_gradient(_NONZERO)
