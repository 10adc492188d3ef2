"""The list of op families. Each has a function that calls define_op for its ops."""


cdef void register_builtin_ops() noexcept nogil:
    pass
