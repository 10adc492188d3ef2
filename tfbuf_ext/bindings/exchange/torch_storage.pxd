from tfbuf_ext.bindings.tensor.tensor cimport Tensor


cdef bint is_torch_tensor(object obj) except -1
cdef bint has_flags(object tensor, bint is_complex) except -1
cpdef Tensor hold_torch_memory(Tensor imported, object source)
