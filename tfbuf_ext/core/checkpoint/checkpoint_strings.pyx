"""Reading a checkpoint's strings, through a window that is small beside the tensor."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memmove

from tfbuf_ext.core.base.blocks cimport allocate_block, free_block
from tfbuf_ext.core.base.status cimport out_of_memory
from tfbuf_ext.core.files.crc32c cimport CRC_BYTES, check_crc
from tfbuf_ext.core.files.input_file cimport fail_corrupt, read_input
from tfbuf_ext.core.proto.wire cimport (
    LONGEST_VARINT, Cursor, cursor_over, read_fixed, read_varint, take
)
from tfbuf_ext.core.tensor.tstring cimport TF_StringGetDataPointer, TF_StringGetSize

cdef extern from "tfbuf/ctstring.h" nogil:
    char* TF_TString_ResizeUninitialized(TF_TString* string, size_t size) noexcept

cdef enum:
    WINDOW_BYTES = 1 << 17

cdef struct Stream:
    int file
    uint64_t offset  # of what is not yet in the window
    uint64_t end
    char* memory
    Cursor window
    bint big_endian
    uint32_t crc
    TF_Status* status


cdef inline uint64_t bytes_left(const Stream* stream) noexcept nogil:
    return stream.window.left + (stream.end - stream.offset)


cdef int want(Stream* stream, size_t nbytes) noexcept nogil:
    """Leaves that many bytes in the window, unless the entry ends first."""
    cdef size_t kept = stream.window.left
    cdef size_t more = min(stream.end - stream.offset, WINDOW_BYTES - kept)
    if kept >= nbytes or more == 0:
        return 0
    memmove(stream.memory, stream.window.next, kept)
    stream.window = cursor_over(stream.memory, kept + more)
    stream.offset += more
    return read_input(
        stream.file, stream.offset - more, stream.memory + kept, more, NULL, stream.status
    )


cdef int fail_lengths(TF_Status* status) noexcept nogil:
    return fail_corrupt(status, "the strings' lengths do not add up to the tensor's size")


cdef int read_lengths(Stream* stream, TF_TString* strings, int64_t count) noexcept nogil:
    """Gives each string its size, once the entry is known to have room for it."""
    cdef uint64_t total = 0
    cdef uint64_t length
    cdef int64_t index
    for index in range(count):
        if want(stream, LONGEST_VARINT) < 0:
            return -1
        length = read_varint(&stream.window)
        if stream.window.failed or max(length, total + length) > bytes_left(stream):
            return fail_lengths(stream.status)
        total += length
        stream.crc = add_length_to_crc(stream.crc, length, stream.big_endian)
        if TF_TString_ResizeUninitialized(&strings[index], length) == NULL:
            return out_of_memory(stream.status, length)
    return 0 if total + CRC_BYTES == bytes_left(stream) else fail_lengths(stream.status)


cdef int verify_lengths(Stream* stream) noexcept nogil:
    if want(stream, CRC_BYTES) < 0:
        return -1
    cdef uint32_t of_lengths = stream.crc
    stream.crc = extend_crc(of_lengths, stream.window.next, stream.window.left)
    cdef uint64_t stored = read_fixed(&stream.window, CRC_BYTES)
    if stream.big_endian:
        stored = swapped(stored) >> 32
    return check_crc(of_lengths, stored, "the strings' lengths", stream.status)


cdef int read_text(Stream* stream, TF_TString* string) noexcept nogil:
    """The checksum has taken in what is in the window already."""
    cdef char* target = <char*>TF_StringGetDataPointer(string)
    cdef size_t missing = TF_StringGetSize(string)
    cdef Cursor piece
    while missing > 0:
        if stream.window.left == 0:
            if want(stream, 1) < 0:
                return -1
            stream.crc = extend_crc(stream.crc, stream.window.next, stream.window.left)
        piece = take(&stream.window, min(missing, stream.window.left))
        memcpy(target, piece.next, piece.left)
        target += piece.left
        missing -= piece.left
    return 0


cdef int decode(Stream* stream, const Entry* stored, TF_TString* target) noexcept nogil:
    cdef int64_t index
    if read_lengths(stream, target, stored.count) < 0 or verify_lengths(stream) < 0:
        return -1
    for index in range(stored.count):
        if read_text(stream, &target[index]) < 0:
            return -1
    return check_crc(stream.crc, stored.crc, "the tensor", stream.status)


cdef int read_strings(
    int file, const Entry* stored, bint big_endian, TF_TString* target, TF_Status* status
) noexcept nogil:
    if stored.size == 0:
        return 0
    cdef size_t room = min(stored.size, <uint64_t>WINDOW_BYTES)
    cdef char* memory = <char*>allocate_block(room)
    if memory == NULL:
        return out_of_memory(status, room)
    cdef Stream stream = Stream(
        file, stored.offset, stored.offset + stored.size, memory, cursor_over(memory, 0),
        big_endian, 0, status
    )
    cdef int outcome = decode(&stream, stored, target)
    free_block(memory, room)
    return outcome
