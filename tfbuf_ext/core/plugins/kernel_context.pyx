"""What a plugin's `compute` function can call."""

from libc.stdint cimport int64_t
from libc.string cimport strcmp, strlen

from tfbuf_ext.core.base.counters cimport COPY_STRIDED, COPY_UNALIGNED
from tfbuf_ext.core.base.status cimport (
    BAD_TYPE, BAD_VALUE, CAUSE_INDEX, TF_Status, check_given, clear_status, fail, keep_first_failure
)
from tfbuf_ext.core.base.types cimport (
    TF_FAILED_PRECONDITION, TF_OUT_OF_RANGE, TF_AllocatorAttributes, TF_DataType, TF_StringView,
    cbool
)
from tfbuf_ext.core.ops.call cimport is_reusable
from tfbuf_ext.core.ops.op cimport Call, OpDef, arg_dtype, arg_length
from tfbuf_ext.core.plugins.callbacks cimport ArgPlace, KernelContext
from tfbuf_ext.core.tensor.copy cimport counted_clone
from tfbuf_ext.core.tensor.device cimport full_device_name
from tfbuf_ext.core.tensor.dtype cimport dtype_name, is_plain_dtype
from tfbuf_ext.core.tensor.handle cimport HOST, Handle, allocate_handle, itemsize, release, retain
from tfbuf_ext.core.tensor.strides cimport ALIGNMENT, checked_count, is_aligned
from tfbuf_ext.core.tensor.tensor cimport TF_Tensor, check_tensor, tensor_over
from tfbuf_ext.core.tensor.views cimport restride

cdef extern from "tfbuf/kernels.h":
    ctypedef struct TF_InputRange_Args:
        int start
        int stop
        TF_Status* status


cdef inline int check_context(const KernelContext* context, TF_Status* status) noexcept nogil:
    clear_status(status)
    return check_given(context, "the context", status)


cdef int check_index(const char* what, int index, int count, TF_Status* status) noexcept nogil:
    if 0 <= index < count:
        return 0
    return fail(status, TF_OUT_OF_RANGE + 256 * CAUSE_INDEX, "no %s %d of %d", what, index, count)


cdef int check_input(const KernelContext* context, int index, TF_Status* status) noexcept nogil:
    if check_context(context, status) < 0:
        return -1
    return check_index("input", index, context.call.input_count, status)


cdef int check_output(const KernelContext* context, int index, TF_Status* status) noexcept nogil:
    if check_context(context, status) < 0:
        return -1
    return check_index("output", index, context.call.output_count, status)


cdef int output_dtype(KernelContext* context, int index) noexcept nogil:
    cdef const Call* call = context.call
    cdef ArgPlace* place = &context.output
    while index < place.first:
        place.arg -= 1
        place.first -= arg_length(&call.op.outputs[place.arg], call.attrs)
    while index - place.first >= arg_length(&call.op.outputs[place.arg], call.attrs):
        place.first += arg_length(&call.op.outputs[place.arg], call.attrs)
        place.arg += 1
    return arg_dtype(&call.op.outputs[place.arg], call.attrs, index - place.first)


cdef public void TF_OpKernelContext_Failure(
    KernelContext* context, TF_Status* status
) noexcept nogil:
    if check_context(context, NULL) == 0 and status != NULL:
        keep_first_failure(context.failure, status)


cdef public int TF_NumInputs(KernelContext* context) noexcept nogil:
    return -1 if check_context(context, NULL) < 0 else context.call.input_count


cdef public int TF_NumOutputs(KernelContext* context) noexcept nogil:
    return -1 if check_context(context, NULL) < 0 else context.call.output_count


cdef public TF_DataType TF_InputDatatype(KernelContext* context, int index) noexcept nogil:
    if check_input(context, index, NULL) < 0:
        return <TF_DataType>0
    return <TF_DataType>context.call.inputs[index].dtype


cdef public TF_DataType TF_ExpectedOutputDataType(KernelContext* context, int index) noexcept nogil:
    if check_output(context, index, NULL) < 0:
        return <TF_DataType>0
    return <TF_DataType>output_dtype(context, index)


cdef public cbool TF_IsHostMemoryInput(
    KernelContext* context, int index, TF_Status* status
) noexcept nogil:
    return check_input(context, index, status) == 0


cdef public cbool TF_IsHostMemoryOutput(
    KernelContext* context, int index, TF_Status* status
) noexcept nogil:
    return check_output(context, index, status) == 0


cdef inline size_t input_alignment(const Call* call, const Handle* input) noexcept nogil:
    """TensorFlow's for a C caller. From Python that would copy nearly every NumPy array."""
    if call.kernel_cache == NULL or not is_plain_dtype(input.dtype):
        return min(itemsize(input), 8)
    return ALIGNMENT


cdef public void TF_GetInput(
    KernelContext* context, int index, TF_Tensor** tensor, TF_Status* status
) noexcept nogil:
    if check_input(context, index, status) < 0 or check_given(tensor, "`tensor`", status) < 0:
        return
    cdef Handle* input = context.call.inputs[index]
    if not input.compact:
        input = counted_clone(input, COPY_STRIDED, status)
    elif not is_aligned(input.data, input_alignment(context.call, input)):
        input = counted_clone(input, COPY_UNALIGNED, status)
    else:
        retain(input)
    tensor[0] = tensor_over(input, status)


cdef public void TF_InputRange(
    KernelContext* context, const char* name, TF_InputRange_Args* args
) noexcept nogil:
    if check_given(args, "`args`", NULL) < 0 or check_context(context, args.status) < 0:
        return
    if check_given(name, "the name", args.status) < 0:
        return
    cdef const Call* call = context.call
    cdef const OpDef* op = call.op
    cdef ArgPlace* place = &context.input
    for _ in range(op.input_count):
        args.start = place.first
        args.stop = place.first + arg_length(&op.inputs[place.arg], call.attrs)
        if strcmp(op.inputs[place.arg].name, name) == 0:
            return
        place[0] = ArgPlace(place.arg + 1, args.stop)
        if place.arg == op.input_count:
            place[0] = ArgPlace(0, 0)
    args.start = args.stop = -1
    fail(args.status, BAD_VALUE, "there is no input named '%s'", name)


cdef int check_output_dtype(
    KernelContext* context, int index, int dtype, TF_Status* status
) noexcept nogil:
    if check_output(context, index, status) < 0:
        return -1
    cdef int expected = output_dtype(context, index)
    if dtype == expected:
        return 0
    context.was_refused_an_output = True
    return fail(
        status, BAD_TYPE, "output %d must be %s, not %s", index, dtype_name(expected),
        dtype_name(dtype)
    )


cdef void replace_output(Call* call, int index, Handle* output) noexcept nogil:
    release(call.outputs[index])
    call.outputs[index] = output


cdef TF_Tensor* share_output(
    KernelContext* context, int index, Handle* output, TF_Status* status
) noexcept nogil:
    """Consumes `output`, which is NULL if it could not be made."""
    if output == NULL:
        context.was_refused_an_output = True
        return NULL
    replace_output(context.call, index, output)
    return tensor_over(retain(output), status)


cdef public void TF_SetOutput(
    KernelContext* context, int index, const TF_Tensor* tensor, TF_Status* status
) noexcept nogil:
    if check_tensor(tensor, status) < 0:
        return
    if check_output_dtype(context, index, tensor.view.dtype, status) == 0:
        replace_output(context.call, index, retain(tensor.view))


cdef public TF_Tensor* TF_GetMutableOutput(
    KernelContext* context, int index, TF_Status* status
) noexcept nogil:
    if check_output(context, index, status) < 0:
        return NULL
    if context.call.outputs[index] == NULL:
        fail(status, TF_FAILED_PRECONDITION, "output %d has not been set", index)
        return NULL
    return tensor_over(retain(context.call.outputs[index]), status)


cdef public TF_Tensor* TF_AllocateOutput(
    KernelContext* context, int index, TF_DataType dtype, const int64_t* dims, int num_dims,
    size_t length, TF_Status* status
) noexcept nogil:
    if check_output_dtype(context, index, dtype, status) < 0:
        return NULL
    return share_output(context, index, allocate_handle(dtype, dims, num_dims, status), status)


cdef public TF_Tensor* TF_ForwardInputOrAllocateOutput(
    KernelContext* context, const int* candidates, int candidate_count, int index,
    const int64_t* dims, int num_dims, int* forwarded, TF_Status* status
) noexcept nogil:
    if forwarded != NULL:
        forwarded[0] = -1
    if check_output(context, index, status) < 0:
        return NULL
    cdef Call* call = context.call
    cdef int dtype = output_dtype(context, index)
    cdef int64_t count = checked_count(dims, num_dims, 1, status)
    cdef Handle* input
    cdef int candidate
    if count < 0:
        return NULL
    for candidate in candidates[:0 if candidates == NULL else max(candidate_count, 0)]:
        if check_input(context, candidate, status) < 0:
            return NULL
        input = call.inputs[candidate]
        if input.dtype == dtype and input.count == count and is_reusable(call, candidate):
            if forwarded != NULL:
                forwarded[0] = candidate
            input = restride(input, dims, NULL, num_dims, status)
            return share_output(context, index, input, status)
    return share_output(context, index, allocate_handle(dtype, dims, num_dims, status), status)


cdef public TF_Tensor* TF_AllocateTemp(
    KernelContext* context, TF_DataType dtype, const int64_t* dims, int num_dims,
    TF_AllocatorAttributes* attributes, TF_Status* status
) noexcept nogil:
    if check_context(context, status) < 0:
        return NULL
    return tensor_over(allocate_handle(dtype, dims, num_dims, status), status)


cdef public TF_StringView TF_GetOpKernelName(KernelContext* context) noexcept nogil:
    if check_context(context, NULL) < 0:
        return TF_StringView("", 0)
    return TF_StringView(context.call.op.name, strlen(context.call.op.name))


cdef public TF_StringView TF_GetDeviceName(KernelContext* context) noexcept nogil:
    cdef const char* name = full_device_name(HOST, 0, NULL)
    return TF_StringView(name, strlen(name))


cdef public int TF_GetDeviceId(KernelContext* context) noexcept nogil:
    return check_context(context, NULL)
