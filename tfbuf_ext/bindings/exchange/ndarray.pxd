from cpython.ref cimport PyObject

cimport numpy as cnp

from tfbuf_ext.bindings.tensor.tensor cimport Tensor
from tfbuf_ext.core.tensor.handle cimport Handle

cdef PyObject* memory_owner(object view) noexcept
cdef Handle* our_export(object owner) noexcept
cdef Tensor secure(Tensor imported, object owner)
cpdef object frozen_array(Tensor tensor)
cdef Tensor from_ndarray(cnp.ndarray array, object copy)
cdef Tensor adopt(object result)
cdef object to_ndarray(Tensor tensor, object copy)
cdef object to_ndarray_as(Tensor tensor, object dtype, object copy)
cpdef object lend(Tensor tensor)
