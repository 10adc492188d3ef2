"""Refusing to let a value leave tfbuf, unasked, while a tape records it."""

from tfbuf_ext.recorders cimport Recorder, recorder_count, recorders_elsewhere, thread_recorders

import sys

from tfbuf_ext.errors import BadType

cdef list known_instructions = []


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
        raise BadType(
            f"{taker} would drop the gradient of a tensor of shape {tensor.shape} that a tape is "
            "recording: compute with tfbuf's functions, and assign into a tensor from tfbuf.zeros; "
            "to leave the gradient behind, use numpy(), item() or tfbuf.stop_gradient"
        )
    return 0


cdef int check_number(Tensor tensor) except -1:
    """For `__float__` and `__complex__`."""
    if recorder_count and would_lose_gradient(tensor) and not is_formatting():
        check_export(tensor, "a Python number, as float() and the math module make,")
    return 0


cdef bint is_formatting() except -1:
    """Whether the caller is at a `%`. Only text converts a tensor there: numbers defer to it."""
    try:
        frame = sys._getframe()
    except ValueError:
        return False
    return frame.f_code.co_code[frame.f_lasti:frame.f_lasti + 2] in remainder_instructions()


cdef list remainder_instructions():
    if not known_instructions:
        import dis  # late, because it is slow to import

        code = compile("a % b; a %= b", "", "exec")
        for step in dis.get_instructions(code):
            if step.opname == "BINARY_OP":
                known_instructions.append(code.co_code[step.offset:step.offset + 2])
    return known_instructions
