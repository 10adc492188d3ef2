cdef extern nogil:
    void register_matmul_ops "tfbuf_register_matmul_ops"() noexcept
