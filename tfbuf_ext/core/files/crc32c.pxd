from libc.stdint cimport uint32_t, uint64_t

from tfbuf_ext.core.base.status cimport TF_Status

cdef enum:
    CRC_BYTES = 4

cdef extern nogil:
    # The checksum of some bytes and then these, from that of the former. Start with 0.
    uint32_t extend_crc "tfbuf_extend_crc"(uint32_t crc, const void* data, size_t nbytes) noexcept
    # What a part adds, by exclusive or, to the checksum of a whole in which `nbytes` follow it.
    uint32_t shift_crc "tfbuf_shift_crc"(uint32_t crc, uint64_t nbytes) noexcept
    # Compares with a masked checksum from a file. The fuzzer replaces this, to get past it.
    int check_crc "tfbuf_check_crc"(
        uint32_t crc, uint32_t stored, const char* what, TF_Status* status
    ) noexcept


cdef inline uint32_t masked_crc(uint32_t crc) noexcept nogil:
    """As TensorFlow's files store it."""
    return (crc >> 15 | crc << 17) + <uint32_t>0xA282EAD8U
