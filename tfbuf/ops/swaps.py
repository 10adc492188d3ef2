"""Noticing a swap or a shuffle of rows, which would lose some of them.

In `t[i], t[j] = t[j], t[i]` both rows on the right are views, so the first assignment changes what
the second one reads. Call an assignment from a view a *move*. Moves form chains: row 0 takes row 1,
which takes row 2. Every permutation ends by closing a chain, as its last row takes a view of its
first that is older than the write to it. A shift or a copy closes none.

A move that looks like the first half of a swap keeps the row that it overwrites, so that refusing
the second half can put it back.
"""

from __future__ import annotations

from _thread import _local
from collections.abc import Hashable
from typing import NamedTuple, NoReturn
from weakref import ref

from tfbuf.ops.indexing import ARRAY, split_key
from tfbuf_ext.bindings.base.errors import BadState
from tfbuf_ext.bindings.ops.indexing import basic_view, region_of
from tfbuf_ext.bindings.ops.views import duplicate
from tfbuf_ext.bindings.tensor.elements import is_element
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.sharing import (
    is_fresh,
    live_views,
    recent_twin,
    stamp_of,
    viewed_among,
)
from tfbuf_ext.bindings.tensor.tensor import Tensor, tick
from tfbuf_ext.bindings.tensor.tracing import current_tracer
from tfbuf_ext.bindings.tensor.writes import write

# How many moves a thread remembers, beyond those that the live views could make.
_SPARE_MOVES = 256
# A swap takes three views before it writes: two on its right side, and the target.
_SWAP_VIEWS = 3


class _Chain(NamedTuple):
    head: Hashable  # the region that was overwritten and not read
    tail: Hashable  # the region that was read and not overwritten
    time: int  # of the write to the head
    length: int


class _Backup:
    """What a view held before it was overwritten. The copy is freed with the view."""

    def __init__(self, view: Tensor) -> None:
        with unrecorded():
            copies = self._copies = [duplicate(view)]
        self._view = ref(view, lambda _: copies.clear())

    def restore(self, view: Tensor) -> None:
        if self._view() is view:
            write(view, self._copies[0])


class _History(_local):
    """A thread's latest assignments. It holds addresses, and so keeps no tensor alive."""

    def __init__(self) -> None:
        self.by_head: dict[Hashable, _Chain] = {}
        self.by_tail: dict[Hashable, _Chain] = {}
        self.used_views: set[int] = set()  # by their stamps
        self.last_write: tuple[Hashable, int] = (None, 0)
        self.backup: _Backup | None = None  # from the latest assignment that made one


_history = _History()


def forget_moves() -> None:
    """For a write of a computed value, which no permutation has among its moves."""
    if _history.by_head:
        _history.by_head, _history.by_tail = {}, {}


def check_assignment(x: Tensor, target: Tensor, value: Tensor) -> None:
    """Call this before `value` is written to `target`, a view that was just taken of `x`."""
    views, sources = live_views(x), live_views(value)
    # A swap cannot start unless a view is alive besides these and the tensor under `value`.
    is_alone = (views <= 2 and sources <= 2) or (views == 3 and viewed_among(x, (value,)) == 0)
    if is_alone and not _history.by_head:
        return
    if views > 2:
        _history.last_write = (region_of(target), tick())
    # `a[...] = b` is no move: it changes a tensor that the program holds, and means to.
    if sources > 1 and value.shape == target.shape != x.shape:
        _check_move(x, target, value, views + sources)
    elif not is_element(value):  # labels are often swapped in the same statement as their rows
        forget_moves()
        # In `t[0], t[p] = t[p], t[0]` with a tensor `p`, a copy is made just before the view.
        twin = recent_twin(target, _SWAP_VIEWS)
        if twin is not None and stamp_of(twin) == stamp_of(value) + 1:
            _keep_row(twin)


def _keep_row(view: Tensor | None) -> None:
    if view is not None and is_fresh(view, 0) and current_tracer() is None:
        _history.backup = _Backup(view)


def _check_move(x: Tensor, target: Tensor, value: Tensor, views: int) -> None:
    written, read = region_of(target), region_of(value)
    if written == read:
        return
    by_head, by_tail = _history.by_head, _history.by_tail
    backup, _history.backup = _history.backup, None
    before, after = by_tail.pop(written, None), by_head.get(read)
    # A view is meant to have the new values if it was taken afterwards, or if the program keeps it
    # and has assigned to it or from it before.
    stamp, used = stamp_of(value), _history.used_views
    if after is not None and (stamp > after.time or stamp in used or not is_fresh(value, 0)):
        after = None
    used.add(stamp)
    if after is not None and after is before:
        del by_head[read]
        if _loses_rows(x, target, value, after):
            _refuse(value, backup if after.length == 1 else None)
        return
    limit = 2 * views + _SPARE_MOVES
    if len(used) > limit:
        used.clear()
    if len(by_head) + len(by_tail) > 2 * limit:
        by_head.clear()
        by_tail.clear()
    if before is None:
        before = _Chain(written, written, tick(), 0)
        _keep_row(recent_twin(target, _SWAP_VIEWS))
    if after is None:
        chain = _Chain(before.head, read, before.time, before.length + 1)
    else:
        del by_head[read]
        chain = _Chain(before.head, after.tail, before.time, before.length + 1 + after.length)
    by_head[chain.head] = by_tail[chain.tail] = chain


def _loses_rows(x: Tensor, target: Tensor, value: Tensor, chain: _Chain) -> bool:
    if viewed_among(x, (value,)) is None and stamp_of(x) > chain.time:
        return False  # new memory, which only has the address of the chain's tail
    # Rows that differ by now were saved, changed and restored. A trace has no values to compare.
    return chain.length > 1 or current_tracer() is not None or _are_equal(target, value)


def check_assignment_by_array(x: Tensor, key: object, value: Tensor) -> None:
    """For `t[0], t[p] = t[p], t[0]` with a tensor `p`, where only `t[0]` is a view."""
    if viewed_among(x, (value,)) is not None:
        region, time = _history.last_write
        if region == region_of(value) and stamp_of(value) < time and _ends_swap(x, key, value):
            _refuse(value, _history.backup)
    forget_moves()


def _ends_swap(x: Tensor, key: object, value: Tensor) -> bool:
    """Whether the key selects another row, from which `value` has just been overwritten."""
    template, arrays = split_key(key)
    if any(array.ndim or array.dtype._kind == "bool" for array in arrays):
        return False
    tracer = current_tracer()
    if tracer is not None and not all(tracer.symbol_of(array).is_known for array in arrays):
        return is_fresh(value, 0)  # the graph may be given any row
    positions = map(int, arrays)
    plain = tuple([next(positions) if item is ARRAY else item for item in template])
    with unrecorded():
        row = basic_view(x, plain)
        if row is None or region_of(row) == region_of(value):
            return False
        return is_fresh(value, 0) if tracer is not None else _are_equal(row, value)


def _are_equal(first: Tensor, second: Tensor) -> bool:
    """Bit for bit, so that a NaN equals itself."""
    from tfbuf_ext.bindings.graph.graph_builder import contents

    return contents(first) == contents(second)


def _refuse(view: Tensor, backup: _Backup | None) -> NoReturn:
    if backup is not None:
        backup.restore(view)
    raise BadState(
        "this swap or shuffle loses rows: a row such as `t[i]` is a view, and an earlier "
        "assignment has already overwritten this one. Reorder with an index array, as in "
        "`t[[i, j]] = t[[j, i]]` or `t[...] = t[rng.permutation(len(t))]`, or copy() the rows first"
    )
