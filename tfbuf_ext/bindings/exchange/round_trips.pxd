from tfbuf_ext.bindings.tensor.tensor cimport Tensor
from tfbuf_ext.core.tensor.dlpack cimport DLManagedTensor

cdef void remember_export(DLManagedTensor* managed) noexcept
cdef Tensor rejoin(Tensor imported, const void* address, bint immutable)
