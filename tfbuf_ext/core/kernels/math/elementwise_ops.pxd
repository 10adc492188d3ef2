cdef extern nogil:
    void register_elementwise_ops "tfbuf_register_elementwise_ops"() noexcept
