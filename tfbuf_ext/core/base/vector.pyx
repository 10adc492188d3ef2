"""Growing a vector."""

from libc.stdint cimport INT64_MAX
from libc.stdlib cimport realloc

from tfbuf_ext.core.base.status cimport out_of_memory

cdef enum:
    FIRST_CAPACITY = 64


cdef int reserve(Vector* vector, size_t extra, TF_Status* status) noexcept nogil:
    if vector.data != NULL and extra <= vector.capacity - vector.size:
        return 0
    if extra > <size_t>INT64_MAX - vector.size:
        return out_of_memory(status, extra)
    cdef size_t capacity = max(vector.size + extra, 2 * vector.capacity, <size_t>FIRST_CAPACITY)
    cdef char* data = <char*>realloc(vector.data, capacity)
    if data == NULL:
        return out_of_memory(status, capacity)
    vector.data = data
    vector.capacity = capacity
    return 0
