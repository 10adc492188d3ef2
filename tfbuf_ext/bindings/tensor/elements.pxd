from tfbuf_ext.bindings.tensor.tensor cimport Tensor

cpdef bint is_element(Tensor tensor) noexcept
cpdef object as_element(object result)
cpdef refuse_element(Tensor target)
cdef int note_update(Tensor result, object function, Tensor before, object operand) except -1
