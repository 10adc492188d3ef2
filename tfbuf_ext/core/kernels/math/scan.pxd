cdef extern nogil:
    void register_scan_ops "tfbuf_register_scan_ops"() noexcept
