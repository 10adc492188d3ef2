from libc.stdint cimport int64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.proto.wire cimport Cursor
from tfbuf_ext.core.tensor.handle cimport Handle

cdef extern from "tfbuf/c_api.h":
    const int64_t MAX_PROTO_TENSOR_BYTES "TFBUF_MAX_PROTO_TENSOR_BYTES"

cdef extern nogil:
    # One reference to new memory, or NULL. Refuses a tensor of more than `max_bytes`.
    Handle* read_tensor_proto "tfbuf_read_tensor_proto"(
        Cursor message, int64_t max_bytes, TF_Status* status
    ) noexcept
