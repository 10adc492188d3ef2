from tfbuf_ext.core.eager.context cimport Context
from tfbuf_ext.core.ops.op cimport Call

cdef extern nogil:
    # Runs a prepared call of a function's signature.
    int call_function "tfbuf_call_function"(Context* context, Call* call) noexcept
