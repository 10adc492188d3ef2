"""Each thread's recorders. ops/interception.pyx tells them about the ops that run.

The blocks here are written in Cython so that Ctrl-C cannot land inside `__enter__` or `__exit__`.
It can still land just beside one, so a block that is dropped while open ends itself.
"""

cimport cython
from cpython.ref cimport Py_XDECREF, Py_XINCREF, PyObject

from tfbuf_ext.bindings.base.threads cimport this_thread
from tfbuf_ext.bindings.tensor.tracing cimport exchange_tracer, is_tracing, tracer_count

import os

cdef extern from *:
    """
    /* An owned tuple, or NULL. */
    static __thread PyObject* recorder_stack;
    static __thread int unrecorded_depth;
    """
    PyObject* recorder_stack
    int unrecorded_depth

recorder_count = 0
# Those of all threads.
cdef tuple open_recorders = ()


cdef class Recorder:
    """Is told of each op that runs on the thread where it has been pushed, unless it is paused."""

    cpdef record(self, object op, tuple inputs, dict attrs, tuple outputs):
        raise NotImplementedError

    cpdef bint excuses_export(self, Tensor tensor) except -1:
        """Whether it answers for the gradient that the recorders below it would lose."""
        return False

    cdef bint tracks(self, Tensor tensor) except -1:
        """Whether a gradient may be asked for through the tensor."""
        return False

    cdef int refuse_gradient(self, object op, tuple unseen, tuple outputs) except -1:
        """Makes a gradient through the outputs raise, if it is wanted for an `unseen` tensor."""
        return 0

    cdef bint follows(self, Tensor tensor) except -1:
        """Whether it must hear of an op that the calling thread runs on the tensor."""
        return False

    cdef bint has_lent(self, Tensor tensor) except -1:
        """Whether the tensor is one that the calling thread can have only to work on for it."""
        return False

    cdef int add_escapes(self, Tensor tensor, list escapes) except -1:
        """Adds what a result must carry if the calling thread computes it from the tensor."""
        return 0


cdef tuple thread_recorders():
    """Some may be closed: a block can end on another thread, or while they are hidden."""
    return () if recorder_stack == NULL else <tuple>recorder_stack


cdef tuple still_open(tuple recorders):
    for recorder in recorders:
        if not (<Recorder>recorder).is_open:
            return tuple([other for other in recorders if (<Recorder>other).is_open])
    return recorders


cdef int set_thread_recorders(tuple recorders) except -1:
    global recorder_stack
    recorders = still_open(recorders)
    cdef PyObject* previous = recorder_stack
    recorder_stack = <PyObject*>recorders if recorders else NULL
    Py_XINCREF(recorder_stack)
    Py_XDECREF(previous)
    return 0


cdef int update_open_recorders(tuple added) except -1:
    global open_recorders
    cdef tuple before = None
    cdef tuple after = None
    # Making a tuple can run the collector, and through it other threads.
    while before is not open_recorders:
        before = open_recorders
        after = still_open(before) + added
    open_recorders = after
    return 0


cdef tuple recorders_elsewhere():
    """The open recorders of other threads, or none while this thread's work is unrecorded."""
    cdef unsigned long thread = this_thread()
    cdef tuple recorders = open_recorders
    cdef Py_ssize_t count = 0
    for recorder in recorders:
        count += (<Recorder>recorder).thread != thread
    if count == 0 or unrecorded_depth:
        return ()
    if count == len(recorders):
        return recorders
    return tuple([other for other in recorders if (<Recorder>other).thread != thread])


cpdef push_recorder(Recorder recorder):
    global recorder_count
    recorder.thread = this_thread()
    recorder.is_open = True
    recorder_count += 1
    update_open_recorders((recorder,))
    set_thread_recorders(thread_recorders() + (recorder,))


cpdef remove_recorder(Recorder recorder):
    """Wherever it is in the stack, since generators can leave their blocks out of order."""
    global recorder_count
    if recorder.is_open:
        recorder.is_open = False
        recorder_count -= 1
        update_open_recorders(())
        set_thread_recorders(thread_recorders())


def _close_those_of_other_threads():
    for recorder in open_recorders:
        if (<Recorder>recorder).thread != this_thread():
            remove_recorder(recorder)


os.register_at_fork(after_in_child=_close_those_of_other_threads)


def swap_tracer(tracer):
    """Makes a tracer, `tracing.SUSPENDED` or None this thread's, and returns the previous one."""
    global recorder_count
    previous = exchange_tracer(tracer)
    recorder_count += (tracer is not None) - (previous is not None)
    return previous


def any_thread_records():
    return recorder_count != 0


cpdef bint is_recording() except -1:
    """Whether a recorder or a tracer of this thread wants to be told of ops."""
    if recorder_count:
        for recorder in thread_recorders():
            if is_listening(<Recorder>recorder):
                return True
    return tracer_count != 0 and is_tracing()


@cython.final
@cython.no_gc_clear
cdef class listening:
    """A block in which a recorder is told of this thread's ops."""

    cdef Recorder recorder

    def __cinit__(self, Recorder recorder not None):
        self.recorder = recorder

    def __enter__(self):
        push_recorder(self.recorder)

    def __exit__(self, kind, error, traceback):
        remove_recorder(self.recorder)

    def __dealloc__(self):
        if self.recorder is not None:
            remove_recorder(self.recorder)


@cython.final
cdef class OuterReads(Recorder):
    """Finds the recorded tensors that a user's op reads besides its inputs, which are new objects.

    Such an op runs `unrecorded`, so that block leaves this recorder listening.
    """

    cdef tuple recorders
    cdef readonly dict found

    def __cinit__(self):
        self.recorders = thread_recorders()
        self.found = {}

    cpdef record(self, object op, tuple inputs, dict attrs, tuple outputs):
        if op.gradient is None or not op.gradient.is_constant:
            for tensor in inputs:
                self.note(<Tensor>tensor)

    cdef bint tracks(self, Tensor tensor) except -1:
        """It is asked this before an export, which is a read too."""
        if self.thread == this_thread():
            self.note(tensor)
        return False

    def refuse_gradients(self, op, tuple outputs not None):
        """Call it after the op, since a gradient through it would miss the tensors found."""
        cdef tuple unseen = tuple(self.found.values())
        for recorder in thread_recorders():
            if is_listening(<Recorder>recorder):
                (<Recorder>recorder).refuse_gradient(op, unseen, outputs)

    cdef int note(self, Tensor tensor) except -1:
        for recorder in self.recorders:
            if is_listening(<Recorder>recorder) and (<Recorder>recorder).tracks(tensor):
                self.found[id(tensor)] = tensor
        return 0


@cython.final
@cython.no_gc_clear
cdef class unrecorded:
    """A block in which no tape sees this thread's ops. A tracer still sees everything."""

    cdef tuple hidden  # None while the block is not open
    cdef unsigned long thread

    def __enter__(self):
        global unrecorded_depth
        unrecorded_depth += 1
        self.thread = this_thread()
        self.hidden = thread_recorders()
        if self.hidden and type(self.hidden[-1]) is OuterReads:
            set_thread_recorders(self.hidden[-1:])
            self.hidden = self.hidden[:-1]
        elif self.hidden:
            set_thread_recorders(())

    def __exit__(self, kind, error, traceback):
        self.end()

    def __dealloc__(self):
        self.end()

    cdef int end(self) except -1:
        global unrecorded_depth
        cdef tuple hidden = self.hidden
        if hidden is None or self.thread != this_thread():
            return 0
        self.hidden = None
        unrecorded_depth -= 1
        if hidden:
            set_thread_recorders(hidden + thread_recorders())
        return 0
