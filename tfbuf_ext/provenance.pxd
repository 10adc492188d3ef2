from tfbuf_ext.core.storage cimport Storage
from tfbuf_ext.tensor cimport Tensor

cdef int note_source(Tensor tensor, bint immutable, object producer) except -1
cdef void note_torch_source(Tensor tensor) noexcept
cdef bint is_immutable(const Storage* storage) noexcept
cdef object producer_of(const Storage* storage)
cdef bint owns_its_memory(const Storage* storage) noexcept
