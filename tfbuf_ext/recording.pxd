from tfbuf_ext.dispatch cimport Op, Recorder
from tfbuf_ext.rules cimport Gradient
from tfbuf_ext.tensor cimport Tensor


cdef class Node:
    cdef readonly Op op
    cdef readonly Gradient gradient  # None if the op has no rule
    cdef list input_slots  # None for an input that gets no gradient
    cdef Py_ssize_t first_output  # the outputs take consecutive slots
    cdef readonly Py_ssize_t output_count
    cdef list arguments  # a tuple for each input's rule, or just one for a joint rule
    cdef list broadcast_shapes  # None, or each input's shape where it is not the output's

    cpdef list pull(self, object cotangent, list wanted)


cdef class Recording(Recorder):
    cdef readonly bint snapshot
    cdef dict slots  # by identity
    cdef Py_ssize_t slot_count
    cdef list nodes

    cdef object add_slot(self, Tensor tensor)
    cpdef object slot_of(self, Tensor tensor)
    cpdef object watch(self, Tensor tensor)
