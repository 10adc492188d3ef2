from tfbuf_ext.bindings.tensor.tensor cimport Tensor

cdef bytes type_key(Tensor tensor)
cpdef tuple signature(tuple args, dict kwargs, list tensors, list objects, bint is_method)
