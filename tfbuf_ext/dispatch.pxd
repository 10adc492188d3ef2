from tfbuf_ext.core.handle cimport Handle
from tfbuf_ext.core.op cimport OpDef
from tfbuf_ext.tensor cimport Tensor


cdef class Op:
    cdef readonly str name
    cdef const OpDef* native  # or NULL, and then `forward` computes the op
    cdef readonly object forward
    cdef readonly bint runs_numpy
    cdef bint may_be_slow  # however small its inputs are
    cdef public object gradient

    cdef Handle* run_simple(self, Handle** inputs, int count, Handle* destination) except NULL
    cdef tuple run_native(self, tuple inputs, dict attrs, Handle* destination)
    cdef tuple run(self, tuple inputs, dict attrs, Handle* destination)
    cdef object apply(self, tuple inputs, dict attrs)


cdef class Recorder:
    cdef public bint paused
    cpdef record(self, Op op, tuple inputs, dict attrs, tuple outputs)


# Over all threads. While it is 0, which is the usual case, nobody needs to be told of an op.
cdef int recorder_count

cpdef Op get_op(str name)
cpdef Tensor as_destination(object out)
cpdef bint is_recording() except -1
cpdef notify(Op op, tuple inputs, dict attrs, tuple outputs)
