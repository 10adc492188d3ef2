"""Running programs.

A call or branch recurses, but all that is large is shared by the levels of a run, so that the
deepest nesting fits on a small stack.
"""

from libc.stdint cimport int64_t, uint64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset, strlen

from tfbuf_ext.core.base.builtins cimport atomic_load, atomic_store
from tfbuf_ext.core.base.float_mode cimport (
    FloatMode, has_default_float_mode, set_default_float_mode, set_float_mode
)
from tfbuf_ext.core.base.observer cimport finish_op, start_op
from tfbuf_ext.core.base.status cimport TF_Message, out_of_memory, prefix_failure
from tfbuf_ext.core.base.types cimport TF_STRING, TF_TString
from tfbuf_ext.core.ops.attr cimport AttrValue
from tfbuf_ext.core.ops.kernel_cache cimport KernelCache
from tfbuf_ext.core.ops.op cimport OpDef
from tfbuf_ext.core.ops.partial_shapes cimport fail_parameter_shape, fits_shape
from tfbuf_ext.core.plugins.plugin_kernels cimport fail_missing_output, run_plugin_step
from tfbuf_ext.core.runtime.program cimport (
    MAX_PROGRAM_DEPTH, STEP_CALL, STEP_COND, STEP_KERNEL, Constant, ShapedInput, Step, check_input,
    check_input_count, int_count, slot_count, step_at, step_count, value_at, value_count
)
from tfbuf_ext.core.tensor.copy cimport clone
from tfbuf_ext.core.tensor.dtype cimport DTYPES, KIND_COMPLEX, KIND_FLOAT
from tfbuf_ext.core.tensor.handle cimport check_on_host, itemsize, release, retain
from tfbuf_ext.core.tensor.tstring cimport TF_StringGetSize

cdef enum:
    STACK_SLOTS = 128
    LONG_MESSAGE_BYTES = 600
    # A poll reads a clock, so it waits until the steps have worked on about this many elements.
    WORK_BETWEEN_POLLS = 1 << 14
    WORK_OF_ANY_STEP = 1 << 8

# The state of one run of a program and of all that it calls.
cdef struct Run:
    Call call  # of the step in hand; first, for poll_run
    Poll poll
    uint64_t work  # since the last poll
    KernelCache* node_kernels  # or NULL
    # The way to the step in hand: at each level, twice a step's number plus the branch taken.
    int64_t path[MAX_PROGRAM_DEPTH + 1]
    int depth


cdef int blame(TF_Status* status, const char* kind, const char* name) noexcept nogil:
    cdef char prefix[128]
    if status != NULL and strlen(TF_Message(status)) > LONG_MESSAGE_BYTES:
        return -1
    snprintf(prefix, sizeof(prefix), "%s '%.100s'", kind, name)
    return prefix_failure(status, prefix)


cdef int blame_node(TF_Status* status, const char* name) noexcept nogil:
    return blame(status, "node", name)


cdef int poll_run(Call* call) noexcept nogil:
    cdef Run* run = <Run*>call
    run.work = 0
    return 0 if run.poll == NULL else run.poll(call.status)


cdef int run_plugin_node(Run* run, const Program* program, int number) noexcept nogil:
    cdef Call* call = &run.call
    cdef int first = step_at(program, number).first_output
    cdef int index
    run.work += WORK_BETWEEN_POLLS  # there is no telling how long it takes
    run.path[run.depth] = 2 * number
    if run_plugin_step(call, run.node_kernels, run.path, run.depth + 1) < 0:
        return -1
    # As in TensorFlow, a kernel need not set an output that nothing reads.
    for index in range(call.output_count):
        if call.outputs[index] == NULL and value_at(program, first + index).death != number:
            return fail_missing_output(call.status, index)
    return 0


cdef void shield_inputs(const Program* program, int number, Handle** slots) noexcept nogil:
    """A second reference keeps the kernel from overwriting what is still needed."""
    cdef const Step* step = step_at(program, number)
    cdef int index
    for index in range(step.input_count):
        if value_at(program, step.inputs[index]).death != number:
            retain(slots[step.inputs[index]])


cdef void unshield_inputs(const Program* program, int number, Handle** slots) noexcept nogil:
    cdef const Step* step = step_at(program, number)
    cdef int index
    for index in range(step.input_count):
        if value_at(program, step.inputs[index]).death != number:
            release(slots[step.inputs[index]])


cdef inline int run_kernel_step(
    Run* run, const Program* program, const Step* step, int number, Handle** slots
) noexcept nogil:
    cdef Call* call = &run.call
    cdef const OpDef* op = step.op
    cdef Handle** outputs = slots + step.first_output
    cdef int outcome
    if step.shields_inputs:
        shield_inputs(program, number, slots)
    call.op = op
    call.input_count = step.input_count
    call.outputs = outputs
    call.output_count = step.output_count
    call.may_reuse_inputs = step.may_reuse_inputs
    memcpy(call.attrs, step.attrs, op.attr_count * sizeof(AttrValue))
    cdef int64_t started = start_op()
    if step.kind == STEP_KERNEL:
        outcome = op.kernel(call)
    else:
        outcome = run_plugin_node(run, program, number)
    # The other steps with no op's name are views, or run ops that report themselves.
    if started != 0 and op.name != NULL:
        finish_op(op.name, started)
    elif started != 0 and step.name == NULL:
        finish_op("fused", started)
    if step.shields_inputs:
        unshield_inputs(program, number, slots)
    if outcome != 0:
        return -1 if op.name == NULL else prefix_failure(call.status, op.name)
    if step.output_count > 0 and outputs[0] != NULL:
        run.work += outputs[0].count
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


cdef inline int run_nested_step(
    Run* run, const Program* program, const Step* step, int number, Handle** slots
) noexcept nogil:
    cdef Handle** inputs = run.call.inputs
    cdef int branch = 0
    if step.kind == STEP_COND:
        branch = 0 if is_true(inputs[0]) else 1
        inputs += 1
    run.path[run.depth] = 2 * number + branch
    run.depth += 1
    cdef int outcome = run_steps(
        run, (<Program**>program.callees.data)[step.first_callee + branch], inputs,
        slots + step.first_output, slots + value_count(program) + program.widest_step
    )
    run.depth -= 1
    return outcome


cdef inline int run_step(
    Run* run, const Program* program, int number, Handle** slots
) noexcept nogil:
    cdef const Step* step = step_at(program, number)
    cdef Handle** inputs = slots + value_count(program)
    cdef uint64_t work = WORK_OF_ANY_STEP
    cdef Handle* input
    cdef int index, outcome
    if run.work >= WORK_BETWEEN_POLLS and poll_run(&run.call) < 0:
        return -1
    for index in range(step.input_count):
        input = inputs[index] = slots[step.inputs[index]]
        work += input.count
    run.work += work
    run.call.inputs = inputs
    if step.kind == STEP_CALL or step.kind == STEP_COND:
        outcome = run_nested_step(run, program, step, number, slots)
    else:
        outcome = run_kernel_step(run, program, step, number, slots)
    if outcome < 0:
        return -1 if step.name == NULL else blame_node(run.call.status, step.name)
    cdef int dying = step.first_dying
    while dying >= 0:
        release(slots[dying])
        slots[dying] = NULL
        dying = value_at(program, dying).next_dying
    return 0


cdef inline int check_shapes(
    const Program* program, Handle** inputs, TF_Status* status
) noexcept nogil:
    cdef const ShapedInput* shaped
    cdef size_t index
    for index in range(program.shaped_inputs.size // sizeof(ShapedInput)):
        shaped = <ShapedInput*>program.shaped_inputs.data + index
        if not fits_shape(inputs[shaped.input], shaped.shape.ints, shaped.shape.count):
            return fail_parameter_shape(shaped.name, &shaped.shape, inputs[shaped.input], status)
    return 0


cdef int run_steps(
    Run* run, const Program* program, Handle** inputs, Handle** outputs, Handle** slots
) noexcept nogil:
    """Sets the outputs on success alone. They may share memory with anything.

    `slots` has room for the program's values, the inputs of one step, and a callee's slots.
    """
    cdef const Constant* constants = <Constant*>program.constants.data
    cdef int outcome = 0
    cdef int index
    if check_shapes(program, inputs, run.call.status) < 0:
        return -1
    memset(slots, 0, value_count(program) * sizeof(Handle*))
    for index in range(int_count(&program.inputs)):
        slots[(<int*>program.inputs.data)[index]] = retain(inputs[index])
    for index in range(<int>(program.constants.size // sizeof(Constant))):
        slots[constants[index].value] = retain(constants[index].tensor)

    for index in range(step_count(program)):
        outcome = run_step(run, program, index, slots)
        if outcome < 0:
            break
    if outcome == 0:
        for index in range(int_count(&program.outputs)):
            outputs[index] = retain(slots[(<int*>program.outputs.data)[index]])
        if atomic_load(&program.has_run) == 0:
            atomic_store(&(<Program*>program).has_run, 1)
    for index in range(value_count(program)):
        release(slots[index])
    return outcome


cdef int run_outermost(
    const Program* program, Handle** inputs, Handle** outputs, const void* context, Poll poll,
    TF_Status* status
) noexcept nogil:
    cdef Handle* on_stack[STACK_SLOTS]
    cdef Handle** slots = on_stack
    cdef Run run
    cdef FloatMode callers_mode
    if slot_count(program) > STACK_SLOTS:
        slots = <Handle**>malloc(slot_count(program) * sizeof(Handle*))
        if slots == NULL:
            return out_of_memory(status, slot_count(program) * sizeof(Handle*))
    run.call.status = status
    run.call.destination = NULL
    run.call.context = context
    run.call.is_prepared = True
    run.call.inferred_types = NULL
    run.poll = poll
    run.work = 0
    run.node_kernels = &(<Program*>program).node_kernels if program.is_function else NULL
    run.depth = 0
    cdef bint changes_mode = not has_default_float_mode()
    if changes_mode:
        callers_mode = set_default_float_mode()
    cdef int outcome = run_steps(&run, program, inputs, outputs, slots)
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


cdef int run_program(
    const Program* program, Handle** inputs, int input_count, Handle** outputs, const void* context,
    Poll poll, TF_Status* status
) noexcept nogil:
    cdef int count = int_count(&program.outputs)
    cdef int index
    cdef Handle* shared
    for index in range(count):
        outputs[index] = NULL
    if check_input_count(program, input_count, status) < 0:
        return -1
    for index in range(input_count):
        if check_input(program, index, inputs[index].dtype, status) < 0:
            return -1
        if check_on_host(inputs[index], status) < 0:
            return -1
    if run_outermost(program, inputs, outputs, context, poll, status) < 0:
        return -1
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
