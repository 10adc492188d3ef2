from tfbuf_ext.tensor cimport Tensor


cdef Tensor new_collectable()
cdef void show_keeper(Tensor tensor) noexcept
