from libc.stdint cimport uint64_t

from tfbuf_ext.bindings.tensor.recorders cimport recorder_count
from tfbuf_ext.bindings.tensor.tensor cimport Tensor

# Who intercepts an op. Each asks more of a route than the one before it.
cdef enum Interceptor:
    FAILED = -1  # only ever an exception
    NOBODY = 0
    OTHER_TAPE  # another thread's, which follows an input. It must be told afterwards.
    TAPE  # this thread's. It must be told afterwards, and keeps the values that the op had.
    TRACER  # It must see even an op with no inputs, and the inputs may be only examples.

cdef Interceptor find_interceptor(Tensor x, Tensor y) except FAILED
cdef Interceptor interceptor_of_all(tuple inputs) except FAILED
cdef int notify(object op, tuple inputs, dict attrs, tuple outputs) except -1
cpdef tell_recorders(object op, tuple inputs, dict attrs, tuple outputs, uint64_t started=*)


cdef inline Interceptor interceptor(Tensor x, Tensor y) except FAILED:
    """The one test that every route to an op makes. Either input, or both, may be None."""
    if (x is not None and x._symbol is not None) or (y is not None and y._symbol is not None):
        return TRACER
    return find_interceptor(x, y) if recorder_count else NOBODY
