cimport numpy as cnp

from tfbuf_ext.tensor cimport Tensor

cdef Tensor from_ndarray(cnp.ndarray array, object copy)
cdef Tensor adopt(object result)
cdef object to_ndarray(Tensor tensor, object copy)
cdef object to_ndarray_as(Tensor tensor, object dtype, object copy)
cpdef object lend(Tensor tensor)
