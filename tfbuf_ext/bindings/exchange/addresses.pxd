cdef void* read_address(object address, str what) except? NULL
cdef bint is_unreadable(void* address, size_t size) noexcept
