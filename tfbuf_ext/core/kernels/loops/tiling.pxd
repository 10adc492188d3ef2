# Cuts a compact shape into tiles, over which inputs of any layout can be read from the cache.
#
# A tile is a box. Its axes from `run_axis` on make one run of adjacent elements, and the others
# step from run to run.

from libc.stdint cimport int64_t

from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.kernels.loops.traversal cimport step_along
from tfbuf_ext.core.tensor.handle cimport Handle

# How a loop can read an input's part of a run.
cdef enum Access:
    IN_PLACE = 0
    REPEATED = 1  # one element stands for all
    STAGED = 2  # from a copy of the tile

cdef struct Tiling:
    const Handle* space
    int run_axis
    int64_t count
    # Of a tile that no edge cuts short.
    int64_t runs
    int64_t length
    int64_t sizes[MAX_RANK]

cdef struct Tile:
    int64_t runs
    int64_t length
    int64_t corner[MAX_RANK]
    int64_t sizes[MAX_RANK]

cdef extern nogil:
    # The inputs broadcast to `space`, which has more than one element.
    void plan_tiling "tfbuf_plan_tiling"(
        Tiling* tiling, const Handle* space, Handle** inputs, int input_count
    ) noexcept
    Access access_to "tfbuf_access_to"(const Tiling* tiling, const Handle* input) noexcept
    void locate_tile "tfbuf_locate_tile"(const Tiling* tiling, int64_t index, Tile* tile) noexcept
    # Copies the input's part of a tile, so that its runs are `pitch` bytes apart.
    void stage_tile "tfbuf_stage_tile"(
        const Tiling* tiling, const Tile* tile, const Handle* input, char* buffer, int64_t pitch
    ) noexcept


cdef inline char* address_at(
    const Handle* operand, const int64_t* position, int ndim
) noexcept nogil:
    cdef char* address = operand.data
    cdef int axis
    for axis in range(ndim):
        address += position[axis] * step_along(operand, axis, ndim)
    return address


cdef inline void next_run(const Tiling* tiling, const Tile* tile, int64_t* position) noexcept nogil:
    cdef int axis
    for axis in range(tiling.run_axis - 1, -1, -1):
        position[axis] += 1
        if position[axis] < tile.corner[axis] + tile.sizes[axis]:
            return
        position[axis] = tile.corner[axis]
