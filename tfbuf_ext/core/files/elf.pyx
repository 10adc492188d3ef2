"""Reading what a shared library depends on, without loading it."""

from libc cimport errno
from libc.stdint cimport INT64_MAX, int64_t, uint16_t, uint64_t
from libc.string cimport memchr, memcmp
from posix.fcntl cimport O_CLOEXEC, O_NONBLOCK, O_RDONLY, open
from posix.unistd cimport close, pread

from tfbuf_ext.core.base.status cimport BAD_VALUE, TF_SetStatusFromIOError, fail
from tfbuf_ext.core.base.vector cimport append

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
        PT_LOAD, PT_DYNAMIC, DT_NULL, DT_NEEDED, DT_STRTAB, DT_RPATH, DT_RUNPATH

cdef enum:
    LONGEST_TEXT = 1 << 16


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


cdef int append_text(int file, uint64_t offset, Vector* texts, TF_Status* status) noexcept nogil:
    """One that the file or LONGEST_TEXT cuts short is kept as far as it goes."""
    cdef char part[64]
    cdef const char* end = NULL
    cdef ssize_t length
    cdef uint64_t done = 0
    while end == NULL and done < LONGEST_TEXT:
        length = pread(file, part, sizeof(part), offset + done)
        if length <= 0:
            break
        end = <const char*>memchr(part, 0, length)
        if append(texts, part, length if end == NULL else end - <const char*>part, status) < 0:
            return -1
        done += length
    return append(texts, b"", 1, status)


cdef int scan(int file, const char* path, Needs* needs, TF_Status* status) noexcept nogil:
    cdef Elf64_Ehdr header
    cdef Elf64_Dyn entry
    cdef Vector* texts
    cdef int64_t dynamic = -1
    if read_at(file, 0, &header, sizeof(header)) and memcmp(header.e_ident, b"\177ELF\2", 5) == 0:
        dynamic = find_dynamic(file, &header)
    cdef int64_t strings = -1 if dynamic < 0 else find_strings(file, &header, dynamic)
    if strings < 0:
        return fail(status, BAD_VALUE, "%s is not a whole 64-bit ELF shared library", path)
    while read_at(file, dynamic, &entry, sizeof(entry)) and entry.d_tag != DT_NULL:
        dynamic += sizeof(entry)
        if entry.d_tag in (DT_NEEDED, DT_RPATH, DT_RUNPATH):
            texts = &needs.libraries if entry.d_tag == DT_NEEDED else &needs.run_paths
            if append_text(file, strings + entry.value, texts, status) < 0:
                return -1
    return 0


cdef int read_needs(const char* path, Needs* needs, TF_Status* status) noexcept nogil:
    cdef int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
    if file < 0:
        TF_SetStatusFromIOError(status, errno.errno, path)
        return -1
    cdef int outcome = scan(file, path, needs, status)
    close(file)
    return outcome
