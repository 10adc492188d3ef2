"""Building and freeing programs."""

from libc.stdlib cimport free
from libc.string cimport strlen

from tfbuf_ext.core.base.arena cimport arena_array, arena_copy, clear_arena
from tfbuf_ext.core.base.builtins cimport drop_reference
from tfbuf_ext.core.base.pthread cimport pthread_once, pthread_once_t
from tfbuf_ext.core.base.status cimport BAD_TYPE, BAD_VALUE, fail, new_zeroed
from tfbuf_ext.core.base.vector cimport append, clear_vector, extend
from tfbuf_ext.core.ops.attr cimport ATTR_INT, clear_attr, copy_attr
from tfbuf_ext.core.ops.kernel_cache cimport clear_kernel_cache
from tfbuf_ext.core.ops.op cimport arg_dtype, arg_length
from tfbuf_ext.core.ops.runner cimport begin_call, prepare_call
from tfbuf_ext.core.plugins.plugin_kernels cimport run_plugin
from tfbuf_ext.core.tensor.dtype cimport DTYPE_LIMIT, check_dtype, dtype_name
from tfbuf_ext.core.tensor.handle cimport HOST, check_on_host, release, retain

cdef Handle stand_ins[DTYPE_LIMIT]
cdef pthread_once_t stand_ins_once


cdef Program* new_program(TF_Status* status) noexcept nogil:
    cdef Program* program = <Program*>new_zeroed(sizeof(Program), status)
    if program != NULL:
        program.references = 1
    return program


cdef void release_program(Program* program) noexcept nogil:
    if program == NULL or not drop_reference(&program.references):
        return
    cdef Step* steps = <Step*>program.steps.data
    cdef size_t index
    cdef int attr
    if program.is_function:
        clear_kernel_cache(&program.node_kernels)
    for index in range(program.steps.size // sizeof(Step)):
        for attr in range(steps[index].op.attr_count):
            clear_attr(&steps[index].attrs[attr])
    for index in range(program.constants.size // sizeof(Constant)):
        release((<Constant*>program.constants.data)[index].tensor)
    for index in range(program.callees.size // sizeof(Program*)):
        release_program((<Program**>program.callees.data)[index])
    clear_vector(&program.values)
    clear_vector(&program.steps)
    clear_vector(&program.constants)
    clear_vector(&program.inputs)
    clear_vector(&program.outputs)
    clear_vector(&program.shaped_inputs)
    clear_vector(&program.callees)
    clear_vector(&program.stand_ins)
    clear_arena(&program.arena)
    free(program)


cdef int check_values(
    const Program* program, const int* values, int count, TF_Status* status
) noexcept nogil:
    cdef int index
    for index in range(count):
        if not 0 <= values[index] < value_count(program):
            return fail(status, BAD_VALUE, "the program has no value %d", values[index])
        if value_at(program, values[index]).is_released:
            return fail(status, BAD_VALUE, "value %d has been released", values[index])
    return 0


cdef int add_value(Program* program, int dtype, int maker, TF_Status* status) noexcept nogil:
    cdef Value value = Value(dtype, -1, maker, -1, -1, False)
    if check_dtype(dtype, status) < 0:
        return -1
    if value_count(program) == MAX_VALUES:
        return fail(status, BAD_VALUE, "a program can have at most %d values", <int>MAX_VALUES)
    if append(&program.values, &value, sizeof(Value), status) < 0:
        return -1
    return value_count(program) - 1


cdef int add_input(Program* program, int dtype, TF_Status* status) noexcept nogil:
    cdef int value = add_value(program, dtype, -1, status)
    if value < 0 or append(&program.inputs, &value, sizeof(int), status) < 0:
        return -1
    value_at(program, value).input = int_count(&program.inputs) - 1
    return value


cdef int require_shape(
    Program* program, const char* name, const AttrValue* shape, TF_Status* status
) noexcept nogil:
    if shape.count < 0:
        return 0
    cdef ShapedInput shaped = ShapedInput(
        arena_copy(&program.arena, name, strlen(name), status), shape[0],
        int_count(&program.inputs) - 1
    )
    shaped.shape.text = arena_copy(
        &program.arena, shape.ints, shape.count * sizeof(int64_t), status
    )
    if shaped.name == NULL or shaped.shape.ints == NULL:
        return -1
    return append(&program.shaped_inputs, &shaped, sizeof(ShapedInput), status)


cdef int add_constant(Program* program, Handle* tensor, TF_Status* status) noexcept nogil:
    if check_on_host(tensor, status) < 0:
        return -1
    cdef Constant constant = Constant(tensor, add_value(program, tensor.dtype, -1, status))
    if constant.value < 0 or append(&program.constants, &constant, sizeof(Constant), status) < 0:
        return -1
    retain(tensor)
    return constant.value


cdef void make_stand_ins() noexcept nogil:
    cdef int dtype
    for dtype in range(DTYPE_LIMIT):
        stand_ins[dtype].dtype = dtype
        stand_ins[dtype].device.kind = HOST


cdef Handle* stand_in(int dtype) noexcept nogil:
    pthread_once(&stand_ins_once, make_stand_ins)
    return &stand_ins[dtype]


cdef int begin_op_step(
    Program* program, Call* call, const OpDef* op, const int* inputs, int count, TF_Status* status
) noexcept nogil:
    cdef int index
    program.stand_ins.size = 0
    cdef Handle** handles = <Handle**>extend(&program.stand_ins, count * sizeof(Handle*), status)
    begin_call(call, op, handles, count, status)
    if handles == NULL or check_values(program, inputs, count, status) < 0:
        return -1
    for index in range(count):
        handles[index] = stand_in(value_at(program, inputs[index]).dtype)
    return 0


cdef int prepare_step(Call* call) noexcept nogil:
    cdef const AttrValue* length
    cdef int index
    for index in range(call.op.output_count):
        if call.op.outputs[index].number_attr < 0:
            continue
        length = &call.attrs[call.op.outputs[index].number_attr]
        if length.kind == ATTR_INT and not length.is_list and length.integer > MAX_STEP_OUTPUTS:
            return fail(
                call.status, BAD_VALUE, "%s: a node can have at most %d outputs", call.op.name,
                <int>MAX_STEP_OUTPUTS
            )
    return 0 if call.is_prepared else prepare_call(call)


cdef Step* add_step(
    Program* program, const char* name, const OpDef* op, const int* inputs, int input_count,
    int first_output, TF_Status* status
) noexcept nogil:
    """The outputs are the values from `first_output` on. The attrs are left unset."""
    cdef Arena* arena = &program.arena
    cdef Step step = Step(
        NULL, op, <AttrValue*>arena_array(arena, op.attr_count, sizeof(AttrValue), status),
        <int*>arena_copy(arena, inputs, input_count * sizeof(int), status), input_count,
        first_output, value_count(program) - first_output, -1, False, False, False,
        STEP_PLUGIN if op.kernel == run_plugin else STEP_KERNEL, -1
    )
    cdef int index
    if name != NULL:
        step.name = arena_copy(arena, name, strlen(name), status)
    if step.attrs == NULL or step.inputs == NULL or (name != NULL and step.name == NULL):
        return NULL
    if append(&program.steps, &step, sizeof(Step), status) < 0:
        return NULL
    cdef int number = step_count(program) - 1
    for index in range(input_count):
        # A value that is passed twice has one reference, and a plugin could not tell.
        if step.kind == STEP_PLUGIN and value_at(program, inputs[index]).last_use == number:
            step_at(program, number).forbids_reuse = True
        value_at(program, inputs[index]).last_use = number
    program.widest_step = max(program.widest_step, input_count)
    return step_at(program, number)


cdef int forget_values(Program* program, int first) noexcept nogil:
    """Undoes a step that failed, so that no value is left without a maker."""
    program.values.size = first * sizeof(Value)
    return -1


cdef int add_op_step(
    Program* program, const char* name, Call* call, const int* inputs
) noexcept nogil:
    cdef const OpDef* op = call.op
    cdef int first = value_count(program)
    cdef int index, item, dtype
    if prepare_step(call) < 0:
        return -1
    for index in range(op.output_count):
        for item in range(arg_length(&op.outputs[index], call.attrs)):
            dtype = arg_dtype(&op.outputs[index], call.attrs, item)
            if add_value(program, dtype, step_count(program), call.status) < 0:
                return forget_values(program, first)
    cdef Step* step = add_step(program, name, op, inputs, call.input_count, first, call.status)
    if step == NULL:
        return forget_values(program, first)
    for index in range(op.attr_count):
        if copy_attr(&step.attrs[index], &call.attrs[index], call.status) < 0:
            for item in range(index):
                clear_attr(&step.attrs[item])
            program.steps.size -= sizeof(Step)
            return forget_values(program, first)
    return first


cdef int add_kernel_step(
    Program* program, const char* name, Kernel kernel, void* state, const int* inputs,
    int input_count, const int* dtypes, int output_count, TF_Status* status
) noexcept nogil:
    cdef OpDef* op = <OpDef*>arena_array(&program.arena, 1, sizeof(OpDef), status)
    cdef int first = value_count(program)
    cdef int index
    if op == NULL or check_values(program, inputs, input_count, status) < 0:
        return -1
    op.kernel = kernel
    op.state = state
    for index in range(output_count):
        if add_value(program, dtypes[index], step_count(program), status) < 0:
            return forget_values(program, first)
    if add_step(program, name, op, inputs, input_count, first, status) == NULL:
        return forget_values(program, first)
    return first


cdef void let_die(Program* program, int number, int after) noexcept nogil:
    cdef Value* value = value_at(program, number)
    value.is_released = True
    if after < 0:
        return
    cdef Step* step = step_at(program, after)
    value.death = after
    value.next_dying = step.first_dying
    step.first_dying = number
    if value.last_use == after and number < step.first_output and not step.forbids_reuse:
        step.may_reuse_inputs = True


cdef int release_value(Program* program, int value, TF_Status* status) noexcept nogil:
    if check_values(program, &value, 1, status) < 0:
        return -1
    let_die(program, value, step_count(program) - 1)
    return 0


cdef void find_steps_that_shield(Program* program) noexcept nogil:
    cdef Step* step
    cdef int number, index
    for number in range(step_count(program)):
        step = step_at(program, number)
        for index in range(step.input_count):
            if step.may_reuse_inputs and value_at(program, step.inputs[index]).death != number:
                step.shields_inputs = True


cdef int finish_program(
    Program* program, const int* outputs, int count, bint plans_memory, TF_Status* status
) noexcept nogil:
    cdef int index
    if check_values(program, outputs, count, status) < 0:
        return -1
    if append(&program.outputs, outputs, count * sizeof(int), status) < 0:
        return -1
    clear_vector(&program.stand_ins)
    if plans_memory:
        for index in range(count):
            value_at(program, outputs[index]).last_use = -1
        for index in range(value_count(program)):
            if not value_at(program, index).is_released:
                let_die(program, index, value_at(program, index).last_use)
    find_steps_that_shield(program)
    return 0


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
