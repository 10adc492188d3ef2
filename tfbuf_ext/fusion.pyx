"""Fused steps: a register program that runs over the element loops, a block at a time.

The registers are numbered: the inputs, the outputs, the scratch blocks, and last one that stands
for an operand which a loop does not have.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uintptr_t
from libc.stdlib cimport free, malloc

from tfbuf_ext.core.builtins cimport atomic_load, atomic_store
from tfbuf_ext.core.call cimport is_reusable, output_dtype
from tfbuf_ext.core.copy cimport CopyAxis, copy_axes
from tfbuf_ext.core.dtype cimport DTYPES
from tfbuf_ext.core.executor cimport blame_node
from tfbuf_ext.core.handle cimport Handle, allocate_handle, itemsize, retain, same_shape
from tfbuf_ext.core.op cimport Call, OpDef
from tfbuf_ext.core.pool cimport parallel_for
from tfbuf_ext.core.program cimport stand_in
from tfbuf_ext.core.runner cimport begin_call, end_call, prepare_call
from tfbuf_ext.core.status cimport (
    BAD_VALUE, TF_Status, clear_status, fail, init_status, out_of_memory, prefix_failure,
    shape_text
)
from tfbuf_ext.core.strides cimport ALIGNMENT, checked_count
from tfbuf_ext.core.types cimport MAX_RANK
from tfbuf_ext.dispatch cimport Op
from tfbuf_ext.kernels.element_loops cimport FN_POW, MAX_LOOP_INPUTS, ElementLoop, is_costly
from tfbuf_ext.kernels.elementwise cimport FUNCTION_BITS, loop_of_call
from tfbuf_ext.kernels.traversal cimport CHEAP_GRAIN, COSTLY_GRAIN
from tfbuf_ext.shapes cimport read_dims
from tfbuf_ext.status cimport raise_status
from tfbuf_ext.steps cimport StepState, int_array, set_attrs, zeroed

from tfbuf_ext.errors import BadValue

cdef enum:
    # The scratch blocks should stay in the first cache, yet be long enough to repay a call.
    SCRATCH_BYTES = 16 << 10
    SHORTEST_BLOCK = 128
    LONGEST_BLOCK = 512
    STACK_BYTES = 24 << 10
    COSTLY = CHEAP_GRAIN // COSTLY_GRAIN
    NO_FAULT = -1
    MEMORY_FAULT = -2

cdef struct Instruction:
    ElementLoop loop
    int result
    int operands[MAX_LOOP_INPUTS]

cdef struct Origin:
    const char* node
    const OpDef* op

cdef struct Fusion:
    Instruction* instructions
    Origin* origins
    int* last_reads  # the last instruction that reads each input
    int* writers  # the instruction that makes each output
    int* dtypes  # of the outputs
    int instruction_count
    int scratch_count
    int widest  # item size
    int64_t block  # in elements
    int64_t grain
    Handle space  # only its shape and count

cdef struct Run:
    const Fusion* fusion
    const Call* call
    int64_t fault  # the instruction that had no result, or a FAULT


cdef inline bint is_direct(const Handle* input, const Fusion* fusion) noexcept nogil:
    return input.compact and input.count == fusion.space.count


cdef inline bint is_uniform(const Handle* input) noexcept nogil:
    cdef int axis
    for axis in range(input.ndim):
        if input.shape[axis] != 1 and input.strides[axis] != 0:
            return False
    return True


cdef char* gather(
    const Handle* input, const Handle* space, int64_t begin, int64_t count, char* block
) noexcept nogil:
    """The elements [begin, begin + count) of the broadcast input, adjacent, in `block` or not."""
    cdef CopyAxis axes[MAX_RANK]
    cdef int64_t size = itemsize(input)
    cdef int64_t done = 0
    cdef int64_t position, index, inner, step, taken
    cdef int axis, own, outermost
    cdef char* source
    while done < count:
        # The largest box that starts here: whole inner axes, and part of the next.
        position = begin + done
        source = input.data
        inner = taken = 1
        outermost = space.ndim
        for axis in range(space.ndim - 1, -1, -1):
            own = axis - (space.ndim - input.ndim)
            step = 0 if own < 0 or input.shape[own] == 1 else input.strides[own] * size
            index = position % space.shape[axis]
            position //= space.shape[axis]
            source += index * step
            if taken == inner and inner <= count - done:
                outermost = axis
                axes[axis] = CopyAxis(
                    min(space.shape[axis] - index, (count - done) // inner), inner * size, step
                )
                taken = inner * axes[axis].size
            inner *= space.shape[axis]
        if taken == count == axes[space.ndim - 1].size and axes[space.ndim - 1].source_step == size:
            return source
        copy_axes(
            block + done * size, source, axes + outermost, space.ndim - outermost, input.dtype, NULL
        )
        done += taken
    return block


cdef inline int64_t run_block(
    const Fusion* fusion, char** registers, const uint8_t* repeated, int64_t count
) noexcept nogil:
    cdef const char* operands[MAX_LOOP_INPUTS]
    cdef const Instruction* instruction
    cdef int index, first, second, third
    for index in range(fusion.instruction_count):
        instruction = &fusion.instructions[index]
        first = instruction.operands[0]
        second = instruction.operands[1]
        third = instruction.operands[2]
        operands[0] = registers[first]
        operands[1] = registers[second]
        operands[2] = registers[third]
        if instruction.loop(
            registers[instruction.result], operands, count,
            repeated[first] | repeated[second] << 1 | repeated[third] << 2
        ) != 0:
            return index
    return NO_FAULT


cdef int64_t run_blocks(
    const Run* run, char** registers, uint8_t* repeated, char* scratch, size_t block_bytes,
    int64_t begin, int64_t end
) noexcept nogil:
    cdef const Fusion* fusion = run.fusion
    cdef const Call* call = run.call
    cdef int first_scratch = call.input_count + call.output_count
    cdef const Handle* handle
    cdef char* gathered
    cdef int64_t count
    cdef int64_t fault = NO_FAULT
    cdef int index
    for index in range(call.input_count):
        handle = call.inputs[index]
        registers[index] = handle.data
        repeated[index] = not is_direct(handle, fusion) and is_uniform(handle)
    for index in range(call.input_count, first_scratch + fusion.scratch_count + 1):
        repeated[index] = False
    for index in range(fusion.scratch_count + 1):
        registers[first_scratch + index] = scratch + index * block_bytes
    while begin < end and fault == NO_FAULT:
        count = min(fusion.block, end - begin)
        gathered = scratch + fusion.scratch_count * block_bytes
        for index in range(call.input_count):
            handle = call.inputs[index]
            if is_direct(handle, fusion):
                registers[index] = handle.data + begin * itemsize(handle)
            elif not repeated[index]:
                registers[index] = gather(handle, &fusion.space, begin, count, gathered)
                gathered += block_bytes
        for index in range(call.output_count):
            handle = call.outputs[index]
            registers[call.input_count + index] = handle.data + begin * itemsize(handle)
        fault = run_block(fusion, registers, repeated, count)
        begin += count
    return fault


cdef inline size_t padded(size_t nbytes) noexcept nogil:
    return (nbytes + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT


cdef void run_range(void* context, int64_t begin, int64_t end) noexcept nogil:
    cdef Run* run = <Run*>context
    cdef const Fusion* fusion = run.fusion
    cdef const Call* call = run.call
    cdef size_t blocks = fusion.scratch_count
    cdef int index
    for index in range(call.input_count):
        blocks += not is_direct(call.inputs[index], fusion) and not is_uniform(call.inputs[index])
    cdef size_t block_bytes = padded(fusion.block * fusion.widest)
    cdef size_t registers = call.input_count + call.output_count + fusion.scratch_count + 1
    cdef size_t needed = ALIGNMENT + blocks * block_bytes + registers * (sizeof(char*) + 1)
    cdef char on_stack[STACK_BYTES]
    cdef char* memory = <char*>on_stack if needed <= STACK_BYTES else <char*>malloc(needed)
    cdef char* scratch = <char*>padded(<uintptr_t>memory)
    cdef char** pointers
    cdef int64_t fault = MEMORY_FAULT
    if memory != NULL:
        pointers = <char**>(scratch + blocks * block_bytes)
        fault = run_blocks(
            run, pointers, <uint8_t*>(pointers + registers), scratch, block_bytes, begin, end
        )
    if needed > STACK_BYTES:
        free(memory)
    if fault != NO_FAULT:
        atomic_store(&run.fault, fault)


cdef bint broadcasts(const Handle* input, const Handle* space) noexcept nogil:
    cdef int extra = space.ndim - input.ndim
    cdef int axis
    if extra < 0:
        return False
    for axis in range(input.ndim):
        if input.shape[axis] != 1 and input.shape[axis] != space.shape[extra + axis]:
            return False
    return True


cdef Handle* output_memory(Call* call, const Fusion* fusion, int output, int* input) noexcept nogil:
    """Takes over a dying input that nothing reads any more, searching on from `input`."""
    cdef Handle* candidate
    while call.may_reuse_inputs and input[0] < call.input_count:
        candidate = call.inputs[input[0]]
        input[0] += 1
        if (
            candidate.dtype == fusion.dtypes[output]
            and fusion.last_reads[input[0] - 1] <= fusion.writers[output]
            and is_reusable(call, input[0] - 1)
            and same_shape(candidate, &fusion.space)
        ):
            return retain(candidate)
    return allocate_handle(
        fusion.dtypes[output], fusion.space.shape, fusion.space.ndim, call.status
    )


cdef int fused_kernel(Call* call) noexcept nogil:
    cdef const Fusion* fusion = <Fusion*>call.op.state
    cdef const Handle* input
    cdef int index
    for index in range(call.input_count):
        input = call.inputs[index]
        if not broadcasts(input, &fusion.space):
            fail(
                call.status, BAD_VALUE, "shape %s does not broadcast to the traced shape %s",
                shape_text(input.shape, input.ndim).text,
                shape_text(fusion.space.shape, fusion.space.ndim).text
            )
            return blame_node(call.status, fusion.origins[fusion.last_reads[index]].node)
    cdef int searched = 0
    for index in range(call.output_count):
        call.outputs[index] = output_memory(call, fusion, index, &searched)
        if call.outputs[index] == NULL:
            return blame_node(call.status, fusion.origins[fusion.writers[index]].node)

    cdef Run run = Run(fusion, call, NO_FAULT)
    if fusion.space.count >= 2 * fusion.grain:
        parallel_for(fusion.space.count, fusion.grain, run_range, &run)
    else:
        run_range(&run, 0, fusion.space.count)
    cdef int64_t fault = atomic_load(&run.fault)
    if fault == NO_FAULT:
        return 0
    if fault == MEMORY_FAULT:
        return out_of_memory(call.status, fusion.scratch_count * fusion.block * fusion.widest)
    cdef Origin origin = fusion.origins[fault]
    if origin.op.variant & FUNCTION_BITS == FN_POW:
        fail(call.status, BAD_VALUE, "an integer cannot be raised to a negative power")
    else:
        fail(call.status, BAD_VALUE, "integer division by zero")
    prefix_failure(call.status, origin.op.name)
    return blame_node(call.status, origin.node)


cdef int find_loop(Op op, list dtypes, object attrs, ElementLoop* loop) except -1:
    """Returns the result's dtype, or 0 if the op is not one loop."""
    cdef Handle* inputs[MAX_LOOP_INPUTS]
    cdef TF_Status status
    cdef Call call
    cdef int index
    if op.native == NULL or len(dtypes) > MAX_LOOP_INPUTS:
        return 0
    for index in range(len(dtypes)):
        inputs[index] = stand_in(dtypes[index])
    init_status(&status)
    begin_call(&call, op.native, inputs, len(dtypes), &status)
    memory = []
    try:
        set_attrs(&call, attrs, memory)
        loop[0] = NULL if prepare_call(&call) < 0 else loop_of_call(&call)
        return 0 if loop[0] == NULL else output_dtype(&call, 0)
    finally:
        end_call(&call)
        clear_status(&status)


def has_loop(Op op not None, list dtypes, attrs):
    cdef ElementLoop loop
    return find_loop(op, dtypes, attrs, &loop) != 0


@cython.final
cdef class FusedStep(StepState):
    cdef Fusion fusion

    def __init__(self, shape, list inputs, list input_dtypes, list instructions, list outputs):
        cdef Fusion* fusion = &self.fusion
        self.kernel = fused_kernel
        self.state = fusion
        cdef int first_result = len(inputs)
        cdef int total = first_result + len(instructions)
        if not outputs or len({*outputs}) != len(outputs) or not (
            first_result <= min(outputs) and max(outputs) < total
        ):
            raise BadValue("the outputs of a fused step must be distinct results of instructions")
        cdef list dtypes = list(input_dtypes)
        cdef list last_reads = [0] * total
        cost = self.find_loops(instructions, dtypes, last_reads)
        self.assign_registers(instructions, outputs, dtypes, last_reads)

        # One value may be given twice, and its memory is free only when both are done with.
        latest = {}
        for value, last in zip(inputs, last_reads):
            latest[value] = max(last, latest.get(value, 0))
        self.dtypes = [dtypes[output] for output in outputs]
        fusion.dtypes = int_array(self.dtypes, self.memory)
        fusion.last_reads = int_array([latest[value] for value in inputs], self.memory)
        fusion.writers = int_array([output - first_result for output in outputs], self.memory)
        fusion.widest = max([DTYPES[<int>dtype].size for dtype in dtypes])
        self.plan_blocks(shape, cost)

    cdef int64_t find_loops(self, list instructions, list dtypes, list last_reads) except -1:
        """Appends each result's dtype. Returns the work for an element, in additions."""
        cdef Fusion* fusion = &self.fusion
        cdef int64_t cost = 0
        cdef int index, dtype
        cdef Op op
        cdef bytes node
        fusion.instruction_count = len(instructions)
        fusion.instructions = <Instruction*>zeroed(
            len(instructions), sizeof(Instruction), self.memory
        )
        fusion.origins = <Origin*>zeroed(len(instructions), sizeof(Origin), self.memory)
        for index in range(len(instructions)):
            name, given, operands, attrs = instructions[index]
            op = <Op?>given
            for operand in operands:
                if not 0 <= operand < len(dtypes):
                    raise BadValue(f"node {name!r} reads {operand}, which is not yet computed")
                last_reads[operand] = index
            dtype = find_loop(
                op, [dtypes[operand] for operand in operands], attrs,
                &fusion.instructions[index].loop
            )
            if dtype == 0:
                raise BadValue(f"node {name!r}: {op.name} cannot be fused")
            dtypes.append(dtype)
            node = name.encode()
            self.memory.append(node)
            fusion.origins[index] = Origin(node, op.native)
            cost += COSTLY if is_costly(op.native.variant & FUNCTION_BITS) else 1
        return cost

    cdef int assign_registers(
        self, list instructions, list outputs, list dtypes, list last_reads
    ) except -1:
        cdef Fusion* fusion = &self.fusion
        cdef int first_result = len(dtypes) - len(instructions)
        cdef int first_scratch = first_result + len(outputs)
        cdef int index, slot, result
        cdef list registers = list(range(first_result)) + [None] * len(instructions)
        for index in range(len(outputs)):
            registers[outputs[index]] = first_result + index
        cdef list unused = []
        for index in range(len(instructions)):
            result = first_result + index
            size = DTYPES[<int>dtypes[result]].size
            freed_later = []
            for operand in {*instructions[index][2]}:
                if last_reads[operand] == index and registers[operand] >= first_scratch:
                    # A loop can work in place only between elements of one size.
                    same_size = DTYPES[<int>dtypes[operand]].size == size
                    (unused if same_size else freed_later).append(registers[operand])
            if registers[result] is None:
                if not unused:
                    unused.append(first_scratch + fusion.scratch_count)
                    fusion.scratch_count += 1
                registers[result] = unused.pop()
                if last_reads[result] <= index:
                    freed_later.append(registers[result])
            unused += freed_later
        for index in range(len(instructions)):
            operands = instructions[index][2]
            fusion.instructions[index].result = registers[first_result + index]
            for slot in range(MAX_LOOP_INPUTS):
                fusion.instructions[index].operands[slot] = (
                    registers[operands[slot]] if slot < len(operands)
                    else first_scratch + fusion.scratch_count
                )
        return 0

    cdef int plan_blocks(self, object shape, int64_t cost) except -1:
        cdef Fusion* fusion = &self.fusion
        cdef TF_Status status
        init_status(&status)
        shape = tuple(shape)
        fusion.space.shape = <int64_t*>zeroed(len(shape), sizeof(int64_t), self.memory)
        fusion.space.ndim = read_dims(shape, fusion.space.shape, "shape")
        fusion.space.count = checked_count(
            fusion.space.shape, fusion.space.ndim, fusion.widest, &status
        )
        if fusion.space.count < 0:
            raise_status(&status)
        cdef int64_t block = LONGEST_BLOCK
        while block > SHORTEST_BLOCK and (
            block * fusion.widest * fusion.scratch_count > SCRATCH_BYTES
        ):
            block //= 2
        fusion.block = min(block, fusion.space.count)
        fusion.grain = max(4 * CHEAP_GRAIN // cost // block, 1) * block
        return 0
