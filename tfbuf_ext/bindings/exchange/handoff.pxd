from tfbuf_ext.bindings.tensor.tensor cimport Tensor


cpdef int traits_of(Tensor tensor) noexcept
cdef Tensor for_immutable_consumer(Tensor tensor, bint asks_to_share, object copy)
cdef bint has_negative_stride(Tensor tensor) noexcept
