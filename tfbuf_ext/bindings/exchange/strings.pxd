cimport numpy as cnp

from tfbuf_ext.bindings.tensor.tensor cimport Tensor
from tfbuf_ext.core.tensor.handle cimport Handle

cdef Tensor strings_from_array(cnp.ndarray array)
cdef cnp.ndarray strings_to_array(Handle* handle)
cdef size_t text_bytes(Handle* handle) noexcept
