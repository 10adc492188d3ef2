from libc.stdint cimport int64_t

from tfbuf_ext.core.base.types cimport TF_TString
from tfbuf_ext.core.tensor.handle cimport Handle


cdef inline const TF_TString* string_at(const Handle* tensor, int64_t position) noexcept nogil:
    """The element at a row-major position."""
    cdef int64_t offset = 0
    cdef int axis
    if tensor.compact:
        return <TF_TString*>tensor.data + position
    for axis in range(tensor.ndim - 1, -1, -1):
        offset += position % tensor.shape[axis] * tensor.strides[axis]
        position //= tensor.shape[axis]
    return <TF_TString*>tensor.data + offset
