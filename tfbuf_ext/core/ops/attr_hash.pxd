from libc.stdint cimport uint64_t

from tfbuf_ext.core.ops.attr cimport AttrValue

cdef extern nogil:
    # Adds a value to a hash. Values that same_attr finds equal add the same.
    uint64_t mix_attr "tfbuf_mix_attr"(uint64_t hash, const AttrValue* value) noexcept
