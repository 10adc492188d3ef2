from tfbuf_ext.bindings.tensor.tensor cimport Tensor


cdef Tensor new_collectable()
cdef void show_keeper(Tensor tensor) noexcept
