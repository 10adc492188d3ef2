from tfbuf_ext.bindings.tensor.tensor cimport Tensor
from tfbuf_ext.core.base.counters cimport CopyReason

cdef Tensor identity(Tensor tensor)
cpdef Tensor duplicate(Tensor tensor)
cdef Tensor counted_copy(Tensor tensor, CopyReason reason, str why)
cpdef Tensor unshared(Tensor tensor)
cpdef Tensor reshape_view(Tensor tensor, object shape, object copy)
cpdef Tensor permuted(Tensor tensor, object axes)
cdef Tensor bitcast(Tensor tensor, int dtype)
