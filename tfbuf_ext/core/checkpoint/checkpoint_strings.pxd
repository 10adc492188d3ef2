# A data file holds strings as their lengths in varints, a checksum of the lengths, and the texts.
# The entry's checksum covers what that one does, then that one's own bytes, and then the texts.

from libc.stdint cimport UINT32_MAX, uint32_t, uint64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.base.types cimport TF_TString
from tfbuf_ext.core.checkpoint.checkpoint cimport Entry
from tfbuf_ext.core.files.crc32c cimport extend_crc

cdef extern from * nogil:
    uint64_t swapped "__builtin_bswap64"(uint64_t value) noexcept

cdef extern nogil:
    int read_strings "tfbuf_read_checkpoint_strings"(
        int file, const Entry* stored, bint big_endian, TF_TString* target, TF_Status* status
    ) noexcept


cdef inline uint32_t add_length_to_crc(
    uint32_t crc, uint64_t length, bint big_endian
) noexcept nogil:
    """Checksums take a length as an integer of four bytes, or of eight if it needs them."""
    cdef size_t width = 4 if length <= UINT32_MAX else 8
    if big_endian:
        length = swapped(length) >> 64 - 8 * width
    return extend_crc(crc, &length, width)
