from libc.stdint cimport int64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.proto.wire cimport Writer
from tfbuf_ext.core.tensor.handle cimport Handle

cdef extern nogil:
    # Exactly what write_tensor_proto will write, or -1 past protobuf's limit.
    int64_t tensor_proto_size "tfbuf_tensor_proto_size"(
        const Handle* tensor, TF_Status* status
    ) noexcept
    # Writes the message's fields, from a tensor of any layout, with one copy of its elements.
    void write_tensor_proto "tfbuf_write_tensor_proto"(
        Writer* writer, const Handle* tensor
    ) noexcept
