# Runs a loop over every line of a strided tensor that lies along one axis.

from libc.stdint cimport int64_t

from tfbuf_ext.core.tensor.handle cimport Handle

cdef extern from "core/simd/lines.h" nogil:
    ctypedef struct Lines:
        const char* source
        int64_t length
        int64_t step
        int64_t lines
        int64_t line_step
        char* target
        int64_t target_step
        int64_t target_line_step
        int option

    ctypedef void (*LineLoop)(const Lines* lines) noexcept nogil

    ctypedef struct LineLoops:
        LineLoop along
        LineLoop across  # may be NULL

cdef enum:
    MAX_AXES = 64  # that are longer than one, since their product fits in 63 bits
    SWEEP_CHUNK = 16384  # elements; enough to be worth another thread's while

# Steps are in bytes.
cdef struct Axis:
    int64_t size
    int64_t step
    int64_t target_step

cdef struct Sweep:
    const char* source
    char* target
    Axis along
    # Lines are cut into pieces of this length, whose results are along.target_step apart.
    int64_t piece
    int64_t* left_range  # set to 1 if any thread overflows or underflows; may be NULL
    int count
    Axis others[MAX_AXES]

cdef extern nogil:
    # Whether run_sweep will take the lines side by side. Only sizes and source steps matter.
    bint sweeps_across "tfbuf_sweeps_across"(const Sweep* sweep) noexcept
    # Reorders the other axes, none of which may be empty.
    void run_sweep "tfbuf_run_sweep"(Sweep* sweep, LineLoops loops, int option) noexcept
    # Whole lines along `axis`. The target has the source's shape, or that shape without the axis.
    void plan_sweep "tfbuf_plan_sweep"(
        Sweep* sweep, const Handle* source, Handle* target, int axis
    ) noexcept


cdef inline void add_axis(Sweep* sweep, Axis axis) noexcept nogil:
    """Appends one of the other axes, as part of the one before it if the steps allow."""
    if axis.size == 1:
        return
    cdef Axis* last
    if sweep.count > 0:
        last = &sweep.others[sweep.count - 1]
        if last.step == axis.size * axis.step and last.target_step == axis.size * axis.target_step:
            last[0] = Axis(last.size * axis.size, axis.step, axis.target_step)
            return
    sweep.others[sweep.count] = axis
    sweep.count += 1


cdef inline bint is_better_inner(const Axis* axis, const Axis* other) noexcept nogil:
    """For an inner loop: the closer elements, unless there are too few to pay for the loop."""
    if axis.size < 8 or other.size < 8:
        return axis.size > other.size
    return max(axis.step, -axis.step) < max(other.step, -other.step)
