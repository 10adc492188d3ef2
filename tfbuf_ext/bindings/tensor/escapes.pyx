"""Following a tape's values through work on other threads that the tape does not record.

A thread that holds a value that was made for a tape must be working for it, and its ops on that
value are recorded. But nothing tells a worker that reads only variables from a thread that runs
inference over them, and recording the second would cost it time and memory. So the results of both
only carry a mark, in `Tensor.escapes`, which keeps no tensor alive. So do those of a worker's
writes, traced calls and custom gradients. If a marked value comes back to the tape and a gradient
is wanted through it, the backward pass raises.
"""

cimport cython

from tfbuf_ext.bindings.tensor.recorders cimport Recorder, recorder_count, recorders_elsewhere
from tfbuf_ext.bindings.tensor.sharing cimport views_of
from tfbuf_ext.core.tensor.copy cimport may_overlap
from tfbuf_ext.core.tensor.dtype cimport DTYPES, KIND_COMPLEX, KIND_FLOAT


@cython.final
cdef class Escape:
    """What one thread has read of the values that one tape, on another thread, records."""


cdef inline bint can_carry_gradient(Tensor tensor) noexcept:
    return DTYPES[tensor.handle.dtype].kind in (KIND_FLOAT, KIND_COMPLEX)


cpdef bint is_tracked_elsewhere(Tensor tensor) except -1:
    """Whether a result of the tensor would be marked."""
    if recorder_count:
        for recorder in recorders_elsewhere():
            if (<Recorder>recorder).follows(tensor):
                return True
    return False


cdef tuple escapes_of(tuple recorders, object tensors):
    """The marks for a result of these, or None. Those for tapes that have closed fall away."""
    cdef list escapes = []
    for tensor in tensors:
        if tensor is not None:
            for recorder in recorders:
                (<Recorder>recorder).add_escapes(<Tensor?>tensor, escapes)
    return tuple(escapes) if escapes else None


cdef int mark(tuple recorders, object inputs, object outputs) except -1:
    cdef tuple escapes = escapes_of(recorders, inputs)
    for output in outputs:
        if can_carry_gradient(<Tensor?>output):
            (<Tensor>output).escapes = escapes
    return 0


cpdef note_results(object inputs, object outputs):
    """For tensors that this thread has computed from others, and told no recorder of."""
    cdef tuple recorders = recorders_elsewhere() if recorder_count else ()
    if recorders:
        mark(recorders, inputs, outputs)


cpdef note_write(Tensor target, object sources):
    """Call it before a value that is computed from `sources`, which may be None, is written."""
    cdef tuple recorders = recorders_elsewhere() if recorder_count else ()
    if not recorders or target.variable or escapes_of(recorders, sources) is None:
        return
    cdef Tensor view
    cdef list views = views_of(target)
    for view in views:
        if view.variable:  # changing one is never differentiated
            return
    for view in views:
        if can_carry_gradient(view) and may_overlap(view.handle, target.handle):
            # With its own, since the write may leave some of its elements as they were.
            view.escapes = escapes_of(recorders, (view, *sources))
