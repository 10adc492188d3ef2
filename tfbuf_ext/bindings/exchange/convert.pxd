from tfbuf_ext.bindings.tensor.tensor cimport Tensor

cpdef Tensor as_tensor(object obj)
cdef Tensor convert(object obj, int dtype, object copy)
