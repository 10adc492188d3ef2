"""Process-wide counts of memory and copies."""

from tfbuf_ext.core.base.builtins cimport atomic_add, atomic_load, atomic_store
from tfbuf_ext.core.base.copy_clock cimport take_copy_start
from tfbuf_ext.core.base.observer cimport EVENT_COPY, observe
from tfbuf_ext.core.base.status cimport BAD_VALUE, fail
from tfbuf_ext.core.base.types cimport (
    TFBUF_BYTES_COPIED, TFBUF_COPIES, TFBUF_LIVE_BYTES, TFBUF_LIVE_STORAGES, TFBUF_SNAPSHOT_BYTES
)

cdef extern from *:
    """
    static const char* const REASON_NAMES[] = {
        "requested", "strided", "unaligned", "read-only", "byte order", "dtype", "strings",
        "source",
    };
    """
    const char** REASON_NAMES

cdef extern from "core/base/loading_thread.h" nogil:
    bint is_loading_thread() noexcept

cdef enum:
    COUNTER_LIMIT = 5

cdef int64_t counters[COUNTER_LIMIT]
# Only that thread writes these, so it makes and drops a tensor with no locked addition.
cdef int64_t loading_thread_counters[COUNTER_LIMIT]
cdef int64_t copies_by_reason[<int>COPY_REASON_LIMIT]


cdef inline void add(TFBUF_Counter counter, int64_t amount) noexcept nogil:
    atomic_add(&counters[<int>counter], amount)


cdef inline void add_to_live(int64_t storages, int64_t nbytes) noexcept nogil:
    cdef int64_t* own = loading_thread_counters
    if is_loading_thread():
        atomic_store(&own[<int>TFBUF_LIVE_STORAGES], own[<int>TFBUF_LIVE_STORAGES] + storages)
        atomic_store(&own[<int>TFBUF_LIVE_BYTES], own[<int>TFBUF_LIVE_BYTES] + nbytes)
    else:
        add(TFBUF_LIVE_STORAGES, storages)
        add(TFBUF_LIVE_BYTES, nbytes)


cdef void count_new_storage(size_t nbytes) noexcept nogil:
    add_to_live(1, nbytes)


cdef void count_freed_storage(size_t nbytes) noexcept nogil:
    add_to_live(-1, -<int64_t>nbytes)


cdef void count_copy(CopyReason reason, size_t nbytes) noexcept nogil:
    add(TFBUF_COPIES, 1)
    add(TFBUF_BYTES_COPIED, nbytes)
    atomic_add(&copies_by_reason[<int>reason], 1)
    observe(EVENT_COPY, REASON_NAMES[<int>reason], take_copy_start(), nbytes)


cdef void count_snapshot(size_t nbytes) noexcept nogil:
    add(TFBUF_SNAPSHOT_BYTES, nbytes)


cdef int64_t TFBUF_ReadCounter(TFBUF_Counter counter) noexcept nogil:
    if <unsigned int>counter >= COUNTER_LIMIT:
        return fail(NULL, BAD_VALUE, "unknown counter %d", <int>counter)
    cdef int64_t total = atomic_load(&counters[<int>counter])
    total += atomic_load(&loading_thread_counters[<int>counter])
    # Between the two readings, a storage may have been made on one thread and freed on another.
    return max(total, 0)


cdef const char* TFBUF_CopyReason(int index, int64_t* copies) noexcept nogil:
    if not 0 <= index < COPY_REASON_LIMIT:
        return NULL
    if copies != NULL:
        copies[0] = atomic_load(&copies_by_reason[index])
    return REASON_NAMES[index]
