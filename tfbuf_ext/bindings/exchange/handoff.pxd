from tfbuf_ext.bindings.tensor.tensor cimport Tensor


cpdef int traits_of(Tensor tensor) noexcept
cpdef object frozen_array(Tensor tensor)
cdef Tensor for_immutable_consumer(Tensor tensor, bint asks_to_share, object copy)
cpdef object capsule_for(Tensor tensor, stream=*, bint frozen=*)
cdef bint has_negative_stride(Tensor tensor) noexcept
