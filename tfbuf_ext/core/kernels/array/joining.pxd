cdef extern nogil:
    void register_joining_ops "tfbuf_register_joining_ops"() noexcept
