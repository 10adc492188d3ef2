"""Outputs, small integer inputs and errors, for kernels."""

from libc.stdio cimport snprintf
from libc.string cimport strlen

from tfbuf_ext.core.base.status cimport (
    BAD_TYPE, BAD_VALUE, TF_Message, fail, prefix_failure, shape_text
)
from tfbuf_ext.core.base.types cimport TF_INT64, TF_INTERNAL
from tfbuf_ext.core.ops.op cimport ArgDef, arg_dtype, arg_length
from tfbuf_ext.core.tensor.dtype cimport dtype_name
from tfbuf_ext.core.tensor.handle cimport allocate_handle, is_sole_holder, retain

cdef enum:
    LONG_MESSAGE_BYTES = 600


cdef int add_name_to_error(TF_Status* status, const char* kind, const char* name) noexcept nogil:
    cdef char prefix[128]
    if status != NULL and strlen(TF_Message(status)) > LONG_MESSAGE_BYTES:
        return -1
    snprintf(prefix, sizeof(prefix), "%s '%.100s'", kind, name)
    return prefix_failure(status, prefix)


cdef int add_node_name_to_error(TF_Status* status, const char* name) noexcept nogil:
    return add_name_to_error(status, "node", name)


cdef int add_function_name_to_error(TF_Status* status, const char* name) noexcept nogil:
    return add_name_to_error(status, "function", name)


cdef int fail_missing_output(TF_Status* status, int index) noexcept nogil:
    return fail(
        status, TF_INTERNAL,
        "the kernel did not set output %d: it must set each output, with the dtype that the op "
        "declares, or report a failure", index
    )


cdef inline bint fits(
    const Handle* handle, int dtype, const int64_t* shape, int ndim
) noexcept nogil:
    cdef int axis
    if handle.dtype != dtype or handle.ndim != ndim or not handle.compact:
        return False
    for axis in range(ndim):
        if handle.shape[axis] != shape[axis]:
            return False
    return True


cdef Handle* allocate_output(
    Call* call, int index, int dtype, const int64_t* shape, int ndim
) noexcept nogil:
    if index == 0 and call.destination != NULL and fits(call.destination, dtype, shape, ndim):
        call.outputs[0] = retain(call.destination)
    else:
        call.outputs[index] = allocate_handle(dtype, shape, ndim, call.status)
    return call.outputs[index]


cdef bint is_reusable(const Call* call, int input) noexcept nogil:
    cdef const Handle* handle = call.inputs[input]
    # A part of a larger block is passed over, or the result would keep all of it alive.
    return (
        call.may_reuse_inputs
        and is_sole_holder(handle)
        and handle.compact
        and not handle.readonly
        and handle.length == handle.storage.owner.nbytes
    )


cdef Handle* reuse_or_allocate_output(
    Call* call, int index, int dtype, const int64_t* shape, int ndim
) noexcept nogil:
    cdef int input
    if call.may_reuse_inputs and call.destination == NULL:
        for input in range(call.input_count):
            if is_reusable(call, input) and fits(call.inputs[input], dtype, shape, ndim):
                call.outputs[index] = retain(call.inputs[input])
                return call.outputs[index]
    return allocate_output(call, index, dtype, shape, ndim)


cdef const ArgDef* locate(const Call* call, const ArgDef* arg, int* index) noexcept nogil:
    """Turns a flat index into an argument, from `arg` on, and an index within it."""
    while index[0] >= arg_length(arg, call.attrs):
        index[0] -= arg_length(arg, call.attrs)
        arg += 1
    return arg


cdef int output_dtype(const Call* call, int index) noexcept nogil:
    cdef const ArgDef* arg = locate(call, call.op.outputs, &index)
    return arg_dtype(arg, call.attrs, index)


cdef const char* input_name(const Call* call, int input) noexcept nogil:
    return locate(call, call.op.inputs, &input).name


cdef int fail_shape(const Call* call, int input, const char* expected) noexcept nogil:
    cdef const Handle* handle = call.inputs[input]
    return fail(
        call.status, BAD_VALUE, "%s must be %s, but has shape %s", input_name(call, input),
        expected, shape_text(handle.shape, handle.ndim).text
    )


cdef int read_int(const Call* call, int input, int64_t* value) noexcept nogil:
    if call.inputs[input].count != 1 or call.inputs[input].ndim > 1:
        return fail_shape(call, input, "a scalar")
    return -1 if read_ints(call, input, value, 1) < 0 else 0


cdef int read_ints(const Call* call, int input, int64_t* values, int capacity) noexcept nogil:
    cdef const Handle* handle = call.inputs[input]
    if handle.dtype != TF_INT32 and handle.dtype != TF_INT64:
        return fail(
            call.status, BAD_TYPE, "%s must be int32 or int64, not %s", input_name(call, input),
            dtype_name(handle.dtype)
        )
    if handle.ndim > 1:
        return fail_shape(call, input, "a scalar or a vector")
    if handle.count > capacity:
        return fail(
            call.status, BAD_VALUE, "%s has %lld elements, but the most it may have is %d",
            input_name(call, input), <long long>handle.count, capacity
        )
    cdef int64_t stride = handle.strides[0] if handle.ndim == 1 else 0
    cdef int64_t index
    for index in range(handle.count):
        values[index] = int_at(handle, index * stride)
    return handle.count
