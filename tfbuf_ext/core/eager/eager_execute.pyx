"""TFE_Execute."""

from tfbuf_ext.core.base.builtins cimport atomic_load
from tfbuf_ext.core.base.counters cimport COPY_UNALIGNED
from tfbuf_ext.core.base.status cimport (
    BAD_VALUE, TF_Status, check_given, fail, keep_first_failure, prefix_failure
)
from tfbuf_ext.core.base.types cimport TF_OK
from tfbuf_ext.core.eager.context_functions cimport call_function
from tfbuf_ext.core.eager.eager_op cimport EagerOp, check_op, drop_inputs
from tfbuf_ext.core.ops.attr cimport ATTR_UNSET
from tfbuf_ext.core.ops.op cimport Call, OpDef, length_attr
from tfbuf_ext.core.ops.runner cimport (
    begin_call, end_call, prepare_call, prepare_simple, run_call, run_kernel, take_output
)
from tfbuf_ext.core.runtime.function_table cimport is_function
from tfbuf_ext.core.tensor.copy cimport clone, counted_clone
from tfbuf_ext.core.tensor.device cimport NAMES_HOST, classify_device
from tfbuf_ext.core.tensor.dtype cimport is_plain_dtype
from tfbuf_ext.core.tensor.handle cimport Handle, release
from tfbuf_ext.core.tensor.strides cimport ALIGNMENT, is_aligned


cdef int check_list_lengths(const EagerOp* op, TF_Status* status) noexcept nogil:
    """The runner would work out a length that TensorFlow refuses to guess."""
    cdef const OpDef* definition = op.definition
    cdef int index, attr
    for index in range(definition.input_count):
        attr = length_attr(&definition.inputs[index])
        if attr < 0 or op.attrs[attr].kind != ATTR_UNSET:
            continue
        return fail(
            status, BAD_VALUE, "%s: give input %s to TFE_OpAddInputList, or set attr %s",
            definition.name, definition.inputs[index].name, definition.attrs[attr].name
        )
    return 0


cdef inline int check_ready(const EagerOp* op, TF_Status* status) noexcept nogil:
    if op.deferred.code != TF_OK:
        keep_first_failure(status, &op.deferred)
        return -1
    if op.device != NULL and classify_device(op.device) != NAMES_HOST:
        return fail(
            status, BAD_VALUE, "%s: cannot run on '%s': the only device is CPU:0",
            op.definition.name, op.device
        )
    return 0 if op.next_arg == op.definition.input_count else check_list_lengths(op, status)


cdef Handle* copied(const Call* call, Handle* view) noexcept nogil:
    """Consumes the view."""
    cdef Handle* copy
    if view.compact and not view.readonly and view.count > 0:
        copy = counted_clone(view, COPY_UNALIGNED, call.status)
    else:
        copy = clone(view, call.status)
    release(view)
    if copy == NULL:
        prefix_failure(call.status, call.op.name)
    return copy


cdef inline Handle* compacted(const Call* call, Handle* view) noexcept nogil:
    """Consumes the view. Code for TensorFlow takes a result to be compact, writable and aligned."""
    if view.compact and not view.readonly:
        if is_aligned(view.data, ALIGNMENT) or not is_plain_dtype(view.dtype):
            return view
    return copied(call, view)


cdef int compact_outputs(Call* call) noexcept nogil:
    cdef int index
    for index in range(call.output_count):
        call.outputs[index] = compacted(call, call.outputs[index])
        if call.outputs[index] == NULL:
            return -1
    return 0


cdef inline void execute_simple(
    EagerOp* op, Call* call, Handle** outputs, int* room
) noexcept nogil:
    outputs[0] = NULL if run_kernel(call) < 0 else compacted(call, call.inline_outputs[0])
    room[0] = 1
    drop_inputs(op)


cdef void execute(EagerOp* op, Call* call, Handle** outputs, int* room) noexcept nogil:
    cdef int index
    if call.output_count > room[0] or (call.output_count > 0 and outputs == NULL):
        fail(
            call.status, BAD_VALUE, "%s: it has %d outputs, but there is room for %d",
            call.op.name, call.output_count, 0 if outputs == NULL else room[0]
        )
        call.output_count = 0  # none was made, and there may be millions to look through
        return
    cdef int outcome = call_function(op.context, call) if is_function(call.op) else run_call(call)
    cdef bint succeeded = outcome == 0 and compact_outputs(call) == 0
    for index in range(call.output_count):
        outputs[index] = take_output(call, index) if succeeded else NULL
    room[0] = call.output_count
    drop_inputs(op)


cdef inline bint holds_an_input_alone(const EagerOp* op) noexcept nogil:
    cdef int index
    for index in range(op.input_count):
        if atomic_load(&op.inputs[index].references) == 1:
            return True
    return False


cdef public void TFE_Execute(
    EagerOp* op, Handle** outputs, int* room, TF_Status* status
) noexcept nogil:
    cdef Call call
    cdef int index
    if check_op(op, status) < 0 or check_given(room, "the number of outputs", status) < 0:
        return
    if check_ready(op, status) < 0:
        return
    if begin_call(&call, op.definition, op.inputs, op.input_count, status) < 0:
        return
    call.kernel_cache = &op.context.kernels
    call.may_reuse_inputs = holds_an_input_alone(op)
    for index in range(op.definition.attr_count):
        call.attrs[index] = op.attrs[index]
    if room[0] > 0 and outputs != NULL and prepare_simple(&call):
        execute_simple(op, &call, outputs, room)
        return
    if prepare_call(&call) == 0:
        execute(op, &call, outputs, room)
    end_call(&call)
