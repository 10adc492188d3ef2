"""Each thread's recorders, and telling them and its tracer about the ops that run."""

cimport cython
from cpython.ref cimport Py_XDECREF, Py_XINCREF, PyObject

from tfbuf_ext.tracing cimport (
    concerns_tracing, exchange_tracer, is_tracing, tracer_count, tracer_for
)

cdef extern from *:
    """
    /* An owned tuple, or NULL. */
    static __thread PyObject* recorder_stack;
    """
    PyObject* recorder_stack

recorder_count = 0


cdef class Recorder:
    """Is told of each op that runs on a thread where it has been pushed, unless it is paused."""

    cpdef record(self, Op op, tuple inputs, dict attrs, tuple outputs):
        raise NotImplementedError


cdef inline tuple thread_recorders():
    return () if recorder_stack == NULL else <tuple>recorder_stack


cdef int set_thread_recorders(tuple recorders) except -1:
    global recorder_count, recorder_stack
    cdef PyObject* previous = recorder_stack
    recorder_count += len(recorders) - len(thread_recorders())
    recorder_stack = <PyObject*>recorders if recorders else NULL
    Py_XINCREF(recorder_stack)
    Py_XDECREF(previous)
    return 0


def push_recorder(Recorder recorder not None):
    set_thread_recorders(thread_recorders() + (recorder,))


def remove_recorder(Recorder recorder not None):
    """Wherever it is in the stack, since generators can leave their blocks out of order."""
    set_thread_recorders(tuple([other for other in thread_recorders() if other is not recorder]))


def swap_tracer(tracer):
    """Makes a tracer, `tracing.SUSPENDED` or None this thread's, and returns the previous one."""
    global recorder_count
    previous = exchange_tracer(tracer)
    recorder_count += (tracer is not None) - (previous is not None)
    return previous


def active_recorders():
    return [recorder for recorder in thread_recorders() if not (<Recorder>recorder).paused]


cpdef bint is_recording() except -1:
    if recorder_count:
        for recorder in thread_recorders():
            if not (<Recorder>recorder).paused:
                return True
    return tracer_count != 0 and is_tracing()


cpdef notify(Op op, tuple inputs, dict attrs, tuple outputs):
    """Reports an op that has run. Each output must be a new tensor object."""
    tracer = tracer_for(inputs) if concerns_tracing(inputs) else None
    if tracer is not None:
        tracer.record(op, inputs, attrs, outputs)
    tell_recorders(op, inputs, attrs, outputs)


cpdef tell_recorders(Op op, tuple inputs, dict attrs, tuple outputs):
    for recorder in thread_recorders():
        if not (<Recorder>recorder).paused:
            (<Recorder>recorder).record(op, inputs, attrs, outputs)


@cython.final
cdef class unrecorded:
    """A block in which this thread's recorders see nothing. A tracer still sees everything."""

    cdef tuple hidden

    def __enter__(self):
        self.hidden = thread_recorders()
        if self.hidden:
            set_thread_recorders(())

    def __exit__(self, kind, error, traceback):
        if self.hidden:
            set_thread_recorders(self.hidden + thread_recorders())
