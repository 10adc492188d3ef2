"""Writing a string tensor as a checkpoint holds it, in little memory beyond the tensor's own."""

cimport cython
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy

from tfbuf_ext.bindings.base.status cimport raise_status
from tfbuf_ext.bindings.tensor.tensor cimport Tensor
from tfbuf_ext.bindings.tensor.tracing cimport check_readable
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.base.types cimport TF_STRING
from tfbuf_ext.core.checkpoint.checkpoint_strings cimport add_length_to_crc
from tfbuf_ext.core.files.crc32c cimport CRC_BYTES, extend_crc, masked_crc
from tfbuf_ext.core.proto.wire cimport LONGEST_VARINT, store_varint, varint_size
from tfbuf_ext.core.tensor.handle cimport check_on_host
from tfbuf_ext.core.tensor.string_elements cimport string_at
from tfbuf_ext.core.tensor.tstring cimport TF_StringGetDataPointer, TF_StringGetSize

from tfbuf_ext.bindings.base.errors import BadType, BadValue

cdef enum:
    PIECE_BYTES = 1 << 16


@cython.final
@cython.internal
cdef class Pieces:
    """Gathers small writes. Other threads run during each large one."""

    cdef object write
    cdef size_t used
    cdef char data[PIECE_BYTES]

    cdef int flush(self) except -1:
        self.write(self.data[:self.used])
        self.used = 0
        return 0

    cdef char* room_for(self, size_t nbytes) except NULL:
        if self.used + nbytes > PIECE_BYTES:
            self.flush()
        return &self.data[self.used]


cdef int refuse_change() except -1:
    raise BadValue("a string tensor changed while it was being saved")


cdef size_t write_text(Pieces out, Tensor tensor, int64_t index, uint32_t* crc) except? 0:
    """Returns its length."""
    cdef size_t length = TF_StringGetSize(string_at(tensor.handle, index))
    cdef size_t done = 0
    cdef size_t more
    cdef char* room
    while done < length:
        more = min(length - done, <size_t>PIECE_BYTES)
        room = out.room_for(more)
        if TF_StringGetSize(string_at(tensor.handle, index)) != length:
            refuse_change()
        memcpy(room, TF_StringGetDataPointer(string_at(tensor.handle, index)) + done, more)
        crc[0] = extend_crc(crc[0], room, more)
        out.used += more
        done += more
    return length


def write_strings(Tensor tensor not None, write):
    """Passes the bytes to `write`, a piece at a time. Returns the entry's checksum."""
    cdef TF_Status status
    init_status(&status)
    check_readable(tensor)
    if tensor.handle.dtype != TF_STRING:
        raise BadType(f"expected strings, not {tensor.dtype}")
    if check_on_host(tensor.handle, &status) < 0:
        raise_status(&status)

    cdef Pieces out = Pieces()
    cdef uint32_t promised = 0
    cdef size_t length
    cdef int64_t index
    out.write = write
    for index in range(tensor.handle.count):
        length = TF_StringGetSize(string_at(tensor.handle, index))
        promised = add_length_to_crc(promised, length, False)
        store_varint(out.room_for(LONGEST_VARINT), length)
        out.used += varint_size(length)
    cdef uint32_t stored = masked_crc(promised)
    memcpy(out.room_for(CRC_BYTES), &stored, CRC_BYTES)
    out.used += CRC_BYTES

    cdef uint32_t crc = extend_crc(promised, &stored, CRC_BYTES)
    cdef uint32_t found = 0
    for index in range(tensor.handle.count):
        found = add_length_to_crc(found, write_text(out, tensor, index, &crc), False)
    if found != promised:
        refuse_change()
    out.flush()
    return crc
