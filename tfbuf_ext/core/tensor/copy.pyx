"""Copying elements between layouts."""

from libc.stdlib cimport llabs
from libc.string cimport memcpy

from tfbuf_ext.core.base.copy_clock cimport start_copy
from tfbuf_ext.core.base.counters cimport count_copy
from tfbuf_ext.core.base.pool cimport parallel_for
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.tensor.dtype cimport DTYPES, ElementSteps, is_plain_dtype
from tfbuf_ext.core.tensor.handle cimport (
    allocate_handle, byte_size, check_on_host, itemsize, release
)
from tfbuf_ext.core.tensor.strides cimport Extent, checked_extent, fill_compact_strides

cdef enum:
    # The sizes of axes longer than 1 multiply to under 2**63. Cutting a plane adds two more.
    MAX_AXES = 66
    # What one thread takes at a time. Less than two of these is not worth sharing.
    CHUNK_BYTES = 128 * 1024
    # Contiguous runs up to this long move as one element.
    MAX_WIDTH = CHUNK_BYTES
    # A result this large would mostly have left the cache before anything reads it.
    STREAM_BYTES = 8 * 1024 * 1024

# A copy as a grid of two-dimensional pieces. The last two axes of the grid step from piece to piece
# along the rows and the columns of one plane.
cdef struct Plan:
    char* target
    const char* source
    int64_t width
    bint streams
    CopyAxis rows
    CopyAxis columns
    int64_t piece_rows
    int64_t piece_columns
    int depth
    CopyAxis grid[MAX_AXES]


cdef inline int order_axes(Plan* plan, const CopyAxis* axes, int count) noexcept nogil:
    """Fills the grid with the axes longer than 1, so that the target is walked upward."""
    cdef CopyAxis axis
    cdef int kept = 0
    cdef int index, place
    for index in range(count):
        axis = axes[index]
        if axis.size == 1:
            continue
        if axis.target_step < 0:
            plan.target += (axis.size - 1) * axis.target_step
            plan.source += (axis.size - 1) * axis.source_step
            axis = CopyAxis(axis.size, -axis.target_step, -axis.source_step)
        place = kept
        while place > 0 and plan.grid[place - 1].target_step < axis.target_step:
            plan.grid[place] = plan.grid[place - 1]
            place -= 1
        plan.grid[place] = axis
        kept += 1
    return kept


cdef inline int merge_axes(CopyAxis* axes, int count) noexcept nogil:
    """Joins neighbours that both sides walk as one."""
    cdef CopyAxis axis
    cdef int kept = 0
    cdef int index
    for index in range(count):
        axis = axes[index]
        if (
            kept > 0
            and axes[kept - 1].target_step == axis.target_step * axis.size
            and axes[kept - 1].source_step == axis.source_step * axis.size
        ):
            kept -= 1
            axis.size *= axes[kept].size
        axes[kept] = axis
        kept += 1
    return kept


cdef inline CopyAxis take_axis(Plan* plan, int index) noexcept nogil:
    """Removes an axis from the grid. An empty grid gives an axis of size 1."""
    if index < 0:
        return CopyAxis(1, 0, 0)
    cdef CopyAxis axis = plan.grid[index]
    cdef int later
    plan.depth -= 1
    for later in range(index, plan.depth):
        plan.grid[later] = plan.grid[later + 1]
    return axis


cdef inline bint is_dense(CopyAxis axis, int64_t width) noexcept nogil:
    return axis.target_step == width and axis.source_step == width


cdef inline bint choose_plane(Plan* plan) noexcept nogil:
    """Takes the target's densest axis and the source's, and tells whether they differ."""
    plan.columns = take_axis(plan, plan.depth - 1)
    if is_dense(plan.columns, plan.width) and plan.columns.size * plan.width <= MAX_WIDTH:
        plan.width *= plan.columns.size
        plan.columns = take_axis(plan, plan.depth - 1)
    cdef int64_t least = llabs(plan.columns.source_step)
    cdef int densest = -1
    cdef int index
    for index in range(plan.depth):
        if 0 < llabs(plan.grid[index].source_step) < least:
            least = llabs(plan.grid[index].source_step)
            densest = index
    plan.rows = take_axis(plan, densest if densest >= 0 else plan.depth - 1)
    return densest >= 0


cdef inline void add_cuts(Plan* plan, CopyAxis axis, int64_t piece) noexcept nogil:
    plan.grid[plan.depth] = CopyAxis(
        (axis.size - 1) // piece + 1, axis.target_step * piece, axis.source_step * piece
    )
    plan.depth += 1


cdef void cut_plane(Plan* plan, bint transposed) noexcept nogil:
    """Chooses pieces of about one chunk, as long as the source's layout allows."""
    cdef int64_t elements = max(CHUNK_BYTES // plan.width, 1)
    cdef int64_t rows = 1
    cdef int64_t columns = 1
    if transposed and plan.width <= COPY_TILE_ROW_BYTES:
        rows = min(plan.rows.size, <int64_t>COPY_TILE_ROWS)
        columns = COPY_TILE_ROW_BYTES // plan.width
    # Whole tiles, or whole rows and columns.
    plan.piece_columns = min(plan.columns.size, elements // (rows * columns) * columns)
    plan.piece_rows = min(plan.rows.size, elements // (rows * plan.piece_columns) * rows)
    add_cuts(plan, plan.rows, plan.piece_rows)
    add_cuts(plan, plan.columns, plan.piece_columns)


cdef inline void copy_piece(
    const Plan* plan, char* target, const char* source, CopyAxis rows, CopyAxis columns
) noexcept nogil:
    cdef int64_t width = plan.width
    if is_dense(columns, width):
        width *= columns.size
        columns = rows
        rows.size = 1
    copy_loops().plane(target, source, &rows, &columns, width, plan.streams)


cdef void copy_pieces(void* context, int64_t begin, int64_t end) noexcept nogil:
    cdef Plan* plan = <Plan*>context
    cdef const CopyAxis* grid = plan.grid
    cdef int64_t position[MAX_AXES]
    cdef char* target = plan.target
    cdef const char* source = plan.source
    cdef CopyAxis rows = plan.rows
    cdef CopyAxis columns = plan.columns
    cdef int64_t left = end - begin
    cdef int last = plan.depth - 1
    cdef int axis
    for axis in range(last, -1, -1):
        position[axis] = begin % grid[axis].size
        begin //= grid[axis].size
        target += position[axis] * grid[axis].target_step
        source += position[axis] * grid[axis].source_step
    while True:
        rows.size = min(plan.piece_rows, plan.rows.size - position[last - 1] * plan.piece_rows)
        columns.size = min(
            plan.piece_columns, plan.columns.size - position[last] * plan.piece_columns
        )
        copy_piece(plan, target, source, rows, columns)
        left -= 1
        if left == 0:
            return
        axis = last
        while position[axis] == grid[axis].size - 1:
            target -= position[axis] * grid[axis].target_step
            source -= position[axis] * grid[axis].source_step
            position[axis] = 0
            axis -= 1
        position[axis] += 1
        target += grid[axis].target_step
        source += grid[axis].source_step


cdef bint may_write_twice(const Plan* plan) noexcept nogil:
    """Foreign strides can make a target overlap itself, and then threads would race."""
    cdef int64_t reach = plan.width
    cdef int axis
    for axis in range(plan.depth - 1, -1, -1):
        if plan.grid[axis].target_step < reach:
            return True
        reach += (plan.grid[axis].size - 1) * plan.grid[axis].target_step
    return False


cdef void copy_numbers(Plan* plan) noexcept nogil:
    cdef bint one_thread = may_write_twice(plan)
    cdef bint transposed = choose_plane(plan)
    if plan.depth == 0 and plan.rows.size * plan.columns.size * plan.width < 2 * CHUNK_BYTES:
        copy_piece(plan, plan.target, plan.source, plan.rows, plan.columns)
        return
    cut_plane(plan, transposed)
    cdef int64_t grain = max(CHUNK_BYTES // (plan.piece_rows * plan.piece_columns * plan.width), 1)
    cdef int64_t pieces = 1
    cdef int axis
    for axis in range(plan.depth):
        pieces *= plan.grid[axis].size
    if one_thread or pieces < 2 * grain:
        copy_pieces(plan, 0, pieces)
    else:
        parallel_for(pieces, grain, copy_pieces, plan)


cdef int copy_one_by_one(
    char* target, const char* source, const CopyAxis* axes, int count, const ElementSteps* steps,
    TF_Status* status
) noexcept nogil:
    cdef int64_t index
    if count == 0:
        return steps.copy(target, source, status)
    for index in range(axes.size):
        if copy_one_by_one(
            target + index * axes.target_step, source + index * axes.source_step, axes + 1,
            count - 1, steps, status
        ) < 0:
            return -1
    return 0


cdef int copy_axes(
    char* target, const char* source, const CopyAxis* axes, int count, int dtype, TF_Status* status
) noexcept nogil:
    cdef Plan plan
    cdef int64_t nbytes = DTYPES[dtype].size
    cdef int axis
    for axis in range(count):
        nbytes *= axes[axis].size
    if nbytes == 0:
        return 0
    plan.streams = nbytes >= STREAM_BYTES
    plan.target = target
    plan.source = source
    plan.width = DTYPES[dtype].size
    plan.depth = merge_axes(plan.grid, order_axes(&plan, axes, count))
    if not is_plain_dtype(dtype):
        return copy_one_by_one(
            plan.target, plan.source, plan.grid, plan.depth, DTYPES[dtype].steps, status
        )
    copy_numbers(&plan)
    return 0


cdef int copy_into(
    char* target, const int64_t* strides, const Handle* source, TF_Status* status
) noexcept nogil:
    cdef CopyAxis axes[MAX_RANK]
    cdef int64_t size = itemsize(source)
    cdef int axis
    for axis in range(source.ndim):
        axes[axis] = CopyAxis(source.shape[axis], strides[axis] * size, source.strides[axis] * size)
    return copy_axes(target, source.data, axes, source.ndim, source.dtype, status)


cdef int copy_packed(char* target, const Handle* source, TF_Status* status) noexcept nogil:
    cdef int64_t strides[MAX_RANK]
    if source.compact and is_plain_dtype(source.dtype) and 0 < byte_size(source) < CHUNK_BYTES:
        memcpy(target, source.data, byte_size(source))
        return 0
    fill_compact_strides(source.shape, source.ndim, strides)
    return copy_into(target, strides, source, status)


cdef int copy_elements(Handle* target, const Handle* source, TF_Status* status) noexcept nogil:
    if target.compact:
        return copy_packed(target.data, source, status)
    return copy_into(target.data, target.strides, source, status)


cdef Handle* clone(const Handle* source, TF_Status* status) noexcept nogil:
    if check_on_host(source, status) < 0:
        return NULL
    cdef Handle* target = allocate_handle(source.dtype, source.shape, source.ndim, status)
    if target != NULL and copy_elements(target, source, status) < 0:
        release(target)
        return NULL
    return target


cdef Handle* counted_clone(
    const Handle* source, CopyReason reason, TF_Status* status
) noexcept nogil:
    start_copy()
    cdef Handle* target = clone(source, status)
    if target != NULL:
        count_copy(reason, byte_size(target))
    return target


cdef inline Extent extent_of(const Handle* handle) noexcept nogil:
    cdef Extent extent
    checked_extent(
        handle.shape, handle.strides, handle.ndim, handle.count, itemsize(handle), &extent, NULL
    )
    return extent


cdef bint may_overlap(const Handle* first, const Handle* second) noexcept nogil:
    # Addresses, not storages: two imports of one foreign array have a storage each.
    if first.count == 0 or second.count == 0:
        return False
    cdef Extent one = extent_of(first)
    cdef Extent other = extent_of(second)
    return (
        first.data + one.begin < second.data + other.end
        and second.data + other.begin < first.data + one.end
    )
