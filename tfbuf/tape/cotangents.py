"""Arithmetic on cotangents that the backward walk does not do itself.

A cotangent is a tensor, or a `(tensor, mask)` pair. Outside the mask the tensor is exactly zero,
and must stay so whatever it is multiplied by: those elements belong to a branch that was not taken.

Inside the walk, a complex cotangent `g` of `z` stands for the change `real(g * dz)`. Rules then
need no conjugates for holomorphic functions. Users see the conjugate of it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple, TypeAlias

from tfbuf import _dtypes as dtypes
from tfbuf_ext.dispatch import get_op
from tfbuf_ext.dtypes import DType
from tfbuf_ext.literals import int_vector, scalar
from tfbuf_ext.recorders import unrecorded
from tfbuf_ext.recording import Node
from tfbuf_ext.tensor import Tensor
from tfbuf_ext.tracing import current_tracer
from tfbuf_ext.views import broadcast, duplicate, reshaped

Masked: TypeAlias = tuple[Tensor, Tensor]
Cotangent: TypeAlias = Tensor | Masked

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
    if value_of(cotangent).dtype is dtype:
        return cotangent
    if isinstance(cotangent, tuple):
        return cotangent[0].astype(dtype), cotangent[1]
    return cotangent.astype(dtype)


def _added(first: Cotangent, second: Cotangent) -> Cotangent:
    total = value_of(first) + value_of(second)
    if isinstance(first, tuple) and isinstance(second, tuple):
        return total, first[1] | second[1]
    return total


def accumulated(
    first: Cotangent | PartialSum, second: Cotangent | PartialSum
) -> Cotangent | PartialSum:
    """The sum of two cotangents of one tensor. A partial sum among them is used up."""
    if isinstance(second, PartialSum):
        return second.add(first) if not isinstance(first, PartialSum) else first.add(second)
    if isinstance(first, PartialSum) or value_of(first).dtype.itemsize == 2:
        return PartialSum.of(first).add(second)
    return _added(first, second)


class Piece(NamedTuple):
    """The cotangent of `x[key]`. The key is in the form that `tfbuf.ops.indexing` describes."""

    cotangent: Cotangent
    key: tuple[Any, ...]
    arrays: Sequence[Tensor]


def _copies(arrays: Sequence[Tensor]) -> list[Tensor]:
    """Saved values are safe from other threads' writes only while their rule runs."""
    return [duplicate(array) for array in arrays]


class PartialSum:
    """A cotangent that is still being added up, in a way that keeps long loops linear and exact.

    Reading one row of `x` contributes a piece, and not a tensor the size of `x`. Pieces wait until
    together they are as large as `x`, and one op then adds them all. That op, and the one that
    undoes an item assignment, work in place on memory that this object made. Tapes still see them
    as ops that give a new tensor, so higher orders follow.

    Sums of 16-bit floats are kept in float32, since they would stop growing at 256 or 2048.
    """

    __slots__ = ("_buffers", "_excluded", "_piece_size", "_terms", "dtype", "pieces", "shape")

    def __init__(self, shape: tuple[int, ...], dtype: DType) -> None:
        self.shape = shape
        self.dtype = dtype
        self._terms: list[Cotangent] = []  # those of the whole shape
        self.pieces: list[Piece] = []
        self._piece_size = 0
        self._buffers: tuple[Tensor, ...] = ()  # what nothing else holds, so that it may be changed
        # The key and arrays of what must be masked out of the one term before it is used.
        self._excluded: tuple[tuple[Any, ...], list[Tensor]] | None = None

    @staticmethod
    def of(cotangent: Cotangent | PartialSum) -> PartialSum:
        if isinstance(cotangent, PartialSum):
            return cotangent
        value = value_of(cotangent)
        return PartialSum(value.shape, value.dtype).add(cotangent)

    @staticmethod
    def of_piece(
        shape: tuple[int, ...], cotangent: Cotangent, key: tuple[Any, ...], *arrays: Tensor
    ) -> PartialSum:
        """For the rule of an op that reads `x[key]`, where `x` has this shape."""
        value = value_of(cotangent)
        result = PartialSum(shape, value.dtype)
        result.pieces.append(Piece(cotangent, key, _copies(arrays)))
        result._piece_size = value.size
        return result

    def add(self, other: Cotangent | PartialSum) -> PartialSum:
        self._exclude()
        if isinstance(other, PartialSum):
            other._exclude()
            self._terms += other._terms
            self.pieces += other.pieces
            self._piece_size += other._piece_size
            self._buffers += other._buffers
        else:
            self._terms.append(other)
        # Two 16-bit terms wait, since their sum is rounded only once if no third one comes.
        if len(self._terms) > (2 if self.dtype.itemsize == 2 else 1):
            self._add_terms(self._wide_dtype())
        if len(self.pieces) > 1 and self._piece_size > prod(self.shape):
            self._add_pieces()
        return self

    def is_sparse(self) -> bool:
        """Whether it is only a few slices of a large tensor, which are cheaper to keep apart."""
        if self._terms or prod(self.shape) < max(64 * self._piece_size, _SMALLEST_SPARSE):
            return False
        return not any(piece.arrays for piece in self.pieces)

    def total(self) -> Cotangent:
        self._exclude()
        if not self.pieces:
            self._add_terms(self.dtype)
        elif len(self.pieces) == 1 and not self._terms:
            cotangent, key, arrays = self.pieces[0]
            scatter = get_op("TfbufNumpyScatterAdd")
            return mapped(lambda x: scatter(x, *arrays, key=key, shape=self.shape), cotangent)
        else:
            self._add_pieces()
        return _as_dtype(self._terms[0], self.dtype)

    def read(self, key: tuple[Any, ...], arrays: Sequence[Tensor]) -> Cotangent:
        """A copy of what `key` selects from the sum so far."""
        gather = get_op("TfbufNumpyGather")
        picked = mapped(lambda x: gather(x, *arrays, key=key), self._whole())
        return _as_dtype(picked, self.dtype)

    def without(self, key: tuple[Any, ...], arrays: Sequence[Tensor]) -> PartialSum:
        """The sum with what `key` selects masked out. Using the result spoils this one.

        Nothing changes until then, because the rule that asks for it may be run again.
        """
        rest = PartialSum.of(self._whole())
        rest.dtype, rest._buffers = self.dtype, self._buffers
        rest._excluded = key, _copies(arrays)
        return rest

    def _exclude(self) -> None:
        if self._excluded is None:
            return
        (key, arrays), self._excluded = self._excluded, None
        whole = self._terms[0]
        if not isinstance(whole, tuple):
            whole = whole, filled(1, self.shape, dtypes.bool)
        value, mask = (
            self._updated("TfbufNumpyReplace", x, scalar(0, x.dtype), *arrays, key=key)
            for x in whole
        )
        self._terms, self._buffers = [(value, mask)], (value, mask)

    def _wide_dtype(self) -> DType:
        return dtypes.float32 if self.dtype.itemsize == 2 else self.dtype

    def _whole(self) -> Cotangent:
        self._exclude()
        if self.pieces:
            self._add_pieces()
        self._add_terms(self._wide_dtype())
        return self._terms[0]

    def _add_terms(self, dtype: DType) -> None:
        """Adds them in `dtype`, or in float32 if one of them has that already."""
        if len(self._terms) < 2:
            return
        total = self._terms[0]
        if dtype is not self.dtype:
            total = _as_dtype(total, dtype)
        for term in self._terms[1:]:
            total = _added(total, term)
        self._terms, self._buffers = [total], ()

    def _add_pieces(self) -> None:
        pieces, dtype = self.pieces, self._wide_dtype()
        self.pieces, self._piece_size = [], 0
        self._add_terms(dtype)
        whole: Cotangent = filled(0, self.shape, dtype)
        if self._terms:
            whole = _as_dtype(self._terms[0], dtype)
        elif any(isinstance(piece.cotangent, tuple) for piece in pieces):
            whole = value_of(whole), filled(0, self.shape, dtypes.bool)
        values = [value_of(_as_dtype(piece.cotangent, dtype)) for piece in pieces]
        value = self._added_at(value_of(whole), values, pieces)
        if isinstance(whole, tuple):
            mask = self._added_at(whole[1], [mask_of(piece.cotangent) for piece in pieces], pieces)
            self._terms, self._buffers = [(value, mask)], (value, mask)
        else:
            self._terms, self._buffers = [value], (value,)

    def _added_at(self, target: Tensor, values: list[Tensor], pieces: list[Piece]) -> Tensor:
        inputs = []
        for value, piece in zip(values, pieces, strict=True):
            inputs += [value, *piece.arrays]
        keys = tuple([piece.key for piece in pieces])
        return self._updated("TfbufNumpyAddAt", target, *inputs, keys=keys)

    def _updated(self, op_name: str, target: Tensor, *inputs: Tensor, **attrs: Any) -> Tensor:
        # A graph's values never change. Its program decides for itself what it can reuse.
        if any(target is buffer for buffer in self._buffers) and current_tracer() is None:
            attrs["in_place"] = True
        result: Tensor = get_op(op_name)(target, *inputs, **attrs)
        return result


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


def any_to(mask: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Which elements of `shape` are broadcast to one that is in the mask."""
    return _reduce_to("Any", mask, shape)


def used_lines(mask: Tensor, *axes: int) -> Tensor:
    """Whether any element along these axes is in the mask. The axes stay, with size 1."""
    shape = list(mask.shape)
    for axis in axes:
        shape[axis] = 1
    return any_to(mask, tuple(shape))


def unbroadcast(cotangent: Cotangent, shape: tuple[int, ...]) -> Cotangent:
    if isinstance(cotangent, tuple):
        return sum_to(cotangent[0], shape), any_to(cotangent[1], shape)
    return sum_to(cotangent, shape)


def pull_masked(node: Node, incoming: Any, wanted: list[bool]) -> list[Any]:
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
    return current_tracer() is None and bool(mask.all())


def _indicator(cotangent: Cotangent) -> Tensor:
    if isinstance(cotangent, tuple):
        return cotangent[1].astype(cotangent[0].dtype)
    return filled(1, cotangent.shape, cotangent.dtype)
