# How a profiler sees ops, allocations and copies. While there is none, each costs one load.

from libc.stdint cimport int64_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from tfbuf_ext.core.base.builtins cimport atomic_load_pointer

cdef enum EventKind:
    EVENT_OP
    EVENT_ALLOCATION
    EVENT_COPY

# Called on the thread where the event happened, as it ends. `name` is borrowed for the call.
ctypedef void (*Observer)(
    EventKind kind, const char* name, int64_t started, size_t nbytes
) noexcept nogil

cdef extern void* current_observer "tfbuf_current_observer"


cdef inline int64_t nanoseconds() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec * <int64_t>1000000000 + now.tv_nsec


cdef inline int64_t start_op() noexcept nogil:
    """The time for finish_op, or 0 if nobody is watching."""
    return 0 if atomic_load_pointer(&current_observer) == NULL else nanoseconds()


cdef inline void observe(
    EventKind kind, const char* name, int64_t started, size_t nbytes
) noexcept nogil:
    cdef Observer observer = <Observer>atomic_load_pointer(&current_observer)
    if observer != NULL:
        observer(kind, name, started, nbytes)


cdef inline void finish_op(const char* name, int64_t started) noexcept nogil:
    if started != 0:
        observe(EVENT_OP, name, started, 0)
