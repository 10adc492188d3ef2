from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.graph.function_def cimport Function

cdef extern nogil:
    # Copies the bytes. Returns one reference, or NULL.
    Function* read_function "tfbuf_read_function"(
        const void* data, size_t length, TF_Status* status
    ) noexcept
    void release_function "tfbuf_release_function"(Function* function) noexcept
