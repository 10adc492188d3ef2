from libc.stdint cimport uint64_t, uintptr_t

from tfbuf_ext.bindings.tensor.tensor cimport Tensor
from tfbuf_ext.core.tensor.dlpack cimport DLManagedTensor
from tfbuf_ext.core.tensor.storage cimport Owner

cdef enum:
    SLOT_BITS = 10
    SLOT_COUNT = 1024

cdef void remember_export(DLManagedTensor* managed) noexcept
cdef Tensor rejoin(Tensor imported, const void* address, bint immutable)


cdef inline size_t slot_index(const void* address) noexcept nogil:
    return (<uint64_t><uintptr_t>address * 0x9E3779B97F4A7C15ULL) >> (64 - SLOT_BITS)


cdef inline bint lies_within(const Owner* inner, const Owner* outer) noexcept:
    cdef uintptr_t offset = <uintptr_t>inner.data - <uintptr_t>outer.data
    return offset <= outer.nbytes and inner.nbytes <= outer.nbytes - offset
