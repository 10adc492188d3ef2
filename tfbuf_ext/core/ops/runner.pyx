"""Inferring attrs, checking inputs and running kernels."""

from libc.stdint cimport INT32_MAX, int64_t
from libc.stdlib cimport calloc, free, malloc

from tfbuf_ext.core.base.float_mode cimport FloatMode, set_default_float_mode, set_float_mode
from tfbuf_ext.core.base.status cimport (
    BAD_TYPE, BAD_VALUE, CAUSE_TYPE, fail, new_zeroed, out_of_memory, prefix_failure
)
from tfbuf_ext.core.base.types cimport TF_NOT_FOUND
from tfbuf_ext.core.ops.attr cimport ATTR_INT, ATTR_TYPE, AttrValue, integer_attr, list_attr
from tfbuf_ext.core.ops.attr_check cimport check_attr
from tfbuf_ext.core.ops.op cimport (
    INLINE_OUTPUTS, ArgDef, AttrDef, arg_dtype, arg_length, is_list_arg, length_attr
)
from tfbuf_ext.core.tensor.dtype cimport dtype_name
from tfbuf_ext.core.tensor.handle cimport check_on_host

cdef enum:
    MAX_OUTPUTS = 1 << 24


cdef int64_t open_list_length(const Call* call) noexcept nogil:
    """Checks the number of inputs. Returns the length of the lists whose attr is unset, or -1."""
    cdef int64_t known = 0
    cdef int open_attr = -1
    cdef int open_lists = 0
    cdef const ArgDef* arg
    cdef int index
    for index in range(call.op.input_count):
        arg = &call.op.inputs[index]
        if not is_list_arg(arg) or call.attrs[length_attr(arg)].kind != ATTR_UNSET:
            known += min(arg_length(arg, call.attrs), INT32_MAX)
        elif open_attr < 0 or open_attr == length_attr(arg):
            open_attr = length_attr(arg)
            open_lists += 1
        else:
            return fail(
                call.status, BAD_VALUE, "cannot tell the input lists apart: set %s or %s",
                call.op.attrs[open_attr].name, call.op.attrs[length_attr(arg)].name
            )
    cdef int64_t spare = call.input_count - known
    if open_lists == 0 and spare != 0:
        return fail(
            call.status, BAD_VALUE, "expected %lld inputs, but got %d", <long long>known,
            call.input_count
        )
    if open_lists == 0:
        return 0
    if spare < 0 or spare % open_lists != 0:
        return fail(
            call.status, BAD_VALUE, "%d inputs do not make %lld tensors and %d lists of one length",
            call.input_count, <long long>known, open_lists
        )
    return spare // open_lists


cdef int infer_type_list(Call* call, int attr, Handle** inputs, int64_t length) noexcept nogil:
    cdef int64_t index
    call.inferred_types = <int64_t*>malloc((length + 1) * sizeof(int64_t))
    if call.inferred_types == NULL:
        return out_of_memory(call.status, length * sizeof(int64_t))
    for index in range(length):
        call.inferred_types[index] = inputs[index].dtype
    call.attrs[attr] = list_attr(ATTR_TYPE, call.inferred_types, length)
    return 0


cdef inline int infer(Call* call, int attr, AttrValue value) noexcept nogil:
    call.attrs[attr] = value
    return check_attr(&call.op.attrs[attr], &value, call.status)


cdef int infer_from(
    Call* call, const ArgDef* arg, Handle** inputs, int64_t open_length
) noexcept nogil:
    cdef int attr = length_attr(arg)
    if attr >= 0 and call.attrs[attr].kind == ATTR_UNSET:
        if arg.number_attr >= 0:
            call.attrs[attr] = integer_attr(ATTR_INT, open_length)
        elif infer_type_list(call, attr, inputs, open_length) < 0:
            return -1
        if check_attr(&call.op.attrs[attr], &call.attrs[attr], call.status) < 0:
            return -1
    attr = arg.type_attr
    if attr >= 0 and call.attrs[attr].kind == ATTR_UNSET and arg_length(arg, call.attrs) > 0:
        return infer(call, attr, integer_attr(ATTR_TYPE, inputs[0].dtype))
    return 0


cdef int check_inputs(Call* call) noexcept nogil:
    cdef int64_t open_length = open_list_length(call)
    cdef Handle** input = call.inputs
    cdef const ArgDef* arg
    cdef int64_t item
    cdef int index
    if open_length < 0:
        return -1
    for index in range(call.op.input_count):
        arg = &call.op.inputs[index]
        if infer_from(call, arg, input, open_length) < 0:
            return -1
        for item in range(arg_length(arg, call.attrs)):
            if input[0].dtype != arg_dtype(arg, call.attrs, item):
                return fail(
                    call.status, BAD_TYPE, "input %d (%s) must be %s, but is %s",
                    <int>(input - call.inputs), arg.name,
                    dtype_name(arg_dtype(arg, call.attrs, item)), dtype_name(input[0].dtype)
                )
            if check_on_host(input[0], call.status) < 0:
                return -1
            input += 1
    return 0


cdef int make_room_for_outputs(Call* call) noexcept nogil:
    cdef int64_t count = 0
    cdef int index
    for index in range(call.op.output_count):
        count += min(arg_length(&call.op.outputs[index], call.attrs), INT32_MAX)
    if count > MAX_OUTPUTS:
        return fail(
            call.status, BAD_VALUE, "the attrs ask for too many outputs: an op can have at most %d",
            <int>MAX_OUTPUTS
        )
    if count > INLINE_OUTPUTS:
        call.outputs = <Handle**>calloc(count, sizeof(Handle*))
        if call.outputs == NULL:
            return out_of_memory(call.status, count * sizeof(Handle*))
    else:
        for index in range(INLINE_OUTPUTS):
            call.inline_outputs[index] = NULL
    call.output_count = count
    return 0


cdef int prepare(Call* call) noexcept nogil:
    cdef const AttrDef* attrs = call.op.attrs
    cdef int index
    for index in range(call.op.attr_count):
        if call.attrs[index].kind != ATTR_UNSET:
            if check_attr(&attrs[index], &call.attrs[index], call.status) < 0:
                return -1
    if check_inputs(call) < 0:
        return -1
    for index in range(call.op.attr_count):
        if call.attrs[index].kind != ATTR_UNSET:
            continue
        if attrs[index].default.kind == ATTR_UNSET:
            return fail(
                call.status, TF_NOT_FOUND + 256 * CAUSE_TYPE, "attr %s is required",
                attrs[index].name
            )
        call.attrs[index] = attrs[index].default
    return make_room_for_outputs(call)


cdef int prepare_call(Call* call) noexcept nogil:
    if not prepare_simple(call) and prepare(call) < 0:
        return prefix_failure(call.status, call.op.name)
    call.is_prepared = True
    return 0


cdef int allocate_attrs(Call* call) noexcept nogil:
    cdef void* attrs = new_zeroed(call.op.attr_count * sizeof(AttrValue), call.status)
    if attrs == NULL:
        return -1
    call.attrs = <AttrValue*>attrs
    return 0


cdef int set_up_and_compute(const Kernel* kernel, Call* call) noexcept nogil:
    """Computes in the default floating-point mode, with state that lasts for this call alone."""
    cdef FloatMode previous = set_default_float_mode()
    cdef int outcome = -1
    if kernel.create == NULL:
        outcome = kernel.compute(call)
    else:
        call.state = kernel.create(call)
        if call.state != NULL:
            outcome = kernel.compute(call)
            kernel.destroy(call.state)
    set_float_mode(previous)
    return outcome


cdef int run_call(Call* call) noexcept nogil:
    if not call.is_prepared and prepare_call(call) < 0:
        return -1
    return run_kernel(call)


cdef void end_call(Call* call) noexcept nogil:
    release_outputs(call)
    if call.outputs != call.inline_outputs:
        free(call.outputs)
    if call.attrs != call.inline_attrs:
        free(call.attrs)
    if call.inferred_types != NULL:
        free(call.inferred_types)


cdef Handle* apply_op(
    const OpDef* op, Handle** inputs, int count, Handle* destination, TF_Status* status
) noexcept nogil:
    cdef Call call
    cdef Handle* output = NULL
    if begin_call(&call, op, inputs, count, status) < 0:
        return NULL
    call.destination = destination
    if prepare_simple(&call):
        return NULL if run_kernel(&call) < 0 else call.inline_outputs[0]
    if prepare_call(&call) == 0:
        if call.output_count != 1:
            fail(status, BAD_VALUE, "%s has %d outputs, not one", op.name, call.output_count)
        elif run_kernel(&call) == 0:
            output = take_output(&call, 0)
    end_call(&call)
    return output
