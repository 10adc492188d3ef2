from tfbuf_ext.bindings.tensor.tensor cimport Tensor

cpdef bint is_element(Tensor tensor) noexcept
cpdef object as_element(object result)
cpdef refuse_element(Tensor target)
