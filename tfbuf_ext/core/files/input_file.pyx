"""Reading files, with checksums taken while the bytes are still in the cache."""

from libc.errno cimport EINTR, errno
from libc.stdint cimport int64_t
from posix.fcntl cimport O_CLOEXEC, O_NONBLOCK, O_RDONLY, open
from posix.stat cimport S_ISREG, fstat, stat, struct_stat
from posix.unistd cimport pread

from tfbuf_ext.core.base.builtins cimport atomic_load, atomic_store
from tfbuf_ext.core.base.pool cimport parallel_for
from tfbuf_ext.core.base.status cimport BAD_VALUE, CORRUPT, TF_SetStatusFromIOError, fail
from tfbuf_ext.core.files.crc32c cimport extend_crc, shift_crc

cdef extern from * nogil:
    """
    #define atomic_xor(p, bits) __atomic_xor_fetch(p, bits, __ATOMIC_SEQ_CST)
    """
    void atomic_xor(uint32_t* value, uint32_t bits) noexcept

cdef enum:
    CHUNK_BYTES = 192 << 10  # fits a core's own cache, and is a whole number of the CRC's rounds
    NO_FILE = -1
    ENDED_EARLY = -1

cdef struct Transfer:
    int file  # NO_FILE if the bytes are in place already
    uint64_t offset
    char* data
    int64_t nbytes
    bint wants_crc
    uint32_t crc
    int64_t error  # an errno, or ENDED_EARLY


cdef int fail_corrupt(TF_Status* status, const char* problem) noexcept nogil:
    return fail(status, CORRUPT, "the file is corrupt: %s", problem)


cdef int fail_errno(TF_Status* status, int number, const char* action) noexcept nogil:
    TF_SetStatusFromIOError(status, number, action)
    return -1


cdef int open_input(const char* path, TF_Status* status) noexcept nogil:
    # Without O_NONBLOCK, a pipe would hang here instead of being refused when it is measured.
    cdef int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
    return file if file >= 0 else fail_errno(status, errno, "cannot open the file")


cdef int measure_input(int file, uint64_t* size, TF_Status* status) noexcept nogil:
    cdef struct_stat facts
    if fstat(file, &facts) < 0:
        return fail_errno(status, errno, "cannot read the file")
    if not S_ISREG(facts.st_mode):
        return fail(status, BAD_VALUE, "it is not a regular file")
    size[0] = facts.st_size
    return 0


cdef bint is_replaced(int file, const char* path) noexcept nogil:
    cdef struct_stat opened, named
    if fstat(file, &opened) < 0 or stat(path, &named) < 0:
        return False
    return opened.st_ino != named.st_ino or opened.st_dev != named.st_dev


cdef int check_range(
    uint64_t offset, uint64_t nbytes, uint64_t file_size, TF_Status* status
) noexcept nogil:
    if nbytes <= file_size and offset <= file_size - nbytes:
        return 0
    return fail(
        status, CORRUPT,
        "the file is truncated or corrupt: it has %llu bytes, too few for %llu at offset %llu",
        <unsigned long long>file_size, <unsigned long long>nbytes, <unsigned long long>offset
    )


cdef void transfer_chunk(void* context, int64_t begin, int64_t end) noexcept nogil:
    cdef Transfer* job = <Transfer*>context
    cdef int64_t done = end if job.file == NO_FILE else begin
    cdef ssize_t got
    while done < end and atomic_load(&job.error) == 0:
        got = pread(job.file, job.data + done, end - done, job.offset + done)
        if got > 0:
            done += got
        elif got == 0 or errno != EINTR:
            atomic_store(&job.error, ENDED_EARLY if got == 0 else errno)
    if done == end and job.wants_crc:
        atomic_xor(
            &job.crc, shift_crc(extend_crc(0, job.data + begin, end - begin), job.nbytes - end)
        )


cdef int read_input(
    int file, uint64_t offset, void* target, size_t nbytes, uint32_t* crc, TF_Status* status
) noexcept nogil:
    cdef Transfer job = Transfer(file, offset, <char*>target, nbytes, crc != NULL, 0, 0)
    parallel_for(nbytes, CHUNK_BYTES, transfer_chunk, &job)
    if job.error == ENDED_EARLY:
        return fail(status, CORRUPT, "the file was truncated while it was being read")
    if job.error != 0:
        return fail_errno(status, job.error, "cannot read the file")
    if crc != NULL:
        crc[0] = job.crc
    return 0


cdef uint32_t parallel_crc(const void* data, size_t nbytes) noexcept nogil:
    cdef uint32_t crc = 0
    read_input(NO_FILE, 0, <void*>data, nbytes, &crc, NULL)
    return crc
