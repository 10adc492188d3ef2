"""Running plans.

A call or branch recurses, but all that is large is shared by the levels of a run, so that the
deepest nesting fits on a small stack.
"""

from libc.stdint cimport uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from tfbuf_ext.core.base.builtins cimport atomic_load, atomic_store
from tfbuf_ext.core.base.float_mode cimport (
    FloatMode, has_default_float_mode, set_default_float_mode, set_float_mode
)
from tfbuf_ext.core.base.status cimport (
    BAD_TYPE, BAD_VALUE, fail, out_of_memory, prefix_failure, shape_text
)
from tfbuf_ext.core.base.types cimport TF_STRING, TF_TString
from tfbuf_ext.core.graph.building cimport (
    check_argument, check_argument_count, check_argument_shape
)
from tfbuf_ext.core.graph.graph cimport Node, Value, output_of
from tfbuf_ext.core.ops.call cimport (
    WORK_BETWEEN_POLLS, add_node_name_to_error, fail_missing_output, poll_if_due
)
from tfbuf_ext.core.ops.flags cimport OP_FROM_USER
from tfbuf_ext.core.ops.op cimport RunState
from tfbuf_ext.core.ops.runner cimport init_call, run_kernel
from tfbuf_ext.core.ops.shape_function cimport fits_shape
from tfbuf_ext.core.runtime.plan cimport Step, room_for_run
from tfbuf_ext.core.tensor.copy cimport clone
from tfbuf_ext.core.tensor.dtype cimport DTYPES, KIND_COMPLEX, KIND_FLOAT, dtype_name
from tfbuf_ext.core.tensor.handle cimport check_on_host, itemsize, release, retain
from tfbuf_ext.core.tensor.tstring cimport TF_StringGetSize

cdef enum:
    STACK_SLOTS = 128
    WRONG_SHAPE = -3
    WORK_OF_ANY_STEP = 1 << 8  # in elements

# One run of a plan and of all that it calls. Each level has its own slots besides.
cdef struct Run:
    Call call  # of the step in hand
    RunState state
    const RunOptions* options


cdef int check_output(const Call* call, int index, const Value* expected) noexcept nogil:
    cdef const Handle* output = call.outputs[index]
    if output.dtype != expected.dtype:
        return fail(
            call.status, BAD_TYPE, "output %d is %s, but was %s when it was traced", index,
            dtype_name(output.dtype), dtype_name(expected.dtype)
        )
    if not fits_shape(output, expected.shape):
        fail(
            call.status, BAD_VALUE, "output %d was traced with shape %s, but now has %s", index,
            shape_text(expected.shape.dims, expected.shape.rank).text,
            shape_text(output.shape, output.ndim).text
        )
        return WRONG_SHAPE
    return 0


cdef int check_outputs(const Plan* plan, const Step* step, const Call* call) noexcept nogil:
    cdef int outcome = 0
    cdef int index
    for index in range(call.output_count):
        if call.outputs[index] != NULL:
            outcome = check_output(call, index, output_of(plan.graph, step.node, index))
        elif plan.is_read[step.first_output + index]:  # as in TensorFlow, the others may be unset
            outcome = fail_missing_output(call.status, index)
        if outcome < 0:
            prefix_failure(call.status, call.op.name)
            return SIZES_CHANGED if step.node.has_fixed_sizes and outcome == WRONG_SHAPE else -1
    return 0


cdef int run_and_check(Run* run, const Plan* plan, const Step* step) noexcept nogil:
    cdef Call* call = &run.call
    cdef bint is_from_user = call.op.flags & OP_FROM_USER
    cdef int outcome
    if is_from_user and run.options.run_users_op != NULL:
        outcome = run.options.run_users_op(run.options.owner, call)
    else:
        outcome = run_kernel(call)
    if is_from_user:
        run.state.work += WORK_BETWEEN_POLLS  # there is no telling how long it took
    return -1 if outcome < 0 else check_outputs(plan, step, call)


cdef int copy_outputs(Call* call) noexcept nogil:
    cdef Handle* view
    cdef int index
    for index in range(call.output_count):
        view = call.outputs[index]
        call.outputs[index] = clone(view, call.status)
        release(view)
        if call.outputs[index] == NULL:
            return -1
    return 0


cdef inline int run_kernel_step(
    Run* run, const Plan* plan, const Step* step, Handle** slots
) noexcept nogil:
    cdef Call* call = &run.call
    cdef const Node* node = step.node
    cdef int index, outcome
    call.op = node.op
    call.attrs = node.attrs
    call.state = step.state
    call.input_count = node.input_count
    call.outputs = slots + step.first_output
    call.output_count = node.output_count
    call.may_reuse_inputs = step.may_reuse_inputs
    # A second reference keeps the kernel from overwriting what is still needed.
    for index in range(step.shielded.count):
        retain(slots[step.shielded.items[index]])
    if step.checks_outputs:
        outcome = run_and_check(run, plan, step)
    else:
        outcome = run_kernel(call)
    for index in range(step.shielded.count):
        release(slots[step.shielded.items[index]])
    if outcome < 0:
        return outcome
    if step.copies_outputs and copy_outputs(call) < 0:
        return -1
    if node.output_count > 0 and call.outputs[0] != NULL:
        run.state.work += call.outputs[0].count
    return 0


cdef bint is_true(const Handle* predicate) noexcept nogil:
    """As in TensorFlow: a scalar that is not zero, or anything else that is not empty."""
    if predicate.ndim > 0:
        return predicate.count > 0
    if predicate.dtype == TF_STRING:
        return TF_StringGetSize(<TF_TString*>predicate.data) > 0
    cdef int kind = DTYPES[predicate.dtype].kind
    cdef int size = itemsize(predicate)
    cdef int part = size // 2 if kind == KIND_COMPLEX else size
    cdef bint has_sign = kind == KIND_FLOAT or kind == KIND_COMPLEX  # -0.0 is zero too
    cdef int index
    for index in range(size):
        if predicate.data[index] & (0x7F if has_sign and index % part == part - 1 else 0xFF):
            return True
    return False


cdef inline void release_dying(const Step* step, Handle** slots) noexcept nogil:
    cdef int index
    for index in range(step.dying.count):
        release(slots[step.dying.items[index]])
        slots[step.dying.items[index]] = NULL


cdef inline int run_calling_step(
    Run* run, const Plan* plan, const Step* step, Handle** slots
) noexcept nogil:
    cdef Handle** arguments = run.call.inputs
    cdef Handle** callee_slots = slots + plan.slot_count + plan.widest_step
    cdef int branch = 0
    if step.callees[1] != NULL:
        branch = 0 if is_true(arguments[0]) else 1
        arguments += 1
    cdef const Plan* callee = step.callees[branch]
    if poll_if_due(&run.call) < 0 or enter(callee, arguments, callee_slots, run.call.status) < 0:
        return -1
    # The callee consumes what dies here, and so may change it in place.
    release_dying(step, slots)
    run.state.path[run.state.depth] += branch
    run.state.depth += 1
    cdef int outcome = run_steps(run, callee, slots + step.first_output, callee_slots)
    run.state.depth -= 1
    return outcome


cdef inline int run_step(Run* run, const Plan* plan, int number, Handle** slots) noexcept nogil:
    cdef const Step* step = &plan.steps[number]
    cdef Handle** inputs = slots + plan.slot_count
    cdef uint64_t work = WORK_OF_ANY_STEP
    cdef int index, outcome
    for index in range(step.inputs.count):
        inputs[index] = slots[step.inputs.items[index]]
        work += inputs[index].count
    run.call.inputs = inputs
    run.state.path[run.state.depth] = 2 * number
    if step.callees[0] != NULL:
        outcome = run_calling_step(run, plan, step, slots)
    else:
        outcome = run_kernel_step(run, plan, step, slots)
    run.state.work += work
    if outcome == 0:
        release_dying(step, slots)
    elif step.node.name != NULL:
        add_node_name_to_error(run.call.status, step.node.name)
    return outcome


cdef inline int enter(
    const Plan* plan, Handle** arguments, Handle** slots, TF_Status* status
) noexcept nogil:
    """Fills the slots that run_steps starts from. They have room_for_run."""
    cdef int index
    if plan.is_function:
        for index in range(plan.graph.inputs.count):
            if check_argument_shape(plan.graph, index, arguments[index], status) < 0:
                return -1
    memset(slots, 0, plan.slot_count * sizeof(Handle*))
    for index in range(plan.graph.inputs.count):
        slots[index] = retain(arguments[index])
    for index in range(plan.constant_count):
        slots[plan.constants[index].slot] = retain(plan.constants[index].tensor)
    return 0


cdef int run_steps(Run* run, const Plan* plan, Handle** outputs, Handle** slots) noexcept nogil:
    """Empties the slots. Sets the outputs on success alone, and they may share any memory."""
    cdef int outcome = 0
    cdef int index
    for index in range(plan.step_count):
        outcome = run_step(run, plan, index, slots)
        if outcome < 0:
            break
    if outcome == 0:
        for index in range(plan.graph.outputs.count):
            outputs[index] = retain(slots[plan.outputs[index]])
        if atomic_load(&plan.has_run) == 0:
            atomic_store(&(<Plan*>plan).has_run, 1)
    for index in range(plan.slot_count):
        release(slots[index])
    return outcome


cdef int run_outermost(
    const Plan* plan, Handle** inputs, Handle** outputs, const RunOptions* options,
    TF_Status* status
) noexcept nogil:
    cdef Handle* on_stack[STACK_SLOTS]
    cdef Handle** slots = on_stack
    cdef Run run
    cdef FloatMode callers_mode
    if room_for_run(plan) > STACK_SLOTS:
        slots = <Handle**>malloc(room_for_run(plan) * sizeof(Handle*))
        if slots == NULL:
            return out_of_memory(status, room_for_run(plan) * sizeof(Handle*))
    init_call(&run.call, NULL, NULL, 0, status)
    run.call.kernel_cache = options.kernel_cache
    run.call.run = &run.state
    run.call.is_prepared = True
    run.state.poll = options.poll
    run.state.work = 0
    run.state.node_kernels = &(<Plan*>plan).node_kernels if plan.is_function else NULL
    run.state.depth = 0
    run.options = options
    cdef bint changes_mode = not has_default_float_mode()
    if changes_mode:
        callers_mode = set_default_float_mode()
    cdef int outcome = enter(plan, inputs, slots, status)
    if outcome == 0:
        outcome = run_steps(&run, plan, outputs, slots)
    if changes_mode:
        set_float_mode(callers_mode)
    if slots != on_stack:
        free(slots)
    return outcome


cdef inline bint stands_alone(const Handle* handle) noexcept nogil:
    """Memory that is foreign but not exposed is what NumPy allocated for an op of ours."""
    return (
        atomic_load(&handle.references) == 1
        and atomic_load(&handle.storage.references) == 1
        and (handle.storage.allocated or not handle.storage.exposed)
        and not handle.readonly
    )


cdef int run_plan(
    const Plan* plan, Handle** inputs, int input_count, Handle** outputs, const RunOptions* options,
    TF_Status* status
) noexcept nogil:
    cdef int count = plan.graph.outputs.count
    cdef int index
    cdef Handle* shared
    for index in range(count):
        outputs[index] = NULL
    if check_argument_count(plan.graph, input_count, status) < 0:
        return -1
    for index in range(input_count):
        if check_argument(plan.graph, index, inputs[index].dtype, status) < 0:
            return -1
        if check_on_host(inputs[index], status) < 0:
            return -1
    cdef int outcome = run_outermost(plan, inputs, outputs, options, status)
    if outcome < 0:
        return outcome
    for index in range(count):
        if stands_alone(outputs[index]):
            continue
        shared = outputs[index]
        outputs[index] = clone(shared, status)
        release(shared)
        if outputs[index] == NULL:
            break
    else:
        return 0
    for index in range(count):
        release(outputs[index])
        outputs[index] = NULL
    return -1
