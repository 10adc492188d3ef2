from tfbuf_ext.bindings.ops.dispatch cimport Op
from tfbuf_ext.bindings.tensor.tensor cimport Tensor


cdef class Recorder:
    cdef public bint paused
    cdef bint is_open
    cdef unsigned long thread  # the one that opened it

    cpdef record(self, Op op, tuple inputs, dict attrs, tuple outputs)
    cpdef bint excuses_export(self, Tensor tensor) except -1
    cdef bint tracks(self, Tensor tensor) except -1
    # These two are called on other threads than its own.
    cdef bint has_lent(self, Tensor tensor) except -1
    cdef int add_escapes(self, Tensor tensor, list escapes) except -1


# The open recorders and tracers of all threads. While it is 0, which is the usual case, nobody
# needs to be told of an op.
cdef int recorder_count

cdef tuple thread_recorders()
cdef tuple recorders_elsewhere()
cpdef push_recorder(Recorder recorder)
cpdef remove_recorder(Recorder recorder)
cpdef bint is_recording() except -1
cpdef bint is_observed(Tensor tensor) except -1
cpdef notify(Op op, tuple inputs, dict attrs, tuple outputs)
cpdef tell_recorders(Op op, tuple inputs, dict attrs, tuple outputs)


cdef extern from "Python.h":
    unsigned long this_thread "PyThread_get_thread_ident"()
