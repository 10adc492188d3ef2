from libc.stdint cimport int64_t

from tfbuf_ext.core.handle cimport Handle
from tfbuf_ext.core.status cimport TF_Status
from tfbuf_ext.core.types cimport MAX_RANK
from tfbuf_ext.core.wire cimport Cursor, Writer

cdef extern from "tfbuf/c_api.h":
    const int64_t MAX_PROTO_TENSOR_BYTES "TFBUF_MAX_PROTO_TENSOR_BYTES"

# A TensorShapeProto. Start with `ndim` at 0.
cdef struct PartialShape:
    int ndim  # -1 if unknown
    int64_t dims[MAX_RANK]  # each -1 if unknown

cdef extern nogil:
    # Adds to `shape`, as protobuf merges a message that occurs twice.
    int read_shape_proto "tfbuf_read_shape_proto"(
        Cursor message, PartialShape* shape, TF_Status* status
    ) noexcept
    # Writes a whole field.
    void write_shape_proto "tfbuf_write_shape_proto"(
        Writer* writer, int tag, const int64_t* dims, int ndim
    ) noexcept

    # One reference to new memory, or NULL. Refuses a tensor of more than `max_bytes`.
    Handle* read_tensor_proto "tfbuf_read_tensor_proto"(
        Cursor message, int64_t max_bytes, TF_Status* status
    ) noexcept
    # Exactly what write_tensor_proto will write, or -1 past protobuf's limit.
    int64_t tensor_proto_size "tfbuf_tensor_proto_size"(
        const Handle* tensor, TF_Status* status
    ) noexcept
    # Writes the message's fields, from a tensor of any layout, with one copy of its elements.
    void write_tensor_proto "tfbuf_write_tensor_proto"(
        Writer* writer, const Handle* tensor
    ) noexcept
