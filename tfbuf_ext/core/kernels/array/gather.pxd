cdef extern nogil:
    void register_gather_ops "tfbuf_register_gather_ops"() noexcept
