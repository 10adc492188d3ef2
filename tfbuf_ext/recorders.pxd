from tfbuf_ext.dispatch cimport Op


cdef class Recorder:
    cdef public bint paused
    cpdef record(self, Op op, tuple inputs, dict attrs, tuple outputs)


# Over all threads. While it is 0, which is the usual case, nobody needs to be told of an op.
cdef int recorder_count

cpdef bint is_recording() except -1
cpdef notify(Op op, tuple inputs, dict attrs, tuple outputs)
cpdef tell_recorders(Op op, tuple inputs, dict attrs, tuple outputs)
