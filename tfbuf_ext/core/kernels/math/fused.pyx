"""Runs a fused step: each instruction in turn on one block of elements, and then the next block."""

from libc.stdint cimport uint8_t, uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from tfbuf_ext.core.base.builtins cimport atomic_store
from tfbuf_ext.core.base.pool cimport parallel_for, thread_count
from tfbuf_ext.core.base.status cimport BAD_VALUE, fail, out_of_memory, prefix_failure, shape_text
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.kernels.loops.tiling cimport (
    REPEATED, STAGED, Tile, Tiling, access_to, address_at, locate_tile, next_run, plan_tiling,
    stage_tile
)
from tfbuf_ext.core.kernels.loops.traversal cimport divide_up
from tfbuf_ext.core.kernels.math.elementwise cimport broadcast_shape, fail_broadcast, fail_element
from tfbuf_ext.core.ops.call cimport add_node_name_to_error, is_reusable, poll_run
from tfbuf_ext.core.ops.shape_function cimport UNKNOWN, PartialShape, make_stand_in
from tfbuf_ext.core.tensor.handle cimport allocate_handle, itemsize, retain, same_shape
from tfbuf_ext.core.tensor.strides cimport ALIGNMENT

cdef enum:
    STACK_BYTES = 20 << 10  # more comes from the heap, so that a small stack will do
    NO_FAULT = -1

cdef struct Job:
    const Fusion* fusion
    const Call* call
    const Handle* space  # only its shape and count
    int64_t block  # in elements
    const Tiling* tiling  # NULL if the whole space is one run
    int64_t first  # of the batch in hand, in the units of run_range
    int64_t fault  # an instruction that had no result
    int64_t missing_bytes  # if a thread could not get its memory

# What one thread works in.
cdef struct Frame:
    char** registers
    uint8_t* repeated  # for each register
    uint8_t* staged  # for each input
    char* stage  # their copies of a tile, one after another


cdef inline int64_t run_block(const Fusion* fusion, Frame frame, int64_t count) noexcept nogil:
    cdef char** registers = frame.registers
    cdef const uint8_t* repeated = frame.repeated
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


cdef int64_t run_blocks(const Job* job, Frame frame, int64_t count) noexcept nogil:
    """Computes one run, from where the registers of the inputs and outputs point."""
    cdef const Call* call = job.call
    cdef int64_t block = job.block
    cdef int64_t fault
    cdef int index
    while True:
        fault = run_block(job.fusion, frame, min(block, count))
        count -= block
        if count <= 0 or fault != NO_FAULT:
            return fault
        for index in range(call.input_count):
            if not frame.repeated[index]:
                frame.registers[index] += block * itemsize(call.inputs[index])
        for index in range(call.output_count):
            frame.registers[call.input_count + index] += block * itemsize(call.outputs[index])


cdef int64_t run_flat(const Job* job, Frame frame, int64_t begin, int64_t end) noexcept nogil:
    cdef const Call* call = job.call
    cdef const Handle* handle
    cdef int index
    for index in range(call.input_count):
        handle = call.inputs[index]
        frame.repeated[index] = handle.count == 1
        frame.registers[index] = handle.data + (begin * itemsize(handle) if handle.count > 1 else 0)
    for index in range(call.output_count):
        handle = call.outputs[index]
        frame.registers[call.input_count + index] = handle.data + begin * itemsize(handle)
    return run_blocks(job, frame, end - begin)


cdef inline size_t padded(size_t nbytes) noexcept nogil:
    return (nbytes + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT


cdef inline size_t staged_pitch(const Tiling* tiling, const Handle* input) noexcept nogil:
    """An odd number of cache lines, so that the runs fall in different sets."""
    return padded(tiling.length * itemsize(input)) | ALIGNMENT


cdef int64_t run_tile(const Job* job, Frame frame, const Tile* tile) noexcept nogil:
    cdef const Call* call = job.call
    cdef const Tiling* tiling = job.tiling
    cdef int ndim = tiling.space.ndim
    cdef int64_t position[MAX_RANK]
    cdef const Handle* input
    cdef char* stage
    cdef int64_t run, pitch, fault
    cdef int index
    memcpy(position, tile.corner, ndim * sizeof(int64_t))
    for run in range(tile.runs):
        stage = frame.stage
        for index in range(call.input_count):
            input = call.inputs[index]
            if not frame.staged[index]:
                frame.registers[index] = address_at(input, position, ndim)
                continue
            pitch = staged_pitch(tiling, input)
            if run == 0:
                stage_tile(tiling, tile, input, stage, pitch)
            frame.registers[index] = stage + run * pitch
            stage += tiling.runs * pitch
        for index in range(call.output_count):
            frame.registers[call.input_count + index] = address_at(
                call.outputs[index], position, ndim
            )
        fault = run_blocks(job, frame, tile.length)
        if fault != NO_FAULT:
            return fault
        next_run(tiling, tile, position)
    return NO_FAULT


cdef int64_t run_tiles(const Job* job, Frame frame, int64_t begin, int64_t end) noexcept nogil:
    cdef int64_t fault = NO_FAULT
    cdef Tile tile
    cdef int index, access
    for index in range(job.call.input_count):
        access = access_to(job.tiling, job.call.inputs[index])
        frame.repeated[index] = access == REPEATED
        frame.staged[index] = access == STAGED
    while begin < end and fault == NO_FAULT:
        locate_tile(job.tiling, begin, &tile)
        fault = run_tile(job, frame, &tile)
        begin += 1
    return fault


cdef size_t stage_size(const Job* job) noexcept nogil:
    cdef size_t size = 0
    cdef int index
    if job.tiling != NULL:
        for index in range(job.call.input_count):
            if access_to(job.tiling, job.call.inputs[index]) == STAGED:
                size += job.tiling.runs * staged_pitch(job.tiling, job.call.inputs[index])
    return size


cdef void run_range(void* context, int64_t begin, int64_t end) noexcept nogil:
    """The range counts tiles, if there are any, and otherwise elements."""
    cdef Job* job = <Job*>context
    cdef size_t first_scratch = job.call.input_count + job.call.output_count
    cdef size_t registers = first_scratch + job.fusion.scratch_count + 1
    cdef size_t block_bytes = padded(job.block * job.fusion.widest)
    cdef size_t scratch_bytes = job.fusion.scratch_count * block_bytes
    cdef size_t buffer_bytes = scratch_bytes + stage_size(job)
    cdef size_t needed = ALIGNMENT + buffer_bytes + registers * (sizeof(char*) + 2)
    cdef char on_stack[STACK_BYTES]
    cdef char* memory = <char*>on_stack if needed <= STACK_BYTES else <char*>malloc(needed)
    if memory == NULL:
        atomic_store(&job.missing_bytes, needed)
        return

    cdef char* scratch = <char*>padded(<uintptr_t>memory)
    cdef Frame frame
    cdef size_t index
    frame.stage = scratch + scratch_bytes
    frame.registers = <char**>(scratch + buffer_bytes)
    frame.repeated = <uint8_t*>(frame.registers + registers)
    frame.staged = frame.repeated + registers
    for index in range(<size_t>job.call.input_count, registers):
        frame.repeated[index] = False
    for index in range(first_scratch, registers):
        frame.registers[index] = scratch + (index - first_scratch) * block_bytes
    cdef int64_t fault = (
        run_flat(job, frame, begin, end) if job.tiling == NULL
        else run_tiles(job, frame, begin, end)
    )
    if fault != NO_FAULT:
        atomic_store(&job.fault, fault)
    if needed > STACK_BYTES:
        free(memory)


cdef inline bint is_flat(const Call* call, const Handle* space) noexcept nogil:
    cdef const Handle* input
    cdef int index
    for index in range(call.input_count):
        input = call.inputs[index]
        if input.count != 1 and not (input.compact and input.count == space.count):
            return False
    return True


cdef void run_in_batch(void* context, int64_t begin, int64_t end) noexcept nogil:
    cdef int64_t first = (<Job*>context).first
    run_range(context, first + begin, first + end)


cdef int run_job(Job* job) noexcept nogil:
    """Long work goes in batches, between which Ctrl-C can stop it."""
    cdef const Handle* space = job.space
    cdef int64_t count = space.count
    cdef int64_t grain = job.fusion.grain
    cdef Tiling tiling
    if not is_flat(job.call, space):
        plan_tiling(&tiling, space, job.call.inputs, job.call.input_count)
        job.tiling = &tiling
        count = tiling.count
        grain = divide_up(grain, tiling.runs * tiling.length)
    if count < 2 * grain:
        run_range(job, 0, count)
        return 0
    cdef int64_t batch = grain * job.fusion.grains_between_polls * thread_count()
    while True:
        parallel_for(min(batch, count - job.first), grain, run_in_batch, job)
        job.first += batch
        if job.first >= count:
            return 0
        if poll_run(job.call) < 0:
            return -1


cdef bint broadcasts(const Handle* input, const Handle* space) noexcept nogil:
    cdef int extra = space.ndim - input.ndim
    cdef int axis
    if extra < 0:
        return False
    for axis in range(input.ndim):
        if input.shape[axis] != 1 and input.shape[axis] != space.shape[extra + axis]:
            return False
    return True


cdef Handle* output_memory(Call* call, const Handle* space, int output, int* input) noexcept nogil:
    """Takes over a dying input that nothing reads any more, searching on from `input`."""
    cdef const Fusion* fusion = <Fusion*>call.state
    cdef int writer = fusion.recipe.writers[output]
    cdef int dtype = fusion.recipe.members[writer].dtype
    cdef Handle* candidate
    while call.may_reuse_inputs and input[0] < call.input_count:
        candidate = call.inputs[input[0]]
        input[0] += 1
        if (
            candidate.dtype == dtype
            and fusion.last_reads[input[0] - 1] <= writer
            and is_reusable(call, input[0] - 1)
            and same_shape(candidate, space)
        ):
            return retain(candidate)
    return allocate_handle(dtype, space.shape, space.ndim, call.status)


cdef int fail_in_member(const Call* call, int number) noexcept nogil:
    """Makes the failure read as it would if the member had run by itself."""
    cdef const Member* member = &(<Fusion*>call.state).recipe.members[number]
    prefix_failure(call.status, member.op.name)
    return add_node_name_to_error(call.status, member.node_name)


cdef int run_over(Call* call, const Handle* space) noexcept nogil:
    cdef const Fusion* fusion = <Fusion*>call.state
    cdef const Handle* input
    cdef int index
    for index in range(call.input_count):
        input = call.inputs[index]
        if not broadcasts(input, space):
            fail(
                call.status, BAD_VALUE, "shape %s does not broadcast to the traced shape %s",
                shape_text(input.shape, input.ndim).text, shape_text(space.shape, space.ndim).text
            )
            return fail_in_member(call, fusion.last_reads[index])
    cdef int searched = 0
    for index in range(call.output_count):
        call.outputs[index] = output_memory(call, space, index, &searched)
        if call.outputs[index] == NULL:
            return fail_in_member(call, fusion.recipe.writers[index])

    cdef Job job = Job(fusion, call, space, min(fusion.block, space.count), NULL, 0, NO_FAULT, 0)
    if space.count > 0 and run_job(&job) < 0:
        return -1
    if job.missing_bytes != 0:
        return out_of_memory(call.status, job.missing_bytes)
    if job.fault == NO_FAULT:
        return 0
    fail_element(call.status, fusion.recipe.members[job.fault].op)
    return fail_in_member(call, job.fault)


cdef int run_over_first_members_shape(Call* call) noexcept nogil:
    cdef const Member* first = &(<Fusion*>call.state).recipe.members[0]
    cdef Handle* operands[MAX_LOOP_INPUTS]
    cdef int64_t shape[MAX_RANK]
    cdef Handle space
    cdef int index
    for index in range(first.operand_count):
        operands[index] = call.inputs[first.operands[index]]
    cdef int ndim = broadcast_shape(operands, first.operand_count, shape)
    if ndim < 0:
        fail_broadcast(operands, first.operand_count, call.status)
        return fail_in_member(call, 0)
    make_stand_in(&space, first.dtype, PartialShape(ndim, &shape[0]))
    return run_over(call, &space)


cdef int fused_kernel(Call* call) noexcept nogil:
    cdef const Handle* space = &(<Fusion*>call.state).recipe.space
    return run_over_first_members_shape(call) if space.count == UNKNOWN else run_over(call, space)
