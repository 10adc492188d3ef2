"""Refusing to let a value leave tfbuf, unasked, while a tape records it."""

from tfbuf_ext.bindings.tensor.recorders cimport (
    Recorder, recorder_count, recorders_elsewhere, thread_recorders
)

import sys

from tfbuf_ext.bindings.base.errors import BadType


cpdef bint would_lose_gradient(Tensor tensor) except -1:
    """Whether a tape would miss what code outside tfbuf computes from the tensor."""
    cdef Recorder recorder
    cdef bint is_tracked = False
    if not recorder_count:
        return False
    for recorder in recorders_elsewhere():
        is_tracked |= recorder.has_lent(tensor)
    # From the outermost inwards, since an excuse covers only the tapes around it.
    for recorder in thread_recorders():
        if recorder.is_open and not recorder.paused:
            is_tracked = recorder.tracks(tensor) or (
                is_tracked and not recorder.excuses_export(tensor)
            )
    return is_tracked


cpdef int check_export(Tensor tensor, str taker) except -1:
    """For a protocol that other code can use unseen. `taker` names that code."""
    if recorder_count and would_lose_gradient(tensor):
        if not harmless_readers().is_assertion(calling_frame()):
            raise dropped_gradient(tensor, taker)
    return 0


cdef int check_number(Tensor tensor) except -1:
    """For `__float__` and `__complex__`."""
    if recorder_count and would_lose_gradient(tensor):
        frame = calling_frame()
        if frame is None or not harmless_readers().prints_or_tests_a_number(frame):
            check_export(tensor, "a Python number, as from float() or the math module,")
    return 0


cdef object calling_frame():
    try:
        return sys._getframe()
    except ValueError:  # on a thread that C started
        return None


cdef object harmless_readers():
    import tfbuf_ext.bindings.tensor.harmless_readers  # late, because it is slow to import

    return tfbuf_ext.bindings.tensor.harmless_readers


cdef object dropped_gradient(Tensor tensor, str taker):
    return BadType(
        f"{taker} would drop the gradient of a tensor of shape {tensor.shape} that a tape is "
        "recording: compute with tfbuf's functions, and assign into a tensor from tfbuf.zeros; "
        "to leave the gradient behind, use numpy(), item() or tfbuf.stop_gradient"
    )
