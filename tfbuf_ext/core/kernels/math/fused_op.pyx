"""The op that runs fused elementwise ops, and compiling its recipe into a register program."""

from libc.stdint cimport int64_t
from libc.stdlib cimport free

from tfbuf_ext.core.base.arena cimport arena_array, clear_arena
from tfbuf_ext.core.base.status cimport new_zeroed
from tfbuf_ext.core.kernels.loops.element_loops cimport MAX_LOOP_INPUTS, is_costly
from tfbuf_ext.core.kernels.loops.traversal cimport CHEAP_GRAIN, COSTLY_GRAIN
from tfbuf_ext.core.kernels.math.elementwise cimport FUNCTION_BITS
from tfbuf_ext.core.kernels.math.fused cimport Fusion, Instruction, Member, Recipe, fused_kernel
from tfbuf_ext.core.ops.definitions cimport define_untyped_op
from tfbuf_ext.core.ops.op cimport Call, Kernel
from tfbuf_ext.core.ops.registry cimport published_op
from tfbuf_ext.core.tensor.dtype cimport DTYPES

cdef enum:
    # The scratch blocks should stay in the first cache, yet be long enough to repay a call.
    SCRATCH_BYTES = 16 << 10
    SHORTEST_BLOCK = 128
    LONGEST_BLOCK = 512
    COSTLY = CHEAP_GRAIN // COSTLY_GRAIN
    NO_REGISTER = -1

# The state of assign_registers.
cdef struct Allocator:
    Fusion* fusion
    int input_count
    int first_scratch
    int* registers  # of each operand
    int* unused  # a stack of scratch registers
    int unused_count


cdef void find_last_reads(Fusion* fusion) noexcept nogil:
    cdef const Member* member
    cdef int number, slot
    for number in range(fusion.instruction_count):
        member = &fusion.recipe.members[number]
        for slot in range(member.operand_count):
            fusion.last_reads[member.operands[slot]] = number


cdef inline void give_up(Allocator* allocator, int scratch) noexcept nogil:
    allocator.unused[allocator.unused_count] = scratch
    allocator.unused_count += 1


cdef void free_operands(Allocator* allocator, int number, bint of_same_size) noexcept nogil:
    """Frees the scratch registers that this member is the last to read."""
    cdef const Member* members = allocator.fusion.recipe.members
    cdef int size = DTYPES[members[number].dtype].size
    cdef int slot, operand, scratch
    for slot in range(members[number].operand_count):
        operand = members[number].operands[slot]
        scratch = allocator.registers[operand]
        if scratch < allocator.first_scratch or allocator.fusion.last_reads[operand] != number:
            continue
        if (DTYPES[members[operand - allocator.input_count].dtype].size == size) == of_same_size:
            give_up(allocator, scratch)
            allocator.fusion.last_reads[operand] = -1  # it may be another operand too


cdef void assign_register(Allocator* allocator, int number) noexcept nogil:
    cdef Fusion* fusion = allocator.fusion
    cdef int result = allocator.input_count + number
    # A loop can work in place only between elements of one size.
    free_operands(allocator, number, True)
    if allocator.registers[result] == NO_REGISTER:
        if allocator.unused_count == 0:
            give_up(allocator, allocator.first_scratch + fusion.scratch_count)
            fusion.scratch_count += 1
        allocator.unused_count -= 1
        allocator.registers[result] = allocator.unused[allocator.unused_count]
        if fusion.last_reads[result] <= number:  # nothing reads it
            give_up(allocator, allocator.registers[result])
    free_operands(allocator, number, False)


cdef void write_instructions(const Allocator* allocator) noexcept nogil:
    cdef Fusion* fusion = allocator.fusion
    cdef int absent = allocator.first_scratch + fusion.scratch_count
    cdef const Member* member
    cdef Instruction* instruction
    cdef int number, slot
    for number in range(fusion.instruction_count):
        member = &fusion.recipe.members[number]
        instruction = &fusion.instructions[number]
        instruction.loop = member.loop
        instruction.result = allocator.registers[allocator.input_count + number]
        for slot in range(MAX_LOOP_INPUTS):
            instruction.operands[slot] = absent
        for slot in range(member.operand_count):
            instruction.operands[slot] = allocator.registers[member.operands[slot]]


cdef int assign_registers(Fusion* fusion, const Call* call) noexcept nogil:
    cdef int inputs = call.input_count
    cdef int operands = inputs + fusion.instruction_count
    cdef int* registers = <int*>new_zeroed(2 * sizeof(int) * operands, call.status)
    cdef int index
    if registers == NULL:
        return -1
    cdef Allocator allocator = Allocator(
        fusion, inputs, inputs + call.output_count, registers, registers + operands, 0
    )
    for index in range(operands):
        registers[index] = index if index < inputs else NO_REGISTER
    for index in range(call.output_count):
        registers[inputs + fusion.recipe.writers[index]] = inputs + index
    for index in range(fusion.instruction_count):
        assign_register(&allocator, index)
    write_instructions(&allocator)
    free(registers)
    return 0


cdef void size_blocks(Fusion* fusion, const Call* call) noexcept nogil:
    cdef const Member* member
    cdef int64_t cost = 0  # of one element, in additions
    cdef int index
    for index in range(call.input_count):
        fusion.widest = max(fusion.widest, DTYPES[call.inputs[index].dtype].size)
    for index in range(fusion.instruction_count):
        member = &fusion.recipe.members[index]
        fusion.widest = max(fusion.widest, DTYPES[member.dtype].size)
        cost += COSTLY if is_costly(member.op.variant & FUNCTION_BITS) else 1
    cdef int64_t block = LONGEST_BLOCK
    while block > SHORTEST_BLOCK and block * fusion.widest * fusion.scratch_count > SCRATCH_BYTES:
        block //= 2
    fusion.block = block
    fusion.grain = max(4 * CHEAP_GRAIN // cost // block, 1) * block
    # Milliseconds of work. One grain of a long chain can be a large part of that.
    fusion.grains_between_polls = max(256 * CHEAP_GRAIN // cost // fusion.grain, 4)


cdef void destroy_fusion(void* fusion) noexcept nogil:
    clear_arena(&(<Fusion*>fusion).arena)
    free(fusion)


cdef void* create_fusion(const Call* call) noexcept nogil:
    cdef Fusion* fusion = <Fusion*>new_zeroed(sizeof(Fusion), call.status)
    if fusion == NULL:
        return NULL
    fusion.recipe = <const Recipe*>call.state
    cdef int count = fusion.recipe.member_count
    fusion.instruction_count = count
    fusion.instructions = <Instruction*>arena_array(
        &fusion.arena, count, sizeof(Instruction), call.status
    )
    fusion.last_reads = <int*>arena_array(
        &fusion.arena, call.input_count + count, sizeof(int), call.status
    )
    if fusion.instructions != NULL and fusion.last_reads != NULL:
        find_last_reads(fusion)
        if assign_registers(fusion, call) == 0:
            size_blocks(fusion, call)
            return fusion
    destroy_fusion(fusion)
    return NULL


cdef void register_fused_op() noexcept nogil:
    # In lower case, so that it takes no name that a user's op could have.
    define_untyped_op("fused", Kernel(fused_kernel, create_fusion, destroy_fusion))


cdef const OpDef* fused_op() noexcept nogil:
    return published_op("fused")
