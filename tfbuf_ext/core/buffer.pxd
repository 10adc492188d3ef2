from tfbuf_ext.core.types cimport TF_Buffer

cdef extern nogil:
    TF_Buffer* TF_NewBuffer() noexcept
    TF_Buffer* TF_NewBufferFromString(const void* source, size_t length) noexcept
    void TF_DeleteBuffer(TF_Buffer* buffer) noexcept
