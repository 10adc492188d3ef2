cdef extern nogil:
    void register_slicing_ops "tfbuf_register_slicing_ops"() noexcept
