from libc.stdint cimport int64_t

from tfbuf_ext.bindings.tensor.tensor cimport Tensor
from tfbuf_ext.core.tensor.dlpack cimport DLManagedTensor
from tfbuf_ext.core.tensor.handle cimport Handle

cdef int64_t live_freezes

cdef int freeze(DLManagedTensor* managed) except -1
cdef object frozen_holder(Handle* handle)
cdef bint overlaps_a_freeze(const Handle* handle) noexcept
cdef int leave_frozen_memory(Tensor tensor) except -1


cdef inline bint is_frozen(const Handle* handle) noexcept:
    """Whether an immutable array shares any of the bytes."""
    return live_freezes != 0 and overlaps_a_freeze(handle)


cdef inline int thaw(Tensor tensor) except -1:
    """Call it before a write. It may replace `tensor.handle`."""
    return leave_frozen_memory(tensor) if is_frozen(tensor.handle) else 0
