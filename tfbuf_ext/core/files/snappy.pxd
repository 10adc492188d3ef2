from tfbuf_ext.core.base.arena cimport Arena
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.proto.wire cimport Cursor

cdef extern nogil:
    # Points `block` at its uncompressed bytes, which lie in the arena.
    int expand_snappy "tfbuf_expand_snappy"(Cursor* block, Arena* arena, TF_Status* status) noexcept
