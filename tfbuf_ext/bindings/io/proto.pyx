"""The core's TensorProto code, between tensors and Python's bytes with one copy each way."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.memoryview cimport PyMemoryView_GET_BUFFER
from libc.stdint cimport int64_t

from tfbuf_ext.bindings.base.status cimport checked, raise_status
from tfbuf_ext.bindings.exchange.memory cimport contiguous_view
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, wrap
from tfbuf_ext.bindings.tensor.tracing cimport check_readable
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.base.vector cimport Vector
from tfbuf_ext.core.proto.tensor_proto_reader cimport MAX_PROTO_TENSOR_BYTES, read_tensor_proto
from tfbuf_ext.core.proto.tensor_proto_writer cimport tensor_proto_size, write_tensor_proto
from tfbuf_ext.core.proto.wire cimport Writer, cursor_over
from tfbuf_ext.core.tensor.dtype cimport is_plain_dtype
from tfbuf_ext.core.tensor.handle cimport Handle

cdef enum:
    # Below this, taking the GIL back from another thread could cost more than the work.
    RELEASE_GIL_BYTES = 1 << 20

MAX_TENSOR_BYTES = MAX_PROTO_TENSOR_BYTES


def encode(Tensor tensor not None):
    check_readable(tensor)
    cdef const Handle* handle = tensor.handle
    cdef TF_Status status
    init_status(&status)
    cdef int64_t size = tensor_proto_size(handle, &status)
    if size < 0:
        raise_status(&status)
    message = PyBytes_FromStringAndSize(NULL, size)
    cdef Writer writer = Writer(Vector(PyBytes_AS_STRING(message), 0, size), &status, False)
    # Another thread could lengthen a string once it has been measured.
    if size < RELEASE_GIL_BYTES or not is_plain_dtype(handle.dtype):
        write_tensor_proto(&writer, handle)
    else:
        with nogil:
            write_tensor_proto(&writer, handle)
    if writer.failed:
        raise_status(&status)
    return message


def decode(data, int64_t max_bytes):
    view = contiguous_view(data)
    cdef Py_buffer* memory = PyMemoryView_GET_BUFFER(view)
    cdef TF_Status status
    cdef Handle* tensor
    init_status(&status)
    if memory.len < RELEASE_GIL_BYTES:
        tensor = read_tensor_proto(cursor_over(memory.buf, memory.len), max_bytes, &status)
    else:
        with nogil:
            tensor = read_tensor_proto(cursor_over(memory.buf, memory.len), max_bytes, &status)
    return wrap(checked(tensor, &status))
