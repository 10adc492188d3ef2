cdef extern nogil:
    void register_reshaping_ops "tfbuf_register_reshaping_ops"() noexcept
