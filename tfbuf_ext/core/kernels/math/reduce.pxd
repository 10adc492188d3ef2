cdef extern nogil:
    void register_reduction_ops "tfbuf_register_reduction_ops"() noexcept
