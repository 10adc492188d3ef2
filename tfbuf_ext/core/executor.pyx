"""Running programs, and the steps that run one program within another."""

from libc.stdint cimport int64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from tfbuf_ext.core.arena cimport arena_array, arena_copy
from tfbuf_ext.core.attr cimport AttrValue
from tfbuf_ext.core.builtins cimport atomic_add, atomic_load, atomic_store
from tfbuf_ext.core.copy cimport clone
from tfbuf_ext.core.dtype cimport DTYPES, KIND_COMPLEX, KIND_FLOAT, dtype_name
from tfbuf_ext.core.handle cimport check_on_host, itemsize, release, retain
from tfbuf_ext.core.observer cimport finish_op, start_op
from tfbuf_ext.core.op cimport Call, Kernel
from tfbuf_ext.core.program cimport (
    MAX_PROGRAM_DEPTH, Constant, Step, add_kernel_step, check_values, int_count, listed_value,
    step_count, value_at, value_count
)
from tfbuf_ext.core.status cimport BAD_TYPE, BAD_VALUE, fail, out_of_memory, prefix_failure
from tfbuf_ext.core.tstring cimport TF_StringGetSize
from tfbuf_ext.core.types cimport TF_STRING, TF_TString
from tfbuf_ext.core.vector cimport Vector, append

cdef enum:
    STACK_SLOTS = 128


cdef int blame_node(TF_Status* status, const char* name) noexcept nogil:
    cdef char prefix[256]
    snprintf(prefix, sizeof(prefix), "node '%.240s'", name)
    return prefix_failure(status, prefix)


cdef int run_step(
    const Program* program, int number, Handle** slots, Call* call
) noexcept nogil:
    cdef const Step* step = <Step*>program.steps.data + number
    cdef int index
    for index in range(step.input_count):
        call.inputs[index] = slots[step.inputs[index]]
        # A second reference keeps the kernel from overwriting what is still needed.
        if step.may_reuse_inputs and value_at(program, step.inputs[index]).death != number:
            retain(call.inputs[index])
    call.op = step.op
    call.input_count = step.input_count
    call.outputs = slots + step.first_output
    call.output_count = step.output_count
    call.may_reuse_inputs = step.may_reuse_inputs
    memcpy(call.attrs, step.attrs, step.op.attr_count * sizeof(AttrValue))
    cdef int64_t started = start_op()
    cdef int outcome = step.op.kernel(call)
    # The other steps with no op's name are views, or run ops that report themselves.
    if step.op.name != NULL:
        finish_op(step.op.name, started)
    elif step.name == NULL:
        finish_op("fused", started)
    for index in range(step.input_count if step.may_reuse_inputs else 0):
        if value_at(program, step.inputs[index]).death != number:
            release(slots[step.inputs[index]])
    if outcome != 0:
        if step.op.name != NULL:
            prefix_failure(call.status, step.op.name)
        return -1 if step.name == NULL else blame_node(call.status, step.name)
    index = step.first_dying
    while index >= 0:
        release(slots[index])
        slots[index] = NULL
        index = value_at(program, index).next_dying
    return 0


cdef int run_steps(
    const Program* program, Handle** inputs, Handle** outputs, const void* context,
    TF_Status* status
) noexcept nogil:
    """Sets the outputs on success alone. They may share memory with anything."""
    cdef Handle* on_stack[STACK_SLOTS]
    cdef Handle** slots = on_stack
    cdef size_t needed = <size_t>value_count(program) + program.widest_step
    if needed <= STACK_SLOTS:
        memset(slots, 0, needed * sizeof(Handle*))
    else:
        slots = <Handle**>calloc(needed, sizeof(Handle*))
        if slots == NULL:
            return out_of_memory(status, needed * sizeof(Handle*))
    cdef const Constant* constants = <Constant*>program.constants.data
    cdef int index
    for index in range(int_count(&program.inputs)):
        slots[(<int*>program.inputs.data)[index]] = retain(inputs[index])
    for index in range(<int>(program.constants.size // sizeof(Constant))):
        slots[constants[index].value] = retain(constants[index].tensor)

    cdef Call call
    call.inputs = slots + value_count(program)
    call.status = status
    call.destination = NULL
    call.context = context
    call.is_prepared = True
    call.inferred_types = NULL
    cdef int outcome = 0
    for index in range(step_count(program)):
        outcome = run_step(program, index, slots, &call)
        if outcome < 0:
            break
    for index in range(int_count(&program.outputs) if outcome == 0 else 0):
        outputs[index] = retain(slots[(<int*>program.outputs.data)[index]])
    for index in range(value_count(program)):
        release(slots[index])
    if slots != on_stack:
        free(slots)
    if outcome == 0 and atomic_load(&program.has_run) == 0:
        atomic_store(&(<Program*>program).has_run, 1)
    return outcome


cdef int check_input_count(const Program* program, int count, TF_Status* status) noexcept nogil:
    if count == int_count(&program.inputs):
        return 0
    return fail(
        status, BAD_VALUE, "expected %d inputs, but got %d", int_count(&program.inputs), count
    )


cdef int check_input(
    const Program* program, int index, int dtype, TF_Status* status
) noexcept nogil:
    cdef int expected = listed_value(program, &program.inputs, index).dtype
    if dtype == expected:
        return 0
    return fail(
        status, BAD_TYPE, "input %d must be %s, but is %s", index, dtype_name(expected),
        dtype_name(dtype)
    )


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
    TF_Status* status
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
    if run_steps(program, inputs, outputs, context, status) < 0:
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


cdef int call_kernel(Call* call) noexcept nogil:
    cdef Program* callee = (<Program**>call.op.state)[0]
    return run_steps(callee, call.inputs, call.outputs, call.context, call.status)


cdef int cond_kernel(Call* call) noexcept nogil:
    cdef Program* branch = (<Program**>call.op.state)[0 if is_true(call.inputs[0]) else 1]
    return run_steps(branch, call.inputs + 1, call.outputs, call.context, call.status)


cdef int fail_too_deep(TF_Status* status) noexcept nogil:
    return fail(
        status, BAD_VALUE, "calls and branches nest past the limit of %d", <int>MAX_PROGRAM_DEPTH
    )


cdef int adopt_callee(
    Program* program, Program* callee, const int* inputs, int count, TF_Status* status
) noexcept nogil:
    cdef int index
    if callee.depth >= MAX_PROGRAM_DEPTH:
        return fail_too_deep(status)
    if check_input_count(callee, count, status) < 0:
        return -1
    for index in range(count):
        if check_input(callee, index, value_at(program, inputs[index]).dtype, status) < 0:
            return -1
    if append(&program.callees, &callee, sizeof(Program*), status) < 0:
        return -1
    atomic_add(&callee.references, 1)
    program.depth = max(program.depth, callee.depth + 1)
    return 0


cdef int add_nested_step(
    Program* program, const char* name, Program** callees, bint branches, const int* inputs,
    int count, TF_Status* status
) noexcept nogil:
    cdef int index
    if check_values(program, inputs, count, status) < 0:
        return -1
    for index in range(1 + branches):
        if adopt_callee(program, callees[index], inputs + branches, count - branches, status) < 0:
            return -1
    cdef const Vector* outputs = &callees[0].outputs
    cdef int* dtypes = <int*>arena_array(&program.arena, int_count(outputs), sizeof(int), status)
    cdef void* state = arena_copy(
        &program.arena, callees, (1 + branches) * sizeof(Program*), status
    )
    if dtypes == NULL or state == NULL:
        return -1
    for index in range(int_count(outputs)):
        dtypes[index] = listed_value(callees[0], outputs, index).dtype
    cdef Kernel kernel = cond_kernel if branches else call_kernel
    return add_kernel_step(
        program, name, kernel, state, inputs, count, dtypes, int_count(outputs), status
    )


cdef int add_call_step(
    Program* program, const char* name, Program* callee, const int* inputs, int count,
    TF_Status* status
) noexcept nogil:
    return add_nested_step(program, name, &callee, False, inputs, count, status)


cdef int add_cond_step(
    Program* program, const char* name, Program* if_true, Program* if_false, const int* inputs,
    int count, TF_Status* status
) noexcept nogil:
    cdef int index, first, second
    if count == 0:
        return fail(status, BAD_VALUE, "there is no predicate")
    if if_true.outputs.size != if_false.outputs.size:
        return fail(
            status, BAD_VALUE, "one branch has %d results and the other %d",
            int_count(&if_true.outputs), int_count(&if_false.outputs)
        )
    for index in range(int_count(&if_true.outputs)):
        first = listed_value(if_true, &if_true.outputs, index).dtype
        second = listed_value(if_false, &if_false.outputs, index).dtype
        if first != second:
            return fail(
                status, BAD_TYPE, "result %d is %s in one branch and %s in the other", index,
                dtype_name(first), dtype_name(second)
            )
    cdef Program* branches[2]
    branches[0] = if_true
    branches[1] = if_false
    return add_nested_step(program, name, branches, True, inputs, count, status)
