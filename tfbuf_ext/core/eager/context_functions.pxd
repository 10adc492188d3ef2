from tfbuf_ext.core.ops.op cimport Call

cdef extern nogil:
    # The kernel of every function's signature. It needs call.context.
    int function_kernel "tfbuf_function_kernel"(Call* call) noexcept
