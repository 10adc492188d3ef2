from libc.stdint cimport int64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.kernels.loops.element_loops cimport ElementLoop
from tfbuf_ext.core.tensor.handle cimport Handle, itemsize

# The elements that a thread takes at a time: a few microseconds of work.
cdef enum:
    CHEAP_GRAIN = 16384
    COSTLY_GRAIN = 4096

cdef extern nogil:
    # Fills `out` from inputs that broadcast to its shape. All may have any layout, but an input
    # that overlaps `out` must be the same view. Returns 1 if the loop ever failed, or -1 with
    # the status set if memory ran out.
    int traverse "tfbuf_traverse"(
        ElementLoop loop, Handle** inputs, int input_count, Handle* out, int64_t grain,
        TF_Status* status
    ) noexcept


cdef inline int64_t step_along(const Handle* operand, int axis, int ndim) noexcept nogil:
    """In bytes, once the operand is broadcast to rank `ndim`."""
    axis -= ndim - operand.ndim
    if axis < 0 or operand.shape[axis] == 1:
        return 0
    return operand.strides[axis] * itemsize(operand)


cdef inline int64_t divide_up(int64_t count, int64_t by) noexcept nogil:
    """For a positive count. Small ops never wait for the division."""
    return 1 if count <= by else (count - 1) // by + 1
