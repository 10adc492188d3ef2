"""Growing a list."""

from libc.stdint cimport INT32_MAX
from libc.stdlib cimport realloc

from tfbuf_ext.core.base.status cimport out_of_memory

cdef enum:
    FIRST_CAPACITY = 8


cdef int grow_list(
    void* items, int* capacity, int needed, size_t item_size, TF_Status* status
) noexcept nogil:
    if needed <= capacity[0]:
        return 0
    if needed > INT32_MAX // 2:
        return out_of_memory(status, needed * item_size)
    cdef int grown = max(needed, 2 * capacity[0], <int>FIRST_CAPACITY)
    cdef void* moved = realloc((<void**>items)[0], grown * item_size)
    if moved == NULL:
        return out_of_memory(status, grown * item_size)
    (<void**>items)[0] = moved
    capacity[0] = grown
    return 0
