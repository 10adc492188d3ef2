"""Adding the steps that run one program within another."""

from tfbuf_ext.core.base.arena cimport arena_array
from tfbuf_ext.core.base.builtins cimport atomic_add
from tfbuf_ext.core.base.status cimport BAD_TYPE, BAD_VALUE, fail
from tfbuf_ext.core.base.vector cimport Vector, append
from tfbuf_ext.core.runtime.program cimport (
    MAX_PROGRAM_DEPTH, STEP_CALL, STEP_COND, Step, add_kernel_step, check_input, check_input_count,
    check_values, int_count, listed_value, slot_count, step_at, step_count, value_at
)
from tfbuf_ext.core.tensor.dtype cimport dtype_name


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
    program.callee_slots = max(program.callee_slots, slot_count(callee))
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
    if dtypes == NULL:
        return -1
    for index in range(int_count(outputs)):
        dtypes[index] = listed_value(callees[0], outputs, index).dtype
    cdef int first = add_kernel_step(
        program, name, NULL, NULL, inputs, count, dtypes, int_count(outputs), status
    )
    if first < 0:
        return -1
    cdef Step* step = step_at(program, step_count(program) - 1)
    step.kind = STEP_COND if branches else STEP_CALL
    step.first_callee = program.callees.size // sizeof(Program*) - 1 - branches
    return first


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
