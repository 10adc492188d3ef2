from libc.stdint cimport int64_t

ctypedef void (*Task)(void* context, int64_t begin, int64_t end) noexcept nogil

cdef extern nogil:
    # Cuts [0, count) into chunks of `grain` > 0 (the last may be shorter), calls `task` once for
    # each, on any thread and in any order, and returns when all are done. The chunks do not depend
    # on the number of threads. Any thread may call this, and so may a task: while the pool is
    # taken, the caller runs its own chunks. Sharing costs about as much as a microsecond of work.
    void parallel_for "tfbuf_parallel_for"(
        int64_t count, int64_t grain, Task task, void* context
    ) noexcept
    # The most threads that share a loop, the caller included.
    int thread_count "tfbuf_thread_count"() noexcept
    # Takes effect from the next loop, and lasts in a forked child. Any thread may call it at any
    # time. The count is brought into the range that the pool allows.
    void set_thread_count "tfbuf_set_thread_count"(int64_t count) noexcept
