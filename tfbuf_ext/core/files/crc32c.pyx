"""CRC32C. A state is a polynomial over GF(2), with the constant term in its highest bit."""

from libc.stdint cimport uint8_t
from libc.stdlib cimport getenv
from libc.string cimport memcpy, strcmp

from tfbuf_ext.core.base.pthread cimport pthread_once, pthread_once_t
from tfbuf_ext.core.base.status cimport CORRUPT, fail

cdef extern from "core/files/crc32c_platform.h" nogil:
    bint has_crc_instruction() noexcept
    uint64_t crc_instruction(uint64_t state, uint64_t word) noexcept

cdef enum:
    LANE_LOG2 = 14
    LANE = 1 << LANE_LOG2

cdef pthread_once_t once
cdef bint in_hardware
cdef uint32_t byte_effects[8][256]  # of a byte that 0 to 7 more follow
cdef uint32_t byte_shifts[64]  # x to the power of 8 * 2**index


cdef inline uint32_t times_x(uint32_t value) noexcept nogil:
    return value >> 1 ^ (value & 1) * <uint32_t>0x82F63B78U


cdef uint32_t multiply(uint32_t first, uint32_t second) noexcept nogil:
    cdef uint32_t product = 0
    while first != 0:
        product ^= (first >> 31) * second
        first <<= 1
        second = times_x(second)
    return product


cdef void prepare() noexcept nogil:
    global in_hardware
    cdef const char* target = getenv("TFBUF_CPU")
    cdef uint32_t value
    cdef int index, bit
    in_hardware = has_crc_instruction() and (target == NULL or strcmp(target, "baseline") != 0)
    for index in range(256):
        value = index
        for bit in range(64):
            value = times_x(value)
            byte_effects[bit // 8][index] = value
    byte_shifts[0] = 1 << (31 - 8)
    for index in range(1, 64):
        byte_shifts[index] = multiply(byte_shifts[index - 1], byte_shifts[index - 1])


cdef inline uint64_t word_at(const char* data) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, data, 8)
    return word


cdef uint32_t add_words_in_hardware(uint64_t state, const char* data, size_t nbytes) noexcept nogil:
    cdef uint64_t second, third
    cdef size_t offset
    # The instruction takes three cycles and can start on each, so three lanes run abreast.
    while nbytes >= 3 * LANE:
        second = third = 0
        for offset in range(0, <size_t>LANE, 8):
            state = crc_instruction(state, word_at(data + offset))
            second = crc_instruction(second, word_at(data + LANE + offset))
            third = crc_instruction(third, word_at(data + 2 * LANE + offset))
        state = multiply(state, byte_shifts[LANE_LOG2]) ^ second
        state = multiply(state, byte_shifts[LANE_LOG2]) ^ third
        data += 3 * LANE
        nbytes -= 3 * LANE
    for offset in range(0, nbytes, 8):
        state = crc_instruction(state, word_at(data + offset))
    return state


cdef uint32_t add_words_by_table(uint32_t state, const char* data, size_t nbytes) noexcept nogil:
    cdef uint64_t word
    cdef size_t offset
    cdef int byte
    for offset in range(0, nbytes, 8):
        word = word_at(data + offset) ^ state
        state = 0
        for byte in range(8):
            state ^= byte_effects[7 - byte][word >> 8 * byte & 0xFF]
    return state


cdef uint32_t extend_crc(uint32_t crc, const void* data, size_t nbytes) noexcept nogil:
    cdef size_t in_words = nbytes - nbytes % 8
    cdef uint32_t state = ~crc
    cdef size_t offset
    pthread_once(&once, prepare)
    if in_hardware:
        state = add_words_in_hardware(state, <const char*>data, in_words)
    else:
        state = add_words_by_table(state, <const char*>data, in_words)
    for offset in range(in_words, nbytes):
        state = state >> 8 ^ byte_effects[0][(state ^ (<const uint8_t*>data)[offset]) & 0xFF]
    return ~state


cdef uint32_t shift_crc(uint32_t crc, uint64_t nbytes) noexcept nogil:
    cdef int bit = 0
    pthread_once(&once, prepare)
    while nbytes != 0:
        if nbytes & 1:
            crc = multiply(crc, byte_shifts[bit])
        nbytes >>= 1
        bit += 1
    return crc


cdef int check_crc(
    uint32_t crc, uint32_t stored, const char* what, TF_Status* status
) noexcept nogil:
    if masked_crc(crc) == stored:
        return 0
    return fail(status, CORRUPT, "the file is corrupt: the checksum of %s is wrong", what)
