# Times a counted copy for the profiler. Call `start_copy` before the copy, and `count_copy` on the
# same thread after it.

from libc.stdint cimport int64_t

cdef extern nogil:
    void start_copy "tfbuf_start_copy"() noexcept
    # When this thread's copy began, or 0 if that is unknown. Each start is given out once.
    int64_t take_copy_start "tfbuf_take_copy_start"() noexcept
