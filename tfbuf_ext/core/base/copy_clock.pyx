"""When each thread's current copy began."""

from tfbuf_ext.core.base.observer cimport start_op

cdef extern from *:
    "static __thread int64_t copy_started;"
    int64_t copy_started


cdef void start_copy() noexcept nogil:
    global copy_started
    copy_started = start_op()


cdef int64_t take_copy_start() noexcept nogil:
    global copy_started
    cdef int64_t started = copy_started
    copy_started = 0
    return started
