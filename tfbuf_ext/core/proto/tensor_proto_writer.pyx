"""Writing a TensorProto."""

from libc.stdint cimport int64_t

from tfbuf_ext.core.base.status cimport BAD_VALUE, TF_Status, clear_status, fail, shape_text
from tfbuf_ext.core.base.types cimport TF_STRING, TF_Buffer, TF_TString
from tfbuf_ext.core.base.vector cimport reserve
from tfbuf_ext.core.proto.shape_proto cimport shape_proto_size, write_shape_proto
from tfbuf_ext.core.proto.tensor_proto cimport CONTENT, DTYPE, SHAPE, STRING_VALUES
from tfbuf_ext.core.proto.wire cimport (
    MAX_MESSAGE_BYTES, Writer, field_size, move_to_buffer, new_writer, varint_size, write_bytes,
    write_number, write_space
)
from tfbuf_ext.core.tensor.copy cimport copy_packed
from tfbuf_ext.core.tensor.dtype cimport dtype_name
from tfbuf_ext.core.tensor.handle cimport Handle, byte_size, check_on_host
from tfbuf_ext.core.tensor.string_elements cimport string_at
from tfbuf_ext.core.tensor.tensor cimport TF_Tensor, check_tensor
from tfbuf_ext.core.tensor.tstring cimport TF_StringGetDataPointer, TF_StringGetSize


cdef int64_t tensor_proto_size(const Handle* tensor, TF_Status* status) noexcept nogil:
    cdef int64_t index
    if check_on_host(tensor, status) < 0:
        return -1
    cdef size_t size = 1 + varint_size(tensor.dtype) + shape_proto_size(tensor.shape, tensor.ndim)
    if tensor.dtype == TF_STRING and tensor.count <= MAX_MESSAGE_BYTES // 2:
        for index in range(tensor.count):
            size += field_size(TF_StringGetSize(string_at(tensor, index)))
            if size > MAX_MESSAGE_BYTES:
                break
    elif tensor.count > 0:
        size += field_size(byte_size(tensor))
    if size > MAX_MESSAGE_BYTES:
        return fail(
            status, BAD_VALUE, "TensorProto: %s of shape %s would pass protobuf's limit of 2 GB",
            dtype_name(tensor.dtype), shape_text(tensor.shape, tensor.ndim).text
        )
    return size


cdef void write_tensor_proto(Writer* writer, const Handle* tensor) noexcept nogil:
    cdef const TF_TString* string
    cdef int64_t index
    cdef char* space
    if writer.failed:
        return
    cdef int64_t size = tensor_proto_size(tensor, writer.status)
    writer.failed = size < 0 or reserve(&writer.bytes, size, writer.status) < 0
    write_number(writer, DTYPE, tensor.dtype)
    write_shape_proto(writer, SHAPE, tensor.shape, tensor.ndim)
    if writer.failed or tensor.count == 0:
        return
    if tensor.dtype == TF_STRING:
        # Listed, since TensorFlow's Python reader does not know packed strings.
        for index in range(tensor.count):
            string = string_at(tensor, index)
            write_bytes(
                writer, STRING_VALUES, TF_StringGetDataPointer(string), TF_StringGetSize(string)
            )
        return
    write_number(writer, CONTENT, byte_size(tensor))
    space = write_space(writer, byte_size(tensor))
    if space != NULL:
        copy_packed(space, tensor, writer.status)


cdef public void TFBUF_TensorToProto(
    const TF_Tensor* source, TF_Buffer* target, TF_Status* status
) noexcept nogil:
    cdef Writer writer = new_writer(status)
    clear_status(status)
    if check_tensor(source, status) == 0:
        write_tensor_proto(&writer, source.view)
        move_to_buffer(&writer, target)
