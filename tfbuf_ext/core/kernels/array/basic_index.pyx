"""Indexing by integers, slices, None and the ellipsis."""

from tfbuf_ext.core.base.status cimport BAD_INDEX, fail
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.kernels.array.windows cimport (
    MAX_NEW_AXES, Window, append_axis, close_window, keep_axes, open_window, output_window,
    take_index, take_range
)


cdef int count_items(const IndexKey* key, KeyItemKind kind) noexcept nogil:
    cdef int count = 0
    cdef int index
    for index in range(key.count):
        count += key.items[index].kind == kind
    return count


cdef int basic_index(Call* call) noexcept nogil:
    cdef const IndexKey* key = <const IndexKey*>call.state
    cdef int indexed = count_items(key, KEY_POSITION) + count_items(key, KEY_SLICE)
    cdef const KeyItem* item
    cdef Window window
    cdef int index
    if count_items(key, KEY_NEW_AXIS) > MAX_NEW_AXES:
        return fail(call.status, BAD_INDEX, "the result would pass rank %d", <int>MAX_RANK)
    if count_items(key, KEY_ELLIPSIS) > 1:
        return fail(call.status, BAD_INDEX, "an index can have only one ellipsis")
    if open_window(call, &window, indexed) < 0:
        return -1
    for index in range(key.count):
        item = &key.items[index]
        if item.kind == KEY_ELLIPSIS:
            keep_axes(&window, window.source.ndim - indexed)
        elif item.kind == KEY_NEW_AXIS:
            append_axis(&window, 1, 0)
        elif item.kind == KEY_SLICE:
            take_range(&window, &item.start, &item.stop, item.step)
        elif take_index(call, &window, item.start) < 0:
            return -1
    return -1 if close_window(call, &window) < 0 else output_window(call, &window)
