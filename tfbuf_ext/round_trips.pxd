from tfbuf_ext.core.dlpack cimport DLManagedTensor
from tfbuf_ext.tensor cimport Tensor

cdef void remember_export(DLManagedTensor* managed) noexcept
cdef Tensor rejoin(Tensor imported, bint immutable)
