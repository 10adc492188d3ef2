"""Compiles elementwise ops into a program for the kernel in `core/kernels/math/fused.pyx`."""

cimport cython
from libc.stdint cimport int64_t

from tfbuf_ext.bindings.base.shapes cimport read_dims
from tfbuf_ext.bindings.base.status cimport raise_status
from tfbuf_ext.bindings.graph.steps cimport StepState, int_array, set_attrs, zeroed
from tfbuf_ext.bindings.ops.dispatch cimport Op
from tfbuf_ext.core.base.status cimport TF_Status, clear_status, init_status
from tfbuf_ext.core.kernels.loops.element_loops cimport MAX_LOOP_INPUTS, ElementLoop, is_costly
from tfbuf_ext.core.kernels.loops.traversal cimport CHEAP_GRAIN, COSTLY_GRAIN
from tfbuf_ext.core.kernels.math.elementwise cimport FUNCTION_BITS, loop_of_call
from tfbuf_ext.core.kernels.math.fused cimport Fusion, Instruction, Origin, fused_kernel
from tfbuf_ext.core.ops.call cimport output_dtype
from tfbuf_ext.core.ops.op cimport Call
from tfbuf_ext.core.ops.runner cimport begin_call, end_call, prepare_call
from tfbuf_ext.core.runtime.program cimport stand_in
from tfbuf_ext.core.tensor.dtype cimport DTYPES
from tfbuf_ext.core.tensor.handle cimport Handle
from tfbuf_ext.core.tensor.strides cimport checked_count

from tfbuf_ext.bindings.base.errors import BadValue

cdef enum:
    # The scratch blocks should stay in the first cache, yet be long enough to repay a call.
    SCRATCH_BYTES = 16 << 10
    SHORTEST_BLOCK = 128
    LONGEST_BLOCK = 512
    COSTLY = CHEAP_GRAIN // COSTLY_GRAIN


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
        # Milliseconds of work. One grain of a long chain can be a large part of that.
        fusion.grains_between_polls = max(256 * CHEAP_GRAIN // cost // fusion.grain, 4)
        return 0
