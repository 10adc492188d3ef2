"""TensorProto and TensorShapeProto."""

from libc.stdint cimport INT64_MAX, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from tfbuf_ext.core.copy cimport CopyAxis, copy_axes, copy_packed
from tfbuf_ext.core.dtype cimport DTYPES, KIND_FLOAT, check_dtype, dtype_name
from tfbuf_ext.core.handle cimport (
    allocate_handle, byte_size, check_on_host, itemsize, release
)
from tfbuf_ext.core.status cimport BAD_VALUE, clear_status, fail, prefix_failure, shape_text
from tfbuf_ext.core.strides cimport checked_count
from tfbuf_ext.core.tensor cimport TF_Tensor, check_tensor
from tfbuf_ext.core.tstring cimport TF_StringGetDataPointer, TF_StringGetSize, assign_string
from tfbuf_ext.core.types cimport (
    TF_BFLOAT16, TF_BOOL, TF_COMPLEX64, TF_COMPLEX128, TF_DOUBLE, TF_FLOAT, TF_HALF, TF_INT64,
    TF_STRING, TF_UINT32, TF_UINT64, TF_Buffer, TF_TString
)
from tfbuf_ext.core.vector cimport reserve
from tfbuf_ext.core.wire cimport (
    DELIMITED, FIXED32, FIXED64, MAX_MESSAGE_BYTES, VARINT, Field, begin_message, cursor_over,
    end_message, fail_malformed, holds_items, move_to_buffer, new_writer, next_field, read_varint,
    take, varint_size, write_bytes, write_number, write_space
)

cdef enum:
    SHAPE_DIM = DELIMITED + 8 * 2
    SHAPE_UNKNOWN_RANK = VARINT + 8 * 3
    DIM_SIZE = VARINT + 8 * 1

cdef enum:
    DTYPE = VARINT + 8 * 1
    SHAPE = DELIMITED + 8 * 2
    CONTENT = DELIMITED + 8 * 4
    FLOAT_VALUES = FIXED32 + 8 * 5
    DOUBLE_VALUES = FIXED64 + 8 * 6
    INT_VALUES = VARINT + 8 * 7
    STRING_VALUES = DELIMITED + 8 * 8
    COMPLEX64_VALUES = FIXED32 + 8 * 9
    INT64_VALUES = VARINT + 8 * 10
    BOOL_VALUES = VARINT + 8 * 11
    COMPLEX128_VALUES = FIXED64 + 8 * 12
    HALF_VALUES = VARINT + 8 * 13
    UINT32_VALUES = VARINT + 8 * 16
    UINT64_VALUES = VARINT + 8 * 17
    FLOAT8_VALUES = DELIMITED + 8 * 18


cdef int read_shape_proto(Cursor message, PartialShape* shape, TF_Status* status) noexcept nogil:
    cdef Field field, inner
    while next_field(&message, &field, status):
        if field.tag == SHAPE_UNKNOWN_RANK and field.number != 0:
            shape.ndim = -1
        elif field.tag == SHAPE_DIM and shape.ndim >= 0:
            if shape.ndim == MAX_RANK:
                return fail(status, BAD_VALUE, "a shape passes the limit of rank %d", <int>MAX_RANK)
            shape.dims[shape.ndim] = 0
            while next_field(&field.content, &inner, status):
                if inner.tag == DIM_SIZE:
                    shape.dims[shape.ndim] = <int64_t>inner.number
            if field.content.failed:
                return -1
            shape.ndim += 1
    return -1 if message.failed else 0


cdef void write_shape_proto(Writer* writer, int tag, const int64_t* dims, int ndim) noexcept nogil:
    cdef size_t start = begin_message(writer, tag)
    cdef int axis
    if ndim < 0:
        write_number(writer, SHAPE_UNKNOWN_RANK, True)
    for axis in range(ndim):
        write_number(writer, SHAPE_DIM, dim_proto_size(dims[axis]))
        if dims[axis] != 0:
            write_number(writer, DIM_SIZE, dims[axis])
    end_message(writer, start)


cdef inline size_t dim_proto_size(int64_t size) noexcept nogil:
    return 0 if size == 0 else 1 + varint_size(size)


cdef uint32_t values_tag(int dtype) noexcept nogil:
    """The field that lists elements of this dtype."""
    if dtype == TF_FLOAT:
        return FLOAT_VALUES
    if dtype == TF_DOUBLE:
        return DOUBLE_VALUES
    if dtype == TF_COMPLEX64:
        return COMPLEX64_VALUES
    if dtype == TF_COMPLEX128:
        return COMPLEX128_VALUES
    if dtype == TF_HALF or dtype == TF_BFLOAT16:
        return HALF_VALUES
    if dtype == TF_INT64:
        return INT64_VALUES
    if dtype == TF_UINT32:
        return UINT32_VALUES
    if dtype == TF_UINT64:
        return UINT64_VALUES
    if dtype == TF_BOOL:
        return BOOL_VALUES
    return FLOAT8_VALUES if DTYPES[dtype].kind == KIND_FLOAT else INT_VALUES


cdef size_t store_varints(Cursor* items, Handle* tensor, size_t filled) noexcept nogil:
    cdef size_t width = itemsize(tensor)
    cdef size_t total = byte_size(tensor)
    cdef int bits = DTYPES[tensor.dtype].dlpack_bits
    cdef uint64_t value
    while items.left > 0 and filled < total:
        value = read_varint(items)
        if tensor.dtype == TF_BOOL:
            value = value != 0
        elif 0 < bits < 8:
            value &= (1 << bits) - 1
        memcpy(tensor.data + filled, &value, width)
        filled += width
    return filled


cdef int read_listed_numbers(Cursor message, Handle* tensor, TF_Status* status) noexcept nogil:
    cdef uint32_t tag = values_tag(tensor.dtype)
    cdef size_t total = byte_size(tensor)
    cdef size_t width = itemsize(tensor)
    cdef size_t part = 4 if tag % 8 == FIXED32 else 8 if tag % 8 == FIXED64 else 1
    cdef size_t filled = 0
    cdef size_t more
    cdef Field field
    while next_field(&message, &field, status):
        if not holds_items(&field, tag):
            continue
        if tag % 8 == VARINT:
            filled = store_varints(&field.content, tensor, filled)
        else:
            if tag == FLOAT8_VALUES:
                filled = 0  # not a repeated field, so the last one counts
            more = min(field.content.left, total - filled)
            memcpy(tensor.data + filled, field.content.next, more)
            filled += more
        if field.content.failed or field.content.left % part != 0:
            return fail_malformed(status, "a list ends within a value")
    filled -= filled % width  # half of a complex number
    if filled == 0:
        memset(tensor.data, 0, total)
        return 0
    cdef char* last = tensor.data + filled - width
    while filled < total:
        more = min(<size_t>(tensor.data + filled - last), total - filled)
        memcpy(tensor.data + filled, last, more)
        filled += more
    return 0


cdef int fail_too_large(
    int dtype, const int64_t* shape, int ndim, int64_t max_bytes, TF_Status* status
) noexcept nogil:
    return fail(
        status, BAD_VALUE, "%s of shape %s is larger than the limit (max_bytes) of %lld bytes",
        dtype_name(dtype), shape_text(shape, ndim).text, <long long>max_bytes
    )


cdef int read_listed_strings(
    Cursor message, Handle* tensor, int64_t max_bytes, TF_Status* status
) noexcept nogil:
    cdef TF_TString* strings = <TF_TString*>tensor.data
    cdef int64_t room = max_bytes - byte_size(tensor)
    cdef Cursor last = cursor_over(NULL, 0)
    cdef int64_t filled = 0
    cdef int64_t index
    cdef Field field
    while filled < tensor.count and next_field(&message, &field, status):
        if field.tag == STRING_VALUES:
            last = field.content
            room -= last.left
            if room < 0:
                break
            if assign_string(&strings[filled], last.next, last.left, status) < 0:
                return -1
            filled += 1
    if last.left == 0:
        return 0
    if room < 0 or tensor.count - filled > room // <int64_t>last.left:
        return fail_too_large(TF_STRING, tensor.shape, tensor.ndim, max_bytes, status)
    for index in range(filled, tensor.count):
        if assign_string(&strings[index], last.next, last.left, status) < 0:
            return -1
    return 0


cdef int read_packed_strings(
    Cursor content, Handle* tensor, int64_t max_bytes, TF_Status* status
) noexcept nogil:
    """All the lengths come first, and then all the bytes."""
    cdef Cursor lengths = content
    cdef Cursor text
    cdef int64_t index
    for _ in range(tensor.count):
        read_varint(&content)
    if <int64_t>content.left > max_bytes - byte_size(tensor):
        return fail_too_large(TF_STRING, tensor.shape, tensor.ndim, max_bytes, status)
    for index in range(tensor.count):
        text = take(&content, read_varint(&lengths))
        if assign_string(<TF_TString*>tensor.data + index, text.next, text.left, status) < 0:
            return -1
    if content.failed or content.left > 0:
        return fail_malformed(status, "the strings' lengths do not add up to the content's")
    return 0


cdef int check_claim(
    int dtype, const PartialShape* shape, size_t content_size, int64_t max_bytes, TF_Status* status
) noexcept nogil:
    if check_dtype(dtype, status) < 0:
        return -1
    if shape.ndim < 0:
        return fail(status, BAD_VALUE, "the rank is unknown")
    cdef int64_t width = DTYPES[dtype].size
    cdef int64_t count = checked_count(shape.dims, shape.ndim, width, status)
    if count < 0:
        return -1
    if count * width > max_bytes:
        return fail_too_large(dtype, shape.dims, shape.ndim, max_bytes, status)
    if content_size == 0 or count == 0:
        return 0
    if <int64_t>content_size < count if dtype == TF_STRING else (
        <int64_t>content_size != count * width
    ):
        return fail(
            status, BAD_VALUE, "%zu bytes of content do not make %s of shape %s", content_size,
            dtype_name(dtype), shape_text(shape.dims, shape.ndim).text
        )
    return 0


cdef Handle* read_tensor(Cursor message, int64_t max_bytes, TF_Status* status) noexcept nogil:
    cdef Cursor rest = message
    cdef Cursor content = cursor_over(NULL, 0)
    cdef PartialShape shape
    cdef Field field
    cdef int dtype = 0
    shape.ndim = 0
    while next_field(&rest, &field, status):
        if field.tag == DTYPE:
            dtype = <int>field.number
        elif field.tag == CONTENT:
            content = field.content
        elif field.tag == SHAPE and read_shape_proto(field.content, &shape, status) < 0:
            return NULL
    if rest.failed or check_claim(dtype, &shape, content.left, max_bytes, status) < 0:
        return NULL
    cdef Handle* tensor = allocate_handle(dtype, shape.dims, shape.ndim, status)
    cdef int outcome = 0
    if tensor == NULL or tensor.count == 0:
        return tensor
    cdef CopyAxis elements = CopyAxis(tensor.count, itemsize(tensor), itemsize(tensor))
    if dtype == TF_STRING and content.left > 0:
        outcome = read_packed_strings(content, tensor, max_bytes, status)
    elif dtype == TF_STRING:
        outcome = read_listed_strings(message, tensor, max_bytes, status)
    elif content.left > 0:
        outcome = copy_axes(tensor.data, content.next, &elements, 1, dtype, status)
    else:
        outcome = read_listed_numbers(message, tensor, status)
    if outcome < 0:
        release(tensor)
        return NULL
    return tensor


cdef Handle* read_tensor_proto(Cursor message, int64_t max_bytes, TF_Status* status) noexcept nogil:
    cdef Handle* tensor = read_tensor(message, max_bytes, status)
    if tensor == NULL:
        prefix_failure(status, "TensorProto")
    return tensor


cdef const TF_TString* string_at(const Handle* tensor, int64_t position) noexcept nogil:
    cdef int64_t offset = 0
    cdef int axis
    if tensor.compact:
        return <TF_TString*>tensor.data + position
    for axis in range(tensor.ndim - 1, -1, -1):
        offset += position % tensor.shape[axis] * tensor.strides[axis]
        position //= tensor.shape[axis]
    return <TF_TString*>tensor.data + offset


cdef inline size_t field_size(size_t nbytes) noexcept nogil:
    return 1 + varint_size(nbytes) + nbytes


cdef int64_t tensor_proto_size(const Handle* tensor, TF_Status* status) noexcept nogil:
    cdef size_t size = 0
    cdef int64_t index
    if check_on_host(tensor, status) < 0:
        return -1
    for index in range(tensor.ndim):
        size += field_size(dim_proto_size(tensor.shape[index]))
    size = 1 + varint_size(tensor.dtype) + field_size(size)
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


cdef public void TFBUF_TensorFromProto(
    const TF_Buffer* source, TF_Tensor* target, size_t max_bytes, TF_Status* status
) noexcept nogil:
    clear_status(status)
    if source == NULL or (source.data == NULL and source.length > 0):
        fail(status, BAD_VALUE, "the buffer or its data is NULL")
        return
    if check_tensor(target, status) < 0:
        return
    cdef Handle* view = read_tensor_proto(
        cursor_over(source.data, source.length), min(max_bytes, <size_t>INT64_MAX), status
    )
    if view != NULL:
        view, target.view = target.view, view
        release(view)


cdef public void TF_TensorFromProto(
    const TF_Buffer* source, TF_Tensor* target, TF_Status* status
) noexcept nogil:
    TFBUF_TensorFromProto(source, target, MAX_PROTO_TENSOR_BYTES, status)


cdef public void TFBUF_TensorToProto(
    const TF_Tensor* source, TF_Buffer* target, TF_Status* status
) noexcept nogil:
    cdef Writer writer = new_writer(status)
    clear_status(status)
    if check_tensor(source, status) == 0:
        write_tensor_proto(&writer, source.view)
        move_to_buffer(&writer, target)
