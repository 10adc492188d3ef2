cdef extern nogil:
    void register_softmax_ops "tfbuf_register_softmax_ops"() noexcept
