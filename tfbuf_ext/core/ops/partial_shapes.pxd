# Shapes in which -1 stands for a rank or a dimension that is unknown.

from libc.stdint cimport int64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.attr cimport AttrValue
from tfbuf_ext.core.ops.op cimport Call
from tfbuf_ext.core.tensor.handle cimport Handle

cdef extern nogil:
    # For an argument that its function's parameter rules out. Returns -1.
    int fail_parameter_shape "tfbuf_fail_parameter_shape"(
        const char* name, const AttrValue* shape, const Handle* argument, TF_Status* status
    ) noexcept
    # The kernel of EnsureShape.
    int ensure_shape "tfbuf_ensure_shape"(Call* call) noexcept


cdef inline bint fits_shape(const Handle* handle, const int64_t* dims, int rank) noexcept nogil:
    cdef int axis
    if rank >= 0 and rank != handle.ndim:
        return False
    for axis in range(rank):
        if dims[axis] >= 0 and dims[axis] != handle.shape[axis]:
            return False
    return True
