"""Reading and checking the axes, shapes and indices that array ops take as inputs."""

from libc.stdint cimport int8_t, int16_t, int32_t, uint8_t
from libc.stdlib cimport llabs, malloc

from tfbuf_ext.core.base.builtins cimport mul_overflows
from tfbuf_ext.core.base.status cimport BAD_VALUE, NO_MEMORY, fail, shape_text
from tfbuf_ext.core.base.types cimport MAX_RANK, TF_INT16, TF_INT32, TF_INT8, TF_UINT8
from tfbuf_ext.core.ops.call cimport input_name, read_ints
from tfbuf_ext.core.ops.op cimport Inference
from tfbuf_ext.core.ops.shape_function cimport give_shape, has_elements
from tfbuf_ext.core.tensor.copy cimport copy_packed

cdef enum:
    REPEATED_ELEMENT_BITS = 40  # a view that repeats its elements has fewer than 2**this

ctypedef fused Narrow:
    uint8_t
    int8_t
    int16_t
    int32_t


cdef int check_input_rank(const Call* call, int input, int least, int most) noexcept nogil:
    cdef const Handle* handle = call.inputs[input]
    if least <= handle.ndim <= most:
        return 0
    return fail(
        call.status, BAD_VALUE, "%s must have rank %d%s, but has shape %s", input_name(call, input),
        most, <const char*>" or less" if least < most else <const char*>"",
        shape_text(handle.shape, handle.ndim).text
    )


cdef int read_per_axis(const Call* call, int input, int64_t* values) noexcept nogil:
    cdef const Handle* source = call.inputs[0]
    cdef const Handle* vector = call.inputs[input]
    if vector.ndim != 1 or vector.count != source.ndim:
        return fail(
            call.status, BAD_VALUE,
            "%s must be a vector with one element for each axis of shape %s, but has shape %s",
            input_name(call, input), shape_text(source.shape, source.ndim).text,
            shape_text(vector.shape, vector.ndim).text
        )
    return read_ints(call, input, values, MAX_RANK)


cdef int wrap_axis(const Call* call, const Handle* source, int64_t axis, int limit) noexcept nogil:
    if -limit <= axis < limit:
        return axis + limit if axis < 0 else axis
    return fail(
        call.status, BAD_VALUE, "axis %lld is out of range for shape %s", <long long>axis,
        shape_text(source.shape, source.ndim).text
    )


cdef int existing_axis(const Call* call, const Handle* source, int64_t axis) noexcept nogil:
    return wrap_axis(call, source, axis, source.ndim)


cdef int new_axis(const Call* call, const Handle* source, int64_t axis) noexcept nogil:
    if check_result_rank(call, source.ndim + 1) < 0:
        return -1
    return wrap_axis(call, source, axis, source.ndim + 1)


cdef int check_bounded_work(const Call* call, int input) noexcept nogil:
    cdef const Handle* source = call.inputs[input]
    cdef int64_t span = 1
    cdef int axis
    if source.count >> REPEATED_ELEMENT_BITS == 0:
        return 0
    for axis in range(source.ndim):
        span += (source.shape[axis] - 1) * llabs(source.strides[axis])
    if span >= source.count:
        return 0
    return fail(
        call.status, NO_MEMORY,
        "%s is a broadcast view of shape %s, and 2**%d elements or more are too many to read: "
        "compute before broadcasting",
        input_name(call, input), shape_text(source.shape, source.ndim).text,
        <int>REPEATED_ELEMENT_BITS
    )


cdef int check_result_rank(const Call* call, int ndim) noexcept nogil:
    if ndim <= MAX_RANK:
        return 0
    return fail(
        call.status, BAD_VALUE, "the result would have rank %d, and the limit is %d", ndim,
        <int>MAX_RANK
    )


cdef int give_listed_shape(Inference* inference, int input) noexcept nogil:
    cdef const Handle* listed = inference.call.inputs[input]
    cdef int64_t dims[MAX_RANK]
    if not has_elements(listed):
        return give_shape(inference, 0, NULL, min(listed.count, MAX_RANK + 1))
    cdef int rank = read_ints(inference.call, input, dims, MAX_RANK)
    return -1 if rank < 0 else give_shape(inference, 0, dims, rank)


cdef inline void widen_in_place(int64_t* values, Narrow* narrow, int64_t count) noexcept nogil:
    cdef int64_t index
    for index in range(count - 1, -1, -1):
        values[index] = narrow[index]


cdef void widen_indices(const Handle* source, int64_t* values) noexcept nogil:
    copy_packed(<char*>values, source, NULL)
    if source.dtype == TF_INT32:
        widen_in_place(values, <int32_t*>values, source.count)
    elif source.dtype == TF_INT16:
        widen_in_place(values, <int16_t*>values, source.count)
    elif source.dtype == TF_INT8:
        widen_in_place(values, <int8_t*>values, source.count)
    elif source.dtype == TF_UINT8:
        widen_in_place(values, <uint8_t*>values, source.count)


cdef int64_t* copy_indices(const Call* call, const Handle* source) noexcept nogil:
    cdef int64_t* values = NULL
    cdef int64_t nbytes
    if not mul_overflows(max(source.count, 1), sizeof(int64_t), &nbytes):
        values = <int64_t*>malloc(nbytes)
    if values == NULL:
        fail(call.status, NO_MEMORY, "out of memory for %lld indices", <long long>source.count)
        return NULL
    widen_indices(source, values)
    return values
