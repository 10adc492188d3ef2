"""Reading what a shared library depends on, without loading it."""

from libc cimport errno
from libc.stdint cimport INT64_MAX, int64_t, uint16_t, uint64_t
from libc.string cimport memcmp, memset, strncmp
from posix.fcntl cimport O_CLOEXEC, O_NONBLOCK, O_RDONLY, open
from posix.unistd cimport close, pread

from tfbuf_ext.core.status cimport BAD_VALUE, TF_SetStatusFromIOError, fail

cdef extern from "<elf.h>":
    ctypedef struct Elf64_Ehdr:
        unsigned char e_ident[16]
        uint64_t e_phoff
        uint16_t e_phnum
    ctypedef struct Elf64_Phdr:
        unsigned int p_type
        uint64_t p_offset
        uint64_t p_vaddr
        uint64_t p_filesz
    ctypedef struct Elf64_Dyn:
        int64_t d_tag
        uint64_t value "d_un.d_val"
    enum:
        PT_LOAD, PT_DYNAMIC, DT_NULL, DT_NEEDED, DT_STRTAB


cdef bint read_at(int file, uint64_t offset, void* target, size_t size) noexcept nogil:
    return offset <= <uint64_t>INT64_MAX and pread(file, target, size, offset) == <ssize_t>size


cdef bint read_segment(
    int file, const Elf64_Ehdr* header, int index, Elf64_Phdr* segment
) noexcept nogil:
    return read_at(file, header.e_phoff + index * sizeof(Elf64_Phdr), segment, sizeof(Elf64_Phdr))


cdef int64_t find_dynamic(int file, const Elf64_Ehdr* header) noexcept nogil:
    """The offset of the dynamic section. A file cut short, which would crash dlopen, has none."""
    cdef Elf64_Phdr segment
    cdef int64_t offset = -1
    cdef char last
    cdef int index
    for index in range(header.e_phnum):
        if not read_segment(file, header, index, &segment):
            return -1
        if segment.p_type == PT_DYNAMIC:
            offset = segment.p_offset
        if segment.p_type == PT_LOAD and segment.p_filesz > 0:
            if not read_at(file, segment.p_offset + segment.p_filesz - 1, &last, 1):
                return -1
    return offset


cdef int64_t find_strings(int file, const Elf64_Ehdr* header, int64_t dynamic) noexcept nogil:
    cdef Elf64_Dyn entry
    cdef Elf64_Phdr segment
    cdef int index
    while True:
        if not read_at(file, dynamic, &entry, sizeof(entry)) or entry.d_tag == DT_NULL:
            return -1
        if entry.d_tag == DT_STRTAB:
            break
        dynamic += sizeof(entry)
    for index in range(header.e_phnum):
        if read_segment(file, header, index, &segment) and segment.p_type == PT_LOAD:
            if entry.value - segment.p_vaddr < segment.p_filesz:
                return segment.p_offset + (entry.value - segment.p_vaddr)
    return -1


cdef int runtime_named_at(int file, uint64_t offset) noexcept nogil:
    cdef char name[20]
    memset(name, 0, sizeof(name))
    read_at(file, offset, name, sizeof(name) - 1)
    if strncmp(name, "libtfbuf.so", 11) == 0:
        return NEEDS_TFBUF
    if strncmp(name, "libtensorflow", 13) == 0 and strncmp(name + 13, "lite", 4) != 0:
        return NEEDS_TENSORFLOW
    return 0


cdef int scan(int file) noexcept nogil:
    cdef Elf64_Ehdr header
    cdef Elf64_Dyn entry
    cdef int runtimes = 0
    if not read_at(file, 0, &header, sizeof(header)):
        return -1
    if memcmp(header.e_ident, b"\177ELF\2", 5) != 0:
        return -1
    cdef int64_t dynamic = find_dynamic(file, &header)
    cdef int64_t strings = -1 if dynamic < 0 else find_strings(file, &header, dynamic)
    if strings < 0:
        return -1
    while read_at(file, dynamic, &entry, sizeof(entry)) and entry.d_tag != DT_NULL:
        if entry.d_tag == DT_NEEDED:
            runtimes |= runtime_named_at(file, strings + entry.value)
        dynamic += sizeof(entry)
    return runtimes


cdef int needed_runtimes(const char* path, TF_Status* status) noexcept nogil:
    cdef int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
    if file < 0:
        TF_SetStatusFromIOError(status, errno.errno, path)
        return -1
    cdef int runtimes = scan(file)
    close(file)
    if runtimes < 0:
        return fail(status, BAD_VALUE, "%s is not a whole 64-bit ELF shared library", path)
    return runtimes
