cdef extern nogil:
    # The registry calls this once, before its first lookup.
    void register_builtin_ops "tfbuf_register_builtin_ops"() noexcept
