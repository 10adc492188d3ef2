"""Reading a TensorProto."""

from libc.stdint cimport INT64_MAX, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from tfbuf_ext.core.base.status cimport (
    BAD_VALUE, TF_Status, clear_status, fail, prefix_failure, shape_text
)
from tfbuf_ext.core.base.types cimport (
    TF_BFLOAT16, TF_BOOL, TF_COMPLEX128, TF_COMPLEX64, TF_DOUBLE, TF_FLOAT, TF_HALF, TF_INT64,
    TF_STRING, TF_UINT32, TF_UINT64, TF_Buffer, TF_TString
)
from tfbuf_ext.core.proto.shape_proto cimport PartialShape, read_shape_proto
from tfbuf_ext.core.proto.tensor_proto cimport (
    BOOL_VALUES, COMPLEX128_VALUES, COMPLEX64_VALUES, CONTENT, DOUBLE_VALUES, DTYPE, FLOAT8_VALUES,
    FLOAT_VALUES, HALF_VALUES, INT64_VALUES, INT_VALUES, SHAPE, STRING_VALUES, UINT32_VALUES,
    UINT64_VALUES
)
from tfbuf_ext.core.proto.wire cimport (
    FIXED32, FIXED64, VARINT, Cursor, Field, cursor_over, fail_malformed, holds_items, next_field,
    read_varint, take
)
from tfbuf_ext.core.tensor.copy cimport CopyAxis, copy_axes
from tfbuf_ext.core.tensor.dtype cimport DTYPES, KIND_FLOAT, check_dtype, dtype_name
from tfbuf_ext.core.tensor.handle cimport Handle, allocate_handle, byte_size, itemsize, release
from tfbuf_ext.core.tensor.strides cimport checked_count
from tfbuf_ext.core.tensor.tensor cimport TF_Tensor, check_tensor
from tfbuf_ext.core.tensor.tstring cimport assign_string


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
