"""Whether a tape or a tracer intercepts an op, and telling it what has run.

An op has several routes: dispatch, operators, shortcuts, views and indexing. Each asks
`interceptor`, and may take its quick way only as far as the answer allows. A new kind of
interceptor is therefore added here, and nowhere else.

`op` is always an `Op`. It is untyped because dispatch.pyx, which defines that class, lies above.
"""

from tfbuf_ext.bindings.base.status cimport raise_status
from tfbuf_ext.bindings.tensor.escapes cimport is_tracked_elsewhere, mark
from tfbuf_ext.bindings.tensor.races cimport was_written_during
from tfbuf_ext.bindings.tensor.recorders cimport (
    Recorder, is_listening, is_recording, recorders_elsewhere, thread_recorders
)
from tfbuf_ext.bindings.tensor.sharing cimport private_copy, set_identity
from tfbuf_ext.bindings.tensor.tracing cimport (
    concerns_tracing, is_tracing, tracer_count, tracer_for
)
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.tensor.copy cimport copy_elements
from tfbuf_ext.core.tensor.handle cimport same_shape

from tfbuf_ext.bindings.base.errors import BadState


cdef Interceptor find_interceptor(Tensor x, Tensor y) except FAILED:
    """The rest of `interceptor`, for when some thread has a recorder or a tracer."""
    if tracer_count and is_tracing():
        return TRACER
    for recorder in thread_recorders():
        if is_listening(<Recorder>recorder):
            return TAPE
    if (x is not None and is_tracked_elsewhere(x)) or (y is not None and is_tracked_elsewhere(y)):
        return OTHER_TAPE
    return NOBODY


cdef Interceptor interceptor_of_all(tuple inputs) except FAILED:
    """`interceptor` for any number of inputs."""
    cdef Interceptor found = NOBODY if inputs else interceptor(None, None)
    for tensor in inputs:
        # After a tape has been found, only a traced input can change the answer.
        if found < TAPE or (<Tensor>tensor)._symbol is not None:
            found = max(found, interceptor(<Tensor>tensor, None))
    return found


cdef int notify(object op, tuple inputs, dict attrs, tuple outputs) except -1:
    """Reports a view or a copy as the matching op. Each output must be a new tensor object."""
    tracer = tracer_for(inputs) if concerns_tracing(inputs) else None
    if tracer is not None:
        tracer.record(op, inputs, attrs, outputs)
    tell_recorders(op, inputs, attrs, outputs)
    return 0


cpdef tell_recorders(object op, tuple inputs, dict attrs, tuple outputs, uint64_t started=0):
    """`started` is the tick before the op ran, or 0 if it must never be run again."""
    cdef tuple listeners = thread_recorders()
    cdef tuple elsewhere = recorders_elsewhere()
    if elsewhere and not is_recording():
        listeners = served_by_worker(elsewhere, inputs)
        if listeners:
            elsewhere = tuple([other for other in elsewhere if other not in listeners])
    if tell(listeners, op, inputs, attrs, outputs) and was_written_during(inputs, started):
        steady_inputs = recompute(op, inputs, attrs, outputs)
        if steady_inputs is not None:
            tell(listeners, op, steady_inputs, attrs, outputs)
    if elsewhere and (op.gradient is None or not op.gradient.is_constant):
        mark(elsewhere, inputs, outputs)


cdef tuple served_by_worker(tuple recorders, tuple inputs):
    """Those that have lent this thread one of the inputs, and so record its op as their own."""
    cdef list served = []
    for recorder in recorders:
        for tensor in inputs:
            if (<Recorder>recorder).has_lent(<Tensor>tensor):
                served.append(recorder)
                break
    return tuple(served)


cdef bint tell(tuple recorders, object op, tuple inputs, dict attrs, tuple outputs) except -1:
    """Returns whether any was listening."""
    cdef bint told = False
    for recorder in recorders:
        if is_listening(<Recorder>recorder):
            (<Recorder>recorder).record(op, inputs, attrs, outputs)
            told = True
    return told


cdef bint needs_recomputing(tuple inputs, tuple outputs) except -1:
    """Not if no tape took the op, nor for a view, whose rule reads no elements."""
    cdef Tensor output, source
    cdef bint is_recorded = False
    for output in outputs:
        is_recorded |= output.identity != 0
        for source in inputs:
            if output.handle.storage == source.handle.storage:
                return False
    return is_recorded and not concerns_tracing(inputs)


cdef tuple recompute(object op, tuple inputs, dict attrs, tuple outputs):
    """Refills the outputs from copies of the inputs. Returns those, to record again, or None."""
    cdef Tensor output, result
    cdef TF_Status status
    if not needs_recomputing(inputs, outputs):
        return None
    if op.is_from_user:  # which may have effects, and so runs once
        raise changed_input(op)
    cdef tuple copies = tuple([private_copy(tensor) for tensor in inputs])
    for output, result in zip(outputs, op.evaluate(copies, attrs)):
        if not same_shape(output.handle, result.handle):
            raise changed_input(op)
        init_status(&status)
        if copy_elements(output.handle, result.handle, &status) < 0:
            raise_status(&status)
        set_identity(output, 0)
    return copies


cdef object changed_input(object op):
    return BadState(
        f"another thread wrote to an input of {op.name} while it ran, so its gradient would be "
        "wrong: give it a copy(), or hold a lock around both"
    )
