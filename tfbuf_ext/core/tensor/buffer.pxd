from tfbuf_ext.core.base.types cimport TF_Buffer

cdef extern nogil:
    # The deallocator of data from malloc.
    void free_buffer_data "tfbuf_free_buffer_data"(void* data, size_t length) noexcept
    TF_Buffer* TF_NewBuffer() noexcept
    void TF_DeleteBuffer(TF_Buffer* buffer) noexcept
