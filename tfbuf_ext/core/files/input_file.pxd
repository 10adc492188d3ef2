# Reads from a regular file at any offset, from any thread. Failures leave naming it to the caller.

from libc.stdint cimport uint32_t, uint64_t

from tfbuf_ext.core.base.status cimport TF_Status

cdef extern nogil:
    # Returns a descriptor for close(), or -1.
    int open_input "tfbuf_open_input"(const char* path, TF_Status* status) noexcept
    int measure_input "tfbuf_measure_input"(int file, uint64_t* size, TF_Status* status) noexcept
    # Whether `path` has come to name another file than the open one.
    bint is_replaced "tfbuf_is_replaced"(int file, const char* path) noexcept
    int check_range "tfbuf_check_range"(
        uint64_t offset, uint64_t nbytes, uint64_t file_size, TF_Status* status
    ) noexcept
    # Reads every byte or fails. Gives their CRC32C too, unless `crc` is NULL.
    int read_input "tfbuf_read_input"(
        int file, uint64_t offset, void* target, size_t nbytes, uint32_t* crc, TF_Status* status
    ) noexcept
    # extend_crc from 0, on the thread pool.
    uint32_t parallel_crc "tfbuf_parallel_crc"(const void* data, size_t nbytes) noexcept
    int fail_corrupt "tfbuf_fail_corrupt"(TF_Status* status, const char* problem) noexcept
    int fail_errno "tfbuf_fail_errno"(TF_Status* status, int number, const char* action) noexcept
