from tfbuf_ext.bindings.tensor.tensor cimport Tensor

cpdef bint would_lose_gradient(Tensor tensor) except -1
cpdef int check_export(Tensor tensor, str taker) except -1
cdef int check_number(Tensor tensor) except -1
