"""Tiles for fused steps, which have any number of operands, and whose outputs are compact."""

from libc.stdlib cimport llabs

from tfbuf_ext.core.kernels.loops.traversal cimport divide_up
from tfbuf_ext.core.tensor.copy cimport CopyAxis, copy_axes
from tfbuf_ext.core.tensor.handle cimport itemsize
from tfbuf_ext.core.tensor.strides cimport element_count

cdef enum:
    MAX_LONG_AXES = 64  # of two or more elements each, in a tensor whose count is an int64

# In elements, but for the last.
cdef enum:
    TILE = 8192
    LONG_RUN = 256  # which repays a call of each loop
    LONGEST_SIDE = 64
    CROSSED_TILE_BYTES = 512 << 10


cdef int crossing_axis(const Handle* input, const Handle* space) noexcept nogil:
    """The axis along which the input is densest, unless the runs go that way already. Else -1."""
    cdef int last = space.ndim - 1
    while space.shape[last] == 1:
        last -= 1
    cdef int64_t shortest = llabs(step_along(input, last, space.ndim))
    cdef int64_t step
    cdef int best = -1
    cdef int axis
    for axis in range(last):
        step = llabs(step_along(input, axis, space.ndim))
        if 0 < step < shortest:
            best, shortest = axis, step
    return best


cdef int64_t choose_sides(Tiling* tiling, Handle** inputs, int input_count) noexcept nogil:
    """Gives the tile depth along up to two crossing axes. Returns the most elements it may have.

    Such a tile is large, since both a crossing input and the others need long stretches of memory.
    """
    cdef const Handle* space = tiling.space
    cdef int crossing[2]
    cdef int count = 0
    cdef int64_t widest = 0
    cdef int axis, index
    for index in range(input_count):
        axis = crossing_axis(inputs[index], space)
        if axis >= 0:
            widest = max(widest, itemsize(inputs[index]))
            if count == 0 or (count == 1 and axis != crossing[0]):
                crossing[count] = axis
                count += 1
    if count == 0:
        return TILE
    cdef int64_t most = max(<int64_t>TILE, min(space.count // 8, CROSSED_TILE_BYTES // widest))
    cdef int64_t side = min(most // (2 * LONG_RUN), <int64_t>LONGEST_SIDE) // count
    cdef int64_t least = LONG_RUN
    for index in range(count):
        tiling.sizes[crossing[index]] = min(space.shape[crossing[index]], side)
        least *= tiling.sizes[crossing[index]]
    return max(most, least)


cdef void choose_sizes(Tiling* tiling, Handle** inputs, int input_count) noexcept nogil:
    cdef const Handle* space = tiling.space
    cdef int64_t* sizes = tiling.sizes
    cdef int axis
    for axis in range(space.ndim):
        sizes[axis] = space.shape[axis] if space.count <= TILE else 1
    if space.count <= TILE:
        return
    cdef int64_t most = choose_sides(tiling, inputs, input_count)
    cdef int64_t volume = element_count(sizes, space.ndim)
    for axis in range(space.ndim - 1, -1, -1):
        volume //= sizes[axis]
        # Equal parts, or a sliver at the edge would cost as many calls as a whole tile.
        sizes[axis] = divide_up(space.shape[axis], divide_up(space.shape[axis], most // volume))
        volume *= sizes[axis]


cdef void plan_tiling(
    Tiling* tiling, const Handle* space, Handle** inputs, int input_count
) noexcept nogil:
    cdef bint run_goes_on = True
    cdef int axis
    tiling.space = space
    choose_sizes(tiling, inputs, input_count)
    tiling.count = tiling.runs = tiling.length = 1
    for axis in range(space.ndim - 1, -1, -1):
        tiling.count *= divide_up(space.shape[axis], tiling.sizes[axis])
        if run_goes_on:
            tiling.run_axis = axis
            tiling.length *= tiling.sizes[axis]
            run_goes_on = tiling.sizes[axis] == space.shape[axis] and tiling.length < LONG_RUN
        else:
            tiling.runs *= tiling.sizes[axis]


cdef Access access_to(const Tiling* tiling, const Handle* input) noexcept nogil:
    cdef int64_t adjacent_step = itemsize(input)
    cdef bint is_adjacent = True
    cdef bint is_repeated = True
    cdef int64_t step
    cdef int axis
    for axis in range(tiling.space.ndim - 1, tiling.run_axis - 1, -1):
        if tiling.sizes[axis] > 1:
            step = step_along(input, axis, tiling.space.ndim)
            is_adjacent = is_adjacent and step == adjacent_step
            is_repeated = is_repeated and step == 0
            adjacent_step *= tiling.sizes[axis]
    if is_adjacent:
        return IN_PLACE
    return REPEATED if is_repeated else STAGED


cdef void locate_tile(const Tiling* tiling, int64_t index, Tile* tile) noexcept nogil:
    cdef const int64_t* shape = tiling.space.shape
    cdef int64_t along
    cdef int axis
    tile.runs = tile.length = 1
    for axis in range(tiling.space.ndim - 1, -1, -1):
        tile.corner[axis] = 0
        if index > 0:
            along = divide_up(shape[axis], tiling.sizes[axis])
            tile.corner[axis] = index % along * tiling.sizes[axis]
            index //= along
        tile.sizes[axis] = min(tiling.sizes[axis], shape[axis] - tile.corner[axis])
        if axis < tiling.run_axis:
            tile.runs *= tile.sizes[axis]
        else:
            tile.length *= tile.sizes[axis]


cdef void stage_tile(
    const Tiling* tiling, const Tile* tile, const Handle* input, char* buffer, int64_t pitch
) noexcept nogil:
    cdef CopyAxis axes[MAX_LONG_AXES]
    cdef int first = MAX_LONG_AXES
    cdef int ndim = tiling.space.ndim
    cdef int64_t step = itemsize(input)
    cdef int axis
    for axis in range(ndim - 1, -1, -1):
        if tile.sizes[axis] > 1:
            first -= 1
            axes[first] = CopyAxis(tile.sizes[axis], step, step_along(input, axis, ndim))
        step = pitch if axis == tiling.run_axis else step * tile.sizes[axis]
    copy_axes(
        buffer, address_at(input, tile.corner, ndim), axes + first, MAX_LONG_AXES - first,
        input.dtype, NULL
    )
