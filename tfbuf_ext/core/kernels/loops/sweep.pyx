"""Cuts work along one axis into units for the pool. The cuts depend on the layout alone."""

from tfbuf_ext.core.base.builtins cimport atomic_store
from tfbuf_ext.core.base.pool cimport parallel_for
from tfbuf_ext.core.kernels.loops.range_flags cimport begin_range_watch, end_range_watch
from tfbuf_ext.core.kernels.loops.traversal cimport divide_up
from tfbuf_ext.core.tensor.handle cimport itemsize

cdef enum:
    # The fewest lines to take side by side: short ones must make up for it in width.
    SHORT_LINES_ACROSS = 2048
    LONG_LINES_ACROSS = 512
    SHORT_LINE = 128

# A unit is one piece of each line in a tile of neighbouring lines.
cdef struct Units:
    const Sweep* sweep
    LineLoop loop
    int option
    Axis lines
    int64_t tile
    int64_t tiles
    int64_t pieces


cdef inline int line_axis(const Sweep* sweep) noexcept nogil:
    cdef int best = sweep.count - 1
    cdef int index
    for index in range(sweep.count - 1):
        if is_better_inner(&sweep.others[index], &sweep.others[best]):
            best = index
    return best


cdef bint sweeps_across(const Sweep* sweep) noexcept nogil:
    if sweep.count == 0:
        return False
    cdef const Axis* lines = &sweep.others[line_axis(sweep)]
    return lines.size >= 4 and is_better_inner(lines, &sweep.along)


cdef inline void run_lines(
    const Units* units, const char* source, char* target, int64_t length, int64_t count
) noexcept nogil:
    cdef const Axis* along = &units.sweep.along
    cdef Lines lines = Lines(
        source, length, along.step, count, units.lines.step, target, along.target_step,
        units.lines.target_step, units.option
    )
    units.loop(&lines)


cdef void run_units(void* context, int64_t begin, int64_t end) noexcept nogil:
    cdef const Units* units = <Units*>context
    cdef const Sweep* sweep = units.sweep
    cdef const Axis* axis
    cdef const char* source
    cdef char* target
    cdef int64_t unit, rest, line, piece
    cdef int index
    for unit in range(begin, end):
        line = unit % units.tiles * units.tile
        rest = unit // units.tiles
        piece = rest % units.pieces
        rest = rest // units.pieces
        source = sweep.source + line * units.lines.step + piece * sweep.piece * sweep.along.step
        target = sweep.target + line * units.lines.target_step + piece * sweep.along.target_step
        for index in range(sweep.count - 1, -1, -1):
            axis = &sweep.others[index]
            source += rest % axis.size * axis.step
            target += rest % axis.size * axis.target_step
            rest = rest // axis.size
        run_lines(
            units, source, target, min(sweep.piece, sweep.along.size - piece * sweep.piece),
            min(units.tile, units.lines.size - line)
        )


cdef void run_watched_units(void* context, int64_t begin, int64_t end) noexcept nogil:
    cdef int earlier = begin_range_watch()
    run_units(context, begin, end)
    if end_range_watch(earlier):
        atomic_store((<Units*>context).sweep.left_range, 1)


cdef Axis take_line_axis(Sweep* sweep) noexcept nogil:
    if sweep.count == 0:
        return Axis(1, 0, 0)
    cdef int chosen = line_axis(sweep)
    cdef Axis lines = sweep.others[chosen]
    cdef int index
    sweep.count -= 1
    for index in range(chosen, sweep.count):
        sweep.others[index] = sweep.others[index + 1]
    return lines


cdef void run_sweep(Sweep* sweep, LineLoops loops, int option) noexcept nogil:
    cdef bint across = loops.across != NULL and sweeps_across(sweep)
    cdef Units units
    units.sweep = sweep
    units.loop = loops.across if across else loops.along
    units.option = option
    units.lines = take_line_axis(sweep)
    cdef int64_t length = sweep.along.size
    cdef bint is_watched = sweep.left_range != NULL
    cdef int earlier
    if sweep.count == 0 and sweep.piece >= length and length * units.lines.size <= SWEEP_CHUNK:
        earlier = begin_range_watch() if is_watched else 0
        run_lines(&units, sweep.source, sweep.target, length, units.lines.size)
        if is_watched and end_range_watch(earlier):
            sweep.left_range[0] = 1
        return

    units.tile = max(1, SWEEP_CHUNK // sweep.piece)
    if across:
        units.tile = max(
            units.tile & -64, SHORT_LINES_ACROSS if sweep.piece <= SHORT_LINE else LONG_LINES_ACROSS
        )
    units.tile = min(units.tile, units.lines.size)
    units.tiles = divide_up(units.lines.size, units.tile)
    units.pieces = divide_up(length, sweep.piece)
    cdef int64_t count = units.tiles * units.pieces
    cdef int index
    for index in range(sweep.count):
        count *= sweep.others[index].size
    cdef int64_t grain = max(1, SWEEP_CHUNK // (units.tile * sweep.piece))
    if is_watched:
        parallel_for(count, grain, run_watched_units, &units)
    else:
        parallel_for(count, grain, run_units, &units)


cdef void plan_sweep(Sweep* sweep, const Handle* source, Handle* target, int axis) noexcept nogil:
    cdef bint dropped = target.ndim < source.ndim
    cdef Axis current
    cdef int index
    sweep.source = source.data
    sweep.target = target.data
    sweep.piece = source.shape[axis]
    sweep.left_range = NULL
    sweep.count = 0
    for index in range(source.ndim):
        current = Axis(source.shape[index], source.strides[index] * itemsize(source), 0)
        if not dropped or index != axis:
            current.target_step = (
                target.strides[index - (dropped and index > axis)] * itemsize(target)
            )
        if index == axis:
            sweep.along = current
        else:
            add_axis(sweep, current)
