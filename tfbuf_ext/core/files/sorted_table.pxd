# The sorted table that TensorFlow has from LevelDB. A checkpoint's index is one.

from libc.string cimport memcmp

from tfbuf_ext.core.base.arena cimport Arena
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.base.vector cimport Vector
from tfbuf_ext.core.proto.wire cimport Cursor

cdef struct Row:
    Cursor key  # a NUL follows it
    Cursor value

cdef extern nogil:
    # Fills the empty `rows` with each Row, in strict order of keys. They point into the arena.
    int read_table "tfbuf_read_table"(
        int file, Vector* rows, Arena* arena, TF_Status* status
    ) noexcept


cdef inline int compare_keys(Cursor first, Cursor second) noexcept nogil:
    cdef int order = memcmp(first.next, second.next, min(first.left, second.left))
    return order if order != 0 else (first.left > second.left) - (first.left < second.left)
