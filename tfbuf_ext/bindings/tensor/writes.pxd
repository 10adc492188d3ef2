from tfbuf_ext.bindings.tensor.tensor cimport Tensor

cdef int check_writable(Tensor tensor) except -1
cpdef begin_write(Tensor tensor)
cpdef write(Tensor target, Tensor source)
