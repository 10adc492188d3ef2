from libc.stdint cimport uint64_t

from tfbuf_ext.bindings.tensor.tensor cimport Tensor


cdef class Escape:
    cdef uint64_t tape  # the recording's serial number
    cdef set sources  # the identities of the tape's values that the thread has read
    cdef bint is_worker  # whether any of those was lent to it: see `Recorder.has_lent`


cpdef bint is_tracked_elsewhere(Tensor tensor) except -1
cdef int mark(tuple recorders, object inputs, object outputs) except -1
cpdef note_results(object inputs, object outputs)
cpdef note_write(Tensor target, object sources)
