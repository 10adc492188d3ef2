"""Basic indexing, its gradient and item assignment, in TensorFlow's ops. See `lowering`."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, Any

from tfbuf import _dtypes as dtypes
from tfbuf.graph.graphs import Shape
from tfbuf.ops.basic_keys import Key, ranges_of
from tfbuf_ext.bindings.exchange.convert import asarray
from tfbuf_ext.bindings.graph.graph_builder import Type

if TYPE_CHECKING:
    from tfbuf.graph.export import Ref, Writer


def index(w: Writer, x: Ref, kind: Type, result: Type, key: Key) -> Ref:
    return _reshaped(w, _sliced(w, x, kind.shape, ranges_of(key, kind.shape)), result.shape)


def scatter(w: Writer, values: Ref, kind: Type, result: Type, key: Key, shape: Shape) -> Ref:
    return _among_zeros(w, values, shape, ranges_of(key, shape))


def add_at(w: Writer, x: Ref, *rest: Any, keys: tuple[Key, ...]) -> Ref:
    """`rest` is a piece for each key, and then the two types."""
    *pieces, kind, _ = rest
    add = "LogicalOr" if kind.dtype is dtypes.bool else "AddV2"
    for piece, key in zip(pieces, keys, strict=True):
        x = w.op(add, x, _among_zeros(w, piece, kind.shape, ranges_of(key, kind.shape)))
    return x


def replace(w: Writer, x: Ref, values: Ref, kind: Type, result: Type, key: Key) -> Ref:
    """`values` has the shape of the selection, or one element."""
    ranges = ranges_of(key, kind.shape)
    count = w.integers([prod(map(len, ranges))])
    values = w.op("BroadcastTo", _reshaped(w, values, (-1,)), count)
    chosen = w.op("Fill", count, w.number(True, dtypes.bool))
    return w.select(
        _among_zeros(w, chosen, kind.shape, ranges), _among_zeros(w, values, kind.shape, ranges), x
    )


def _reshaped(w: Writer, x: Ref, shape: Shape) -> Ref:
    return w.op("Reshape", x, w.integers(shape))


def _sliced(w: Writer, x: Ref, shape: Shape, ranges: list[range]) -> Ref:
    if ranges == [range(size) for size in shape]:
        return x
    begin, end, strides = (
        w.integers([getattr(each, part) for each in ranges]) for part in ("start", "stop", "step")
    )
    # A backward slice that takes the first element has no index to end at.
    unbounded = sum(1 << axis for axis, each in enumerate(ranges) if each.stop < 0)
    return w.op("StridedSlice", x, begin, end, strides, end_mask=unbounded)


def _among_zeros(w: Writer, values: Ref, shape: Shape, ranges: list[range]) -> Ref:
    """One axis at a time, as the middle one of three, since TensorFlow's Pad takes few."""
    sizes = list(map(len, ranges))
    for axis, positions in enumerate(ranges):
        if positions != range(shape[axis]):
            outer, inner = prod(sizes[:axis]), prod(sizes[axis + 1 :])
            values = _spread(w, values, outer, positions, shape[axis], inner)
            sizes[axis] = shape[axis]
    return _reshaped(w, values, shape)


def _spread(w: Writer, x: Ref, outer: int, positions: range, size: int, inner: int) -> Ref:
    """From shape `(outer, len(positions), inner)` to `(outer, size, inner)`."""

    def taken(x: Ref, length: int, kept: range) -> Ref:
        shape = (outer, length, inner)
        return _sliced(w, _reshaped(w, x, shape), shape, [range(outer), kept, range(inner)])

    def padded(x: Ref, before: int, after: int) -> Ref:
        return w.op("Pad", x, w.constant(asarray([[0, 0], [before, after], [0, 0]])))

    count, step = len(positions), abs(positions.step)
    if positions.step < 0:
        x, positions = taken(x, count, range(count)[::-1]), positions[::-1]
    if step > 1:
        x = padded(_reshaped(w, x, (outer * count, 1, inner)), 0, step - 1)
    span = positions[-1] + 1 - positions[0] if positions else 0
    x = taken(x, count * step, range(span))
    return padded(x, positions.start, size - positions.start - span)
