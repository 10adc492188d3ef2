from libc.stdint cimport int64_t

from tfbuf_ext.core.base.types cimport TFBUF_Counter

# In the order of the names in counters.pyx.
cdef enum CopyReason:
    COPY_REQUESTED
    COPY_STRIDED
    COPY_UNALIGNED
    COPY_READ_ONLY
    COPY_BYTE_ORDER
    COPY_DTYPE
    COPY_STRINGS
    COPY_SOURCE  # the source is not one block of plain elements
    COPY_REASON_LIMIT

cdef extern nogil:
    void count_new_storage "tfbuf_count_new_storage"(size_t nbytes) noexcept
    void count_freed_storage "tfbuf_count_freed_storage"(size_t nbytes) noexcept
    void count_copy "tfbuf_count_copy"(CopyReason reason, size_t nbytes) noexcept
    void count_snapshot "tfbuf_count_snapshot"(size_t nbytes) noexcept

    int64_t TFBUF_ReadCounter(TFBUF_Counter counter) noexcept
    const char* TFBUF_CopyReason(int index, int64_t* copies) noexcept
