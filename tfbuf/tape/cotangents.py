"""Arithmetic on cotangents that the backward walk does not do itself.

A cotangent is a tensor, or a `(tensor, mask)` pair. Outside the mask the tensor is exactly zero,
and must stay so whatever it is multiplied by: those elements belong to a branch that was not taken.

Inside the walk, a complex cotangent `g` of `z` stands for the change `real(g * dz)`. Rules then
need no conjugates for holomorphic functions. Users see the conjugate of it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, TypeAlias

from tfbuf import _dtypes as dtypes
from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.exchange.literals import int_vector, scalar
from tfbuf_ext.bindings.exchange.ndarray import lend
from tfbuf_ext.bindings.ops.dispatch import get_op
from tfbuf_ext.bindings.ops.views import broadcast, duplicate, reshaped
from tfbuf_ext.bindings.tape.recording import RecordedOp
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.tensor import Tensor
from tfbuf_ext.bindings.tensor.tracing import current_tracer

Masked: TypeAlias = tuple[Tensor, Tensor]
Cotangent: TypeAlias = Tensor | Masked
# An index, in the form that `tfbuf.ops.indexing` describes.
Key: TypeAlias = tuple[Any, ...]
# The cotangent of `x[key]`, with the key and its arrays.
Piece: TypeAlias = tuple[Cotangent, Key, Sequence[Tensor]]

# In elements. Below this, a gradient of the whole shape costs less than the work of avoiding one.
_SMALLEST_SPARSE = 4096


def is_inexact(tensor: Tensor) -> bool:
    return tensor.dtype._kind in ("float", "complex")


def filled(value: float, shape: tuple[int, ...], dtype: DType) -> Tensor:
    """A read-only constant that takes no room."""
    constant = scalar(value, dtype)
    return broadcast(constant, shape) if shape else constant


def own_zeros(shape: tuple[int, ...], dtype: DType) -> Tensor:
    """Zeros that can be written."""
    return duplicate(filled(0, shape, dtype))


def conjugated(value: Tensor) -> Tensor:
    """Turns the walk's convention into the users', and back."""
    if value.dtype._kind != "complex":
        return value
    result: Tensor = get_op("TfbufNumpyConj")(value)
    return result


def only_where(mask: Tensor, value: Tensor) -> Masked:
    """For the rule of an op that chooses: `value` where `mask` is true, and nothing elsewhere."""
    kept = get_op("SelectV2")(mask, value, scalar(0, value.dtype))
    return kept, (mask if mask.shape == kept.shape else broadcast(mask, kept.shape))


def value_of(cotangent: Cotangent) -> Tensor:
    return cotangent[0] if isinstance(cotangent, tuple) else cotangent


def mask_of(cotangent: Cotangent) -> Tensor:
    return cotangent[1] if isinstance(cotangent, tuple) else filled(1, cotangent.shape, dtypes.bool)


def mapped(function: Callable[[Tensor], Tensor], cotangent: Cotangent) -> Cotangent:
    """Moves the elements of a cotangent, and those of its mask in the same way."""
    if isinstance(cotangent, tuple):
        return function(cotangent[0]), function(cotangent[1])
    return function(cotangent)


def _as_dtype(cotangent: Cotangent, dtype: DType) -> Cotangent:
    if isinstance(cotangent, tuple):
        return value_of(_as_dtype(cotangent[0], dtype)), cotangent[1]
    return cotangent if cotangent.dtype is dtype else cotangent.astype(dtype)


def _added(first: Cotangent, second: Cotangent) -> Cotangent:
    total = value_of(first) + value_of(second)
    if isinstance(first, tuple) and isinstance(second, tuple):
        return total, first[1] | second[1]
    return total


def accumulated(
    first: Cotangent | PartialSum, second: Cotangent | PartialSum, is_long: bool
) -> Cotangent | PartialSum:
    """The sum of two cotangents of one tensor. A partial sum among them is used up.

    `is_long` says that `first` is already the sum of several.
    """
    if isinstance(first, PartialSum):
        return first.add(second)
    if isinstance(second, PartialSum):
        return second.add(first)
    if is_long and value_of(first).dtype.itemsize <= 2:
        return PartialSum.of(first).add(second)
    return _added(first, second)


class PartialSum:
    """A cotangent that is still being added up, in a way that keeps long loops linear and exact.

    Reading one row of `x` contributes a piece, and not a tensor the size of `x`. Pieces wait until
    together they are as large as `x`, and one op then adds them all. That op, and the one that
    undoes an item assignment, work in place on memory that this object made. Tapes still see them
    as ops that give a new tensor, so higher orders follow.

    Sums of narrower floats are kept in float32: in bfloat16 one would stop growing at 256.
    """

    # The terms of the whole shape, and the pieces that have been added to them.
    _dense: Cotangent | None = None
    # The tensors of `_dense`, if nothing else holds them, so that they may be changed.
    _buffers: tuple[Tensor, ...] = ()
    # What must be masked out of `_dense` before that is used.
    _excluded: tuple[Key, Sequence[Tensor]] | None = None
    _piece_size = 0

    def __init__(self, shape: tuple[int, ...], dtype: DType) -> None:
        self.shape = shape
        self.dtype = dtype
        self.pieces: list[Piece] = []

    @staticmethod
    def of(cotangent: Cotangent | PartialSum) -> PartialSum:
        if isinstance(cotangent, PartialSum):
            return cotangent
        value = value_of(cotangent)
        result = PartialSum(value.shape, value.dtype)
        result._dense = cotangent
        return result

    @staticmethod
    def of_piece(
        shape: tuple[int, ...], cotangent: Cotangent, key: Key, *arrays: Tensor
    ) -> PartialSum:
        """For the rule of an op that reads `x[key]`, where `x` has this shape."""
        value = value_of(cotangent)
        result = PartialSum(shape, value.dtype)
        result.pieces.append((cotangent, key, arrays and _copies(arrays)))
        result._piece_size = value.size
        return result

    def add(self, other: Cotangent | PartialSum) -> PartialSum:
        if not isinstance(other, PartialSum):
            self._add_dense(other, ())
            return self
        if other._dense is not None:
            other._exclude()
            self._add_dense(other._dense, other._buffers)
        self.pieces += other.pieces
        self._piece_size += other._piece_size
        if self._piece_size > prod(self.shape):
            self._add_pieces()
        return self

    def is_sparse(self) -> bool:
        """Whether it is only a few slices of a large tensor, which are cheaper to keep apart."""
        if self._dense is not None or prod(self.shape) < max(
            64 * self._piece_size, _SMALLEST_SPARSE
        ):
            return False
        return not any(arrays for _, _, arrays in self.pieces)

    def total(self) -> Cotangent:
        if self._dense is not None or len(self.pieces) != 1:
            return _as_dtype(self._whole(), self.dtype)
        cotangent, key, arrays = self.pieces[0]
        scatter = get_op("TfbufNumpyScatterAdd")
        value: Tensor = scatter(value_of(cotangent), *arrays, key=key, shape=self.shape)
        if isinstance(cotangent, tuple):
            return value, scatter(cotangent[1], *arrays, key=key, shape=self.shape)
        return value

    def read(self, key: Key, arrays: Sequence[Tensor]) -> Cotangent:
        """A copy of what `key` selects from the sum so far."""
        gather = get_op("TfbufNumpyGather")
        return _as_dtype(mapped(lambda x: gather(x, *arrays, key=key), self._whole()), self.dtype)

    def without(self, key: Key, arrays: Sequence[Tensor]) -> PartialSum:
        """The sum with what `key` selects masked out. Using the result spoils this one.

        Nothing changes until then, because the rule that asks for it may be run again.
        """
        rest = PartialSum(self.shape, self.dtype)
        rest._dense = self._whole()
        rest._buffers = self._buffers
        rest._excluded = key, arrays and _copies(arrays)
        return rest

    def _whole(self) -> Cotangent:
        if self.pieces:
            self._add_pieces()
        elif self._excluded is not None:
            self._exclude()
        assert self._dense is not None
        return self._dense

    def _exclude(self) -> None:
        if self._excluded is None or self._dense is None:
            return
        (key, arrays), self._excluded = self._excluded, None
        value, mask = value_of(self._dense), mask_of(self._dense)
        value = self._updated(
            "TfbufNumpyReplace", value, [scalar(0, value.dtype), *arrays], key=key
        )
        mask = self._updated("TfbufNumpyReplace", mask, [scalar(0, mask.dtype), *arrays], key=key)
        self._dense = self._buffers = (value, mask)

    def _add_dense(self, term: Cotangent, buffers: tuple[Tensor, ...]) -> None:
        self._exclude()
        if self._dense is None:
            self._dense, self._buffers = term, buffers
            return
        total = _as_dtype(self._dense, dtypes.float32) if self.dtype.itemsize <= 2 else self._dense
        self._dense, self._buffers = _added(total, term), ()

    def _add_pieces(self) -> None:
        self._exclude()
        dense, dtype, pieces = self._dense, self.dtype, self.pieces
        self.pieces, self._piece_size = [], 0
        if dtype.itemsize <= 2:
            dtype = dtypes.float32
            dense = None if dense is None else _as_dtype(dense, dtype)
            pieces = [(_as_dtype(part, dtype), key, arrays) for part, key, arrays in pieces]

        # A term of the whole shape that has no mask leaves nothing masked.
        is_masked = isinstance(dense, tuple)
        keys, values = [], []
        for part, key, arrays in pieces:
            keys.append(key)
            values += [value_of(part), *arrays]
            is_masked |= dense is None and isinstance(part, tuple)
        value = filled(0, self.shape, dtype) if dense is None else value_of(dense)
        value = self._updated("TfbufNumpyAddAt", value, values, keys=tuple(keys))
        if not is_masked:
            self._dense, self._buffers = value, (value,)
            return
        masks = [item for part, _, arrays in pieces for item in (mask_of(part), *arrays)]
        mask = filled(0, self.shape, dtypes.bool) if dense is None else mask_of(dense)
        mask = self._updated("TfbufNumpyAddAt", mask, masks, keys=tuple(keys))
        self._dense = self._buffers = (value, mask)

    def _updated(self, op_name: str, target: Tensor, inputs: list[Tensor], **attrs: Any) -> Tensor:
        for buffer in self._buffers:
            # A graph's values never change. Its program decides for itself what it can reuse.
            if target is buffer and current_tracer() is None:
                attrs["in_place"] = True
        result: Tensor = get_op(op_name)(target, *inputs, **attrs)
        return result


def _copies(arrays: Sequence[Tensor]) -> list[Tensor]:
    """Saved values are safe from other threads' writes only while their rule runs."""
    return list(map(duplicate, arrays))


def _reduce_to(op_name: str, value: Tensor, shape: tuple[int, ...]) -> Tensor:
    full = value.shape
    if full == shape:
        return value
    added = len(full) - len(shape)
    axes = [*range(added)]
    axes += [axis for axis, size in enumerate(shape, added) if size != full[axis]]
    reduced: Tensor = get_op(op_name)(value, int_vector(axes))
    return reduced if len(axes) == added else reshaped(reduced, shape)


def sum_to(value: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The transpose of broadcasting from `shape`."""
    return _reduce_to("Sum", value, shape)


def used_lines(mask: Tensor, *axes: int) -> Tensor:
    """Whether any element along these axes is in the mask. The axes stay, with size 1."""
    used: Tensor = get_op("Any")(mask, int_vector(axes), keep_dims=True) if axes else mask
    return used


def unbroadcast(cotangent: Cotangent, shape: tuple[int, ...]) -> Cotangent:
    if isinstance(cotangent, tuple):
        return sum_to(cotangent[0], shape), _reduce_to("Any", cotangent[1], shape)
    return sum_to(cotangent, shape)


def pull_masked(node: RecordedOp, incoming: Any, wanted: list[bool]) -> list[Any]:
    """Runs a node's rules on masked cotangents: a list of them, if it has several outputs."""
    kind = None if node.gradient is None else node.gradient.kind
    if kind in ("masked", "pieces"):
        return node.pull(incoming, wanted)
    several = node.output_count != 1
    cotangents = incoming if several else [incoming]
    values = [None if cotangent is None else value_of(cotangent) for cotangent in cotangents]
    results = node.pull(values if several else values[0], wanted)
    if kind == "elementwise":
        return [None if result is None else restricted(result, incoming[1]) for result in results]
    if kind == "rows":
        used_rows = used_lines(incoming[1], -1)
        return [None if result is None else restricted(result, used_rows) for result in results]
    if kind != "linear":
        masks = [mask_of(cotangent) for cotangent in cotangents if cotangent is not None]
        return [
            None if result is None else _used_batches(result, masks, kind == "matrices")
            for result in results
        ]

    # A rule that only moves and adds elements tells where the mask goes, too.
    with unrecorded():
        indicators = [None if entry is None else _indicator(entry) for entry in cotangents]
        reached = node.pull(indicators if several else indicators[0], wanted)
    return [
        None if result is None else (value_of(result), value_of(weights) != 0)
        for result, weights in zip(results, reached, strict=True)
    ]


def restricted(result: Cotangent, mask: Tensor) -> Masked:
    """As `only_where`, for a value that may have a mask already."""
    if isinstance(result, tuple):
        return only_where(result[1] & mask, result[0])
    return only_where(mask, result)


def on_used_lines(result: Tensor, g: Cotangent, *axes: int) -> Cotangent:
    """For an op that treats each line along `axes` by itself: one that `g` masks stays masked."""
    return only_where(used_lines(g[1], *axes), result) if isinstance(g, tuple) else result


def _used_batches(result: Cotangent, masks: list[Tensor], of_matrices: bool) -> Cotangent:
    """Keeps each matrix, or else the whole, if some element of its outputs is in their masks."""
    shape = value_of(result).shape
    batch = shape[:-2] if of_matrices else ()
    used = filled(0, batch, dtypes.bool)
    for mask in masks:
        used = used | reshaped(used_lines(mask, *range(len(batch), mask.ndim)), batch)
    if is_surely_all(used):
        return result
    return restricted(result, reshaped(used, batch + (1,) * (len(shape) - len(batch))))


def is_surely_all(mask: Tensor) -> bool:
    """Such a mask can be dropped, which makes every later rule cheaper. A trace cannot know."""
    return current_tracer() is None and 0 not in lend(mask).tobytes()


def _indicator(cotangent: Cotangent) -> Tensor:
    if isinstance(cotangent, tuple):
        return cotangent[1].astype(cotangent[0].dtype)
    return filled(1, cotangent.shape, cotangent.dtype)
