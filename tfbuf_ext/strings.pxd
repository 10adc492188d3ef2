cimport numpy as cnp

from tfbuf_ext.core.handle cimport Handle
from tfbuf_ext.tensor cimport Tensor

cdef Tensor strings_from_array(cnp.ndarray array)
cdef cnp.ndarray strings_to_array(Handle* handle)
cdef size_t text_bytes(Handle* handle) noexcept
