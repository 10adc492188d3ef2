# The one way to run an op:
#
#     if begin_call(&call, op, inputs, count, status) == 0:
#         call.attrs[index] = value    # any that are neither inferred nor left at their defaults
#         if run_call(&call) == 0:
#             result = take_output(&call, 0)
#     end_call(&call)

from libc.stdint cimport int64_t

from tfbuf_ext.core.base.float_mode cimport has_default_float_mode
from tfbuf_ext.core.base.observer cimport finish_op, start_op
from tfbuf_ext.core.base.status cimport TF_Status, prefix_failure
from tfbuf_ext.core.ops.attr cimport ATTR_BOOL, ATTR_TYPE, ATTR_UNSET, AttrValue, integer_attr
from tfbuf_ext.core.ops.call cimport poll_if_due
from tfbuf_ext.core.ops.flags cimport OP_IN_PYTHON, OP_UNTYPED
from tfbuf_ext.core.ops.op cimport CPU, INLINE_ATTRS, AttrDef, Call, Kernel, OpDef, allows_dtype
from tfbuf_ext.core.tensor.handle cimport HOST, Handle, release

cdef extern nogil:
    # The first half of run_call, for a caller that needs the attrs or output_count beforehand. It
    # infers attrs, fills in defaults, and checks them and the inputs. It reads no data.
    int prepare_call "tfbuf_prepare_call"(Call* call) noexcept
    # Outputs may be strided or read-only views, or the inputs themselves.
    int run_call "tfbuf_run_call"(Call* call) noexcept
    # Releases the outputs that were not taken. Needed after failure too.
    void end_call "tfbuf_end_call"(Call* call) noexcept
    # All of the above for an op with one output, and inferred and default attrs. Returns one
    # reference, or NULL. For `destination`, which may be NULL, see Call.
    Handle* apply_op "tfbuf_apply_op"(
        const OpDef* op, Handle** inputs, int count, Handle* destination, TF_Status* status
    ) noexcept
    # The slow halves of begin_call and run_kernel.
    int allocate_attrs "tfbuf_allocate_attrs"(Call* call) noexcept
    int set_up_and_compute "tfbuf_set_up_and_compute"(const Kernel* kernel, Call* call) noexcept


cdef inline void init_call(
    Call* call, const OpDef* op, Handle** inputs, int count, TF_Status* status
) noexcept nogil:
    """For a caller that has the attrs already, in memory of its own."""
    call.op = op
    call.inputs = inputs
    call.input_count = count
    call.output_count = 0
    call.outputs = call.inline_outputs
    call.status = status
    call.may_reuse_inputs = False
    call.destination = NULL
    call.attrs = call.inline_attrs
    call.state = NULL
    call.kernel_cache = NULL
    call.run = NULL
    call.is_prepared = False
    call.inferred_types = NULL


cdef inline int begin_call(
    Call* call, const OpDef* op, Handle** inputs, int count, TF_Status* status
) noexcept nogil:
    cdef int index
    init_call(call, op, inputs, count, status)
    if op.attr_count > INLINE_ATTRS:
        return allocate_attrs(call)
    for index in range(op.attr_count):
        call.attrs[index].kind = ATTR_UNSET
    return 0


cdef inline Handle* take_output(Call* call, int index) noexcept nogil:
    cdef Handle* output = call.outputs[index]
    call.outputs[index] = NULL
    return output


cdef inline bint is_plainly_valid(const AttrDef* attr, const AttrValue* value) noexcept nogil:
    if value.kind != attr.kind or value.is_list or attr.is_list:
        return False
    return allows_dtype(attr, value.integer) if value.kind == ATTR_TYPE else value.kind == ATTR_BOOL


cdef inline bint prepare_simple(Call* call) noexcept nogil:
    """A shortcut through prepare_call, which has the last word on whatever this turns down.

    After it, run_kernel leaves the one output in `inline_outputs`, and end_call is not needed.
    """
    cdef const OpDef* op = call.op
    cdef const Handle* input
    cdef int index, attr
    if not op.is_simple or call.input_count != op.input_count:
        return False
    for index in range(op.attr_count):
        if call.attrs[index].kind != ATTR_UNSET:
            if not is_plainly_valid(&op.attrs[index], &call.attrs[index]):
                return False
        elif not op.attrs[index].inferred:
            call.attrs[index] = op.attrs[index].default
    for index in range(op.input_count):
        input = call.inputs[index]
        attr = op.inputs[index].type_attr
        if input.device.kind != HOST:
            return False
        if attr < 0:
            if input.dtype != op.inputs[index].dtype:
                return False
        elif call.attrs[attr].kind != ATTR_UNSET:
            if input.dtype != call.attrs[attr].integer:
                return False
        elif allows_dtype(&op.attrs[attr], input.dtype):
            call.attrs[attr] = integer_attr(ATTR_TYPE, input.dtype)
        else:
            return False
    call.output_count = 1
    call.inline_outputs[0] = NULL
    return True


cdef inline void release_outputs(Call* call) noexcept nogil:
    cdef int index
    for index in range(call.output_count):
        if call.outputs[index] != NULL:  # a long list that was never filled stays untouched
            release(take_output(call, index))


cdef inline int run_kernel(Call* call) noexcept nogil:
    """The one place where a kernel is invoked, for eager calls and for the steps of plans.

    So this is where the kernel is chosen, where a run can be cancelled, and what a profile times.
    """
    cdef const OpDef* op = call.op
    cdef const Kernel* kernel = &op.kernels[CPU]
    cdef int outcome
    if poll_if_due(call) < 0:
        return -1
    cdef int64_t started = start_op()
    # A plan has made its nodes' state, and its run has set the floating-point mode.
    if call.run != NULL or (kernel.create == NULL and has_default_float_mode()):
        outcome = kernel.compute(call)
    else:
        outcome = set_up_and_compute(kernel, call)
    if started != 0 and not op.flags & OP_IN_PYTHON:
        finish_op(op.name, started)
    if outcome == 0:
        return 0
    release_outputs(call)
    # The name of an untyped op would mean nothing to a user.
    return -1 if op.flags & OP_UNTYPED else prefix_failure(call.status, op.name)
