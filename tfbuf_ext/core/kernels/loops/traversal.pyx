"""Runs an inner loop, which knows only runs and single elements, over tensors of any layout.

The work is cut into tiles. A tile's columns lie along the last axis, and its rows along one other.
An operand whose part of a tile the loop cannot read as it lies passes through a small buffer.
"""

from libc.stdlib cimport free, llabs, malloc

from tfbuf_ext.core.base.builtins cimport atomic_store
from tfbuf_ext.core.base.pool cimport parallel_for
from tfbuf_ext.core.base.status cimport out_of_memory
from tfbuf_ext.core.kernels.loops.element_loops cimport MAX_LOOP_INPUTS
from tfbuf_ext.core.tensor.copy cimport CopyAxis, copy_loops

cdef enum:
    MAX_OPERANDS = 4  # the inputs, then the output
    MAX_AXES = 64  # of two or more elements each, in a tensor whose count is an int64
    BUFFER_BYTES = 16384  # at most, for each operand
    CACHE_LINE = 64
    STACK_BYTES = 20 << 10  # more buffers come from the heap, so that a small stack will do
    SHORT_ROW = 16  # below this, packing rows together costs less than a call for each
    FEW_ROWS = 8
    SMALL_TILE = 64
    TRANSPOSED_COLUMNS = 64

# Steps are in bytes, with one for each operand.
cdef struct Axis:
    int64_t size
    int64_t steps[MAX_OPERANDS]

cdef struct Operand:
    char* data
    int64_t itemsize
    bint buffered

cdef struct Plan:
    ElementLoop loop
    int input_count
    unsigned int repeated
    int64_t failed
    int64_t lacked_memory
    Operand operands[MAX_OPERANDS]
    # The rest is for tiles.
    Axis rows
    Axis columns
    int64_t tile_rows
    int64_t tile_columns
    int64_t buffer_bytes  # for all the operands of a tile
    bint joins_rows  # so that one call of the loop does a whole tile
    int outer_count
    Axis outer[MAX_AXES]

# A tile of one operand.
cdef struct Grid:
    char* data
    int64_t row_step
    int64_t column_step


cdef void run_range(void* context, int64_t begin, int64_t end) noexcept nogil:
    cdef Plan* plan = <Plan*>context
    cdef const char* inputs[MAX_LOOP_INPUTS]
    cdef const Operand* operand
    cdef int index
    for index in range(plan.input_count):
        operand = &plan.operands[index]
        inputs[index] = operand.data
        if not (plan.repeated >> index) & 1:
            inputs[index] += begin * operand.itemsize
    operand = &plan.operands[plan.input_count]
    if plan.loop(operand.data + begin * operand.itemsize, inputs, end - begin, plan.repeated):
        atomic_store(&plan.failed, 1)


cdef void merge_axes(Plan* plan, Handle** inputs, Handle* out) noexcept nogil:
    """Drops axes of size 1, and joins those that every operand walks as one."""
    cdef int axis, index
    cdef bint continues
    cdef Axis* last = plan.outer - 1
    cdef Axis current
    for axis in range(out.ndim):
        current.size = out.shape[axis]
        if current.size == 1:
            continue
        continues = last >= plan.outer
        for index in range(plan.input_count + 1):
            current.steps[index] = step_along(
                inputs[index] if index < plan.input_count else out, axis, out.ndim
            )
            continues = continues and last.steps[index] == current.steps[index] * current.size
        if continues:
            current.size *= last.size
        else:
            last += 1
        last[0] = current
    plan.outer_count = last + 1 - plan.outer


cdef Axis take_axis(Plan* plan, int axis) noexcept nogil:
    """Removes an axis from the outer ones. If there is none, one of size 1 stands in."""
    cdef Axis taken
    cdef int index
    if axis < 0:
        taken.size = 1
        for index in range(<int>MAX_OPERANDS):
            taken.steps[index] = 0
        return taken
    taken = plan.outer[axis]
    plan.outer_count -= 1
    for index in range(axis, plan.outer_count):
        plan.outer[index] = plan.outer[index + 1]
    return taken


cdef int transposed_axis(const Plan* plan) noexcept nogil:
    """An axis along which an operand is denser than along the columns, or -1."""
    cdef int best = -1
    cdef int axis, index
    cdef int64_t step, shortest
    for index in range(plan.input_count + 1):
        shortest = llabs(plan.columns.steps[index])
        for axis in range(plan.outer_count):
            step = llabs(plan.outer[axis].steps[index])
            if 0 < step < shortest:
                best, shortest = axis, step
        if best >= 0:
            break
    return best


cdef int long_enough_axis(const Plan* plan) noexcept nogil:
    """The innermost axis that makes a tile worth its overhead, or else the longest, or -1."""
    cdef int best = plan.outer_count - 1
    cdef int axis
    for axis in range(plan.outer_count - 1, -1, -1):
        if plan.outer[axis].size * plan.columns.size >= SMALL_TILE:
            return axis
        if plan.outer[axis].size > plan.outer[best].size:
            best = axis
    return best


cdef int64_t choose_buffers(Plan* plan) noexcept nogil:
    """Returns the largest element size that needs a buffer, or 0."""
    cdef int64_t largest = 0
    cdef int64_t step
    cdef Operand* operand
    cdef bint even
    cdef int index
    plan.repeated = 0
    for index in range(plan.input_count + 1):
        operand = &plan.operands[index]
        step = plan.columns.steps[index]
        even = not plan.joins_rows or plan.rows.steps[index] == step * plan.columns.size
        operand.buffered = False
        if even and step == 0 and index < plan.input_count:
            plan.repeated |= 1 << index
        elif not even or step != operand.itemsize:
            operand.buffered = True
            largest = max(largest, operand.itemsize)
    return largest


cdef inline int64_t whole_lines(int64_t nbytes) noexcept nogil:
    return (nbytes + CACHE_LINE - 1) & -CACHE_LINE


cdef void plan_tiles(Plan* plan, int64_t grain) noexcept nogil:
    plan.columns = take_axis(plan, plan.outer_count - 1)
    cdef int dense_axis = transposed_axis(plan)
    cdef bint transposed = (
        dense_axis >= 0 and plan.outer[dense_axis].size * plan.columns.size >= SMALL_TILE
    )
    plan.rows = take_axis(plan, dense_axis if transposed else long_enough_axis(plan))
    plan.joins_rows = plan.columns.size < SHORT_ROW and plan.rows.size > 1
    cdef int64_t largest = choose_buffers(plan)
    cdef int64_t capacity = grain if largest == 0 else BUFFER_BYTES // largest
    plan.tile_columns = min(plan.columns.size, capacity)
    if transposed:
        plan.tile_columns = min(
            plan.tile_columns, max(<int64_t>TRANSPOSED_COLUMNS, capacity // plan.rows.size)
        )
    plan.tile_rows = min(plan.rows.size, capacity // plan.tile_columns)
    cdef int64_t elements = plan.tile_rows * plan.tile_columns
    cdef int index
    plan.buffer_bytes = 0
    for index in range(plan.input_count + 1):
        if plan.operands[index].buffered:
            plan.buffer_bytes += whole_lines(elements * plan.operands[index].itemsize)


cdef inline void copy_grid(
    const Grid* target, const Grid* source, int64_t rows, int64_t columns, int64_t size
) noexcept nogil:
    cdef CopyAxis down = CopyAxis(rows, target.row_step, source.row_step)
    cdef CopyAxis across = CopyAxis(columns, target.column_step, source.column_step)
    if rows > 1 and llabs(target.row_step) < llabs(target.column_step):
        copy_loops().plane(target.data, source.data, &across, &down, size, False)
    else:
        copy_loops().plane(target.data, source.data, &down, &across, size, False)


cdef void run_tile(
    Plan* plan, const Grid* grids, int64_t rows, int64_t columns, char* buffer
) noexcept nogil:
    cdef Grid staged[MAX_OPERANDS]
    cdef const char* inputs[MAX_LOOP_INPUTS]
    cdef int last = plan.input_count
    cdef int64_t size, row
    cdef int index
    for index in range(last + 1):
        staged[index] = grids[index]
        if plan.operands[index].buffered:
            size = plan.operands[index].itemsize
            staged[index] = Grid(buffer, columns * size, size)
            buffer += whole_lines(rows * columns * size)
            if index < last:
                copy_grid(&staged[index], &grids[index], rows, columns, size)
    for row in range(1 if plan.joins_rows else rows):
        for index in range(last):
            inputs[index] = staged[index].data + row * staged[index].row_step
        if plan.loop(
            staged[last].data + row * staged[last].row_step, inputs,
            rows * columns if plan.joins_rows else columns, plan.repeated
        ):
            atomic_store(&plan.failed, 1)
            return
    if plan.operands[last].buffered:
        copy_grid(&grids[last], &staged[last], rows, columns, plan.operands[last].itemsize)


cdef void run_tiles(void* context, int64_t begin, int64_t end) noexcept nogil:
    cdef Plan* plan = <Plan*>context
    cdef int64_t across = divide_up(plan.columns.size, plan.tile_columns)
    cdef int64_t down = divide_up(plan.rows.size, plan.tile_rows)
    cdef Grid grids[MAX_OPERANDS]
    cdef int64_t tile, row, column, rest
    cdef int axis, index
    cdef char on_stack[STACK_BYTES]
    cdef bint fits = plan.buffer_bytes <= STACK_BYTES
    cdef char* buffer = <char*>on_stack if fits else <char*>malloc(plan.buffer_bytes)
    if buffer == NULL:
        atomic_store(&plan.lacked_memory, 1)
        return
    for tile in range(begin, end):
        column = tile % across * plan.tile_columns
        row = tile // across % down * plan.tile_rows
        rest = tile // across // down
        for index in range(plan.input_count + 1):
            grids[index] = Grid(
                plan.operands[index].data, plan.rows.steps[index], plan.columns.steps[index]
            )
            grids[index].data += row * plan.rows.steps[index] + column * plan.columns.steps[index]
        for axis in range(plan.outer_count - 1, -1, -1):
            for index in range(plan.input_count + 1):
                grids[index].data += rest % plan.outer[axis].size * plan.outer[axis].steps[index]
            rest //= plan.outer[axis].size
        run_tile(
            plan, grids, min(plan.tile_rows, plan.rows.size - row),
            min(plan.tile_columns, plan.columns.size - column), buffer
        )
    if not fits:
        free(buffer)


cdef void traverse_tiles(Plan* plan, Handle** inputs, Handle* out, int64_t grain) noexcept nogil:
    merge_axes(plan, inputs, out)
    plan_tiles(plan, grain)
    cdef int64_t tiles = (
        divide_up(plan.columns.size, plan.tile_columns) * divide_up(plan.rows.size, plan.tile_rows)
    )
    cdef int axis
    for axis in range(plan.outer_count):
        tiles *= plan.outer[axis].size
    parallel_for(tiles, divide_up(grain, plan.tile_rows * plan.tile_columns), run_tiles, plan)


cdef inline bint has_plain_rows(Handle** inputs, int input_count, Handle* out) noexcept nogil:
    """Whether `out` is a matrix whose rows are few or long, and need no buffers."""
    cdef int index
    if out.ndim != 2 or not out.compact or (out.shape[0] > FEW_ROWS and out.shape[1] < SHORT_ROW):
        return False
    for index in range(input_count):
        if step_along(inputs[index], 1, 2) not in (0, itemsize(inputs[index])):
            return False
    return True


cdef int run_rows(ElementLoop loop, Handle** inputs, int input_count, Handle* out) noexcept nogil:
    """A shortcut for the likes of a small layer's bias, where planning would take longest."""
    cdef const char* data[MAX_LOOP_INPUTS]
    cdef int64_t steps[MAX_LOOP_INPUTS]
    cdef int64_t columns = out.shape[1]
    cdef int64_t row_bytes = columns * itemsize(out)
    cdef unsigned int repeated = 0
    cdef int64_t row
    cdef int index
    for index in range(input_count):
        steps[index] = step_along(inputs[index], 0, 2)
        repeated |= <unsigned int>(step_along(inputs[index], 1, 2) == 0) << index
    for row in range(out.shape[0]):
        for index in range(input_count):
            data[index] = inputs[index].data + row * steps[index]
        if loop(out.data + row * row_bytes, data, columns, repeated):
            return 1
    return 0


cdef int traverse(
    ElementLoop loop, Handle** inputs, int input_count, Handle* out, int64_t grain,
    TF_Status* status
) noexcept nogil:
    cdef const char* data[MAX_LOOP_INPUTS]
    cdef unsigned int repeated = 0
    cdef bint flat = out.compact
    cdef int index
    if out.count == 0:
        return 0
    for index in range(input_count):
        data[index] = inputs[index].data
        if inputs[index].count != out.count:
            repeated |= 1 << index
            flat = flat and inputs[index].count == 1
        else:
            flat = flat and inputs[index].compact
    if out.count < 2 * grain:
        if flat:
            return loop(out.data, data, out.count, repeated)
        if has_plain_rows(inputs, input_count, out):
            return run_rows(loop, inputs, input_count, out)

    cdef Plan plan
    plan.loop = loop
    plan.input_count = input_count
    plan.repeated = repeated
    plan.failed = plan.lacked_memory = 0
    for index in range(input_count):
        plan.operands[index] = Operand(inputs[index].data, itemsize(inputs[index]), False)
    plan.operands[input_count] = Operand(out.data, itemsize(out), False)
    if flat:
        parallel_for(out.count, grain, run_range, &plan)
    else:
        traverse_tiles(&plan, inputs, out, grain)
    return out_of_memory(status, plan.buffer_bytes) if plan.lacked_memory else plan.failed
