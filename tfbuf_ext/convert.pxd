from tfbuf_ext.tensor cimport Tensor

cpdef Tensor as_tensor(object obj)
cdef Tensor convert(object obj, int dtype, object copy)
