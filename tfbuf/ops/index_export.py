"""The export rules of `indexing.py`, for basic indexing, its gradient and item assignment."""

from __future__ import annotations

from math import prod
from typing import Any

from tfbuf import _dtypes as dtypes
from tfbuf._typing import Shape
from tfbuf.ops.basic_keys import Key, ranges_of
from tfbuf.ops.exporting import NotExportable, Writer, define_export, known_shape
from tfbuf.ops.indexing import ARRAY
from tfbuf_ext.bindings.exchange.convert import asarray


def _ranges(key: Key, shape: Shape) -> list[range]:
    if ARRAY in key:
        raise NotExportable("runs in Python, and tfbuf cannot write it in TensorFlow's ops")
    return ranges_of(key, known_shape(shape))


def index(w: Writer, x: int, *rest: Any, key: Key) -> int:
    """In each rule, `rest` is any further inputs, and then the two types."""
    *_, kind, result = rest
    return _reshaped(w, _sliced(w, x, kind.shape, _ranges(key, kind.shape)), result.shape)


def scatter(w: Writer, values: int, *rest: Any, key: Key, shape: Shape) -> int:
    return _among_zeros(w, values, shape, _ranges(key, shape))


def add_at(w: Writer, x: int, *rest: Any, keys: tuple[Key, ...]) -> int:
    *pieces, kind, _ = rest
    all_ranges = [_ranges(key, kind.shape) for key in keys]
    add = "LogicalOr" if kind.dtype is dtypes.bool else "AddV2"
    for piece, ranges in zip(pieces, all_ranges, strict=True):
        x = w.op(add, x, _among_zeros(w, piece, kind.shape, ranges))
    return x


def replace(w: Writer, x: int, values: int, *rest: Any, key: Key) -> int:
    """`values` has the shape of the selection, or one element."""
    kind = rest[-1]
    ranges = _ranges(key, kind.shape)
    count = w.integers([prod(map(len, ranges))])
    values = w.op("BroadcastTo", _reshaped(w, values, (-1,)), count)
    chosen = w.op("Fill", count, w.number(True, dtypes.bool))
    return w.select(
        _among_zeros(w, chosen, kind.shape, ranges), _among_zeros(w, values, kind.shape, ranges), x
    )


def _reshaped(w: Writer, x: int, shape: Shape) -> int:
    return w.op("Reshape", x, w.integers(shape))


def _sliced(w: Writer, x: int, shape: Shape, ranges: list[range]) -> int:
    if ranges == [range(size) for size in shape]:
        return x
    begin, end, strides = (
        w.integers([getattr(each, part) for each in ranges]) for part in ("start", "stop", "step")
    )
    # A backward slice that takes the first element has no index to end at.
    unbounded = sum(1 << axis for axis, each in enumerate(ranges) if each.stop < 0)
    return w.op("StridedSlice", x, begin, end, strides, end_mask=unbounded)


def _among_zeros(w: Writer, values: int, shape: Shape, ranges: list[range]) -> int:
    """One axis at a time, as the middle one of three, since TensorFlow's Pad takes few."""
    sizes = list(map(len, ranges))
    for axis, positions in enumerate(ranges):
        if positions != range(shape[axis]):
            outer, inner = prod(sizes[:axis]), prod(sizes[axis + 1 :])
            values = _spread(w, values, outer, positions, shape[axis], inner)
            sizes[axis] = shape[axis]
    return _reshaped(w, values, shape)


def _spread(w: Writer, x: int, outer: int, positions: range, size: int, inner: int) -> int:
    """From shape `(outer, len(positions), inner)` to `(outer, size, inner)`."""

    def taken(x: int, length: int, kept: range) -> int:
        shape = (outer, length, inner)
        return _sliced(w, _reshaped(w, x, shape), shape, [range(outer), kept, range(inner)])

    def padded(x: int, before: int, after: int) -> int:
        return w.op("Pad", x, w.constant(asarray([[0, 0], [before, after], [0, 0]])))

    count, step = len(positions), abs(positions.step)
    if positions.step < 0:
        x, positions = taken(x, count, range(count)[::-1]), positions[::-1]
    if step > 1:
        x = padded(_reshaped(w, x, (outer * count, 1, inner)), 0, step - 1)
    span = positions[-1] + 1 - positions[0] if positions else 0
    x = taken(x, count * step, range(span))
    return padded(x, positions.start, size - positions.start - span)


define_export("TfbufIndex", index)
define_export("TfbufNumpyAddAt", add_at)
define_export("TfbufNumpyGather", index)
define_export("TfbufNumpyReplace", replace)
define_export("TfbufNumpyScatterAdd", scatter)
