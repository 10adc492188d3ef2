"""Snappy's block format, in which a table may store its blocks."""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from tfbuf_ext.core.base.arena cimport arena_array
from tfbuf_ext.core.files.input_file cimport fail_corrupt
from tfbuf_ext.core.proto.wire cimport cursor_over, read_fixed, read_varint, take

cdef enum:
    LITERAL = 0
    NEAR_COPY = 1
    COPY = 2
    LONGEST_INLINE_LITERAL = 60
    BEST_RATIO = 22  # three bytes can stand for 64


cdef bint expand(Cursor source, char* target, uint64_t size) noexcept nogil:
    cdef uint64_t filled = 0
    cdef uint64_t tag, length, distance, index
    cdef Cursor literal
    while source.left > 0:
        tag = read_fixed(&source, 1)
        length = tag // 4 + 1
        if tag % 4 == LITERAL:
            if length > LONGEST_INLINE_LITERAL:
                length = read_fixed(&source, length - LONGEST_INLINE_LITERAL) + 1
            literal = take(&source, length)
            if literal.failed or length > size - filled:
                return False
            memcpy(target + filled, literal.next, length)
        else:
            if tag % 4 == NEAR_COPY:
                length = tag // 4 % 8 + 4
                distance = tag // 32 * 256 + read_fixed(&source, 1)
            else:
                distance = read_fixed(&source, 2 if tag % 4 == COPY else 4)
            if source.failed or not 0 < distance <= filled or length > size - filled:
                return False
            for index in range(filled, filled + length):  # it may overlap itself
                target[index] = target[index - distance]
        filled += length
    return filled == size


cdef int expand_snappy(Cursor* block, Arena* arena, TF_Status* status) noexcept nogil:
    cdef uint64_t size = read_varint(block)
    if block.failed or size // BEST_RATIO > block.left:
        return fail_corrupt(status, "a compressed block claims more than it can hold")
    cdef char* target = <char*>arena_array(arena, size, 1, status)
    if target == NULL:
        return -1
    if not expand(block[0], target, size):
        return fail_corrupt(status, "a compressed block is malformed")
    block[0] = cursor_over(target, size)
    return 0
