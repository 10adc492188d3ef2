from tfbuf_ext.bindings.tensor.tensor cimport Tensor


cdef class Recorder:
    cdef public bint paused
    cdef bint is_open
    cdef unsigned long thread  # the one that opened it

    # `op` is an `Op`, a class that lies above this folder.
    cpdef record(self, object op, tuple inputs, dict attrs, tuple outputs)
    cpdef bint excuses_export(self, Tensor tensor) except -1
    cdef bint tracks(self, Tensor tensor) except -1
    cdef int refuse_gradient(self, object op, tuple unseen, tuple outputs) except -1
    # These three are called on other threads than its own.
    cdef bint follows(self, Tensor tensor) except -1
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


cdef inline bint is_listening(Recorder recorder) noexcept:
    return recorder.is_open and not recorder.paused
