# Python's basic indexing, as a kernel whose state is a key. It takes a source of any shape.

from libc.stdint cimport int64_t

from tfbuf_ext.core.ops.op cimport Call

cdef enum KeyItemKind:
    KEY_POSITION
    KEY_SLICE
    KEY_NEW_AXIS
    KEY_ELLIPSIS

# A position is in `start`. A bound that was left out is the extreme of int64 in its direction.
cdef struct KeyItem:
    KeyItemKind kind
    int64_t start
    int64_t stop
    int64_t step

cdef struct IndexKey:
    KeyItem* items
    int count

cdef extern nogil:
    int basic_index "tfbuf_basic_index"(Call* call) noexcept
