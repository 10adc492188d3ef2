"""TF_Buffer."""

from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from tfbuf_ext.core.base.status cimport BAD_VALUE, fail, new_zeroed, out_of_memory


cdef void free_buffer_data(void* data, size_t length) noexcept nogil:
    free(data)


cdef TF_Buffer* TF_NewBuffer() noexcept nogil:
    return <TF_Buffer*>new_zeroed(sizeof(TF_Buffer), NULL)


cdef public TF_Buffer* TF_NewBufferFromString(const void* source, size_t length) noexcept nogil:
    if source == NULL and length > 0:
        fail(NULL, BAD_VALUE, "the bytes are NULL, but their length is %zu", length)
        return NULL
    cdef TF_Buffer* buffer = TF_NewBuffer()
    if buffer == NULL:
        return NULL
    cdef void* data = malloc(length if length > 0 else 1)
    if data == NULL:
        free(buffer)
        out_of_memory(NULL, length)
        return NULL
    if length > 0:
        memcpy(data, source, length)
    buffer.data = data
    buffer.length = length
    buffer.data_deallocator = free_buffer_data
    return buffer


cdef void TF_DeleteBuffer(TF_Buffer* buffer) noexcept nogil:
    if buffer != NULL and buffer.data_deallocator != NULL:
        buffer.data_deallocator(<void*>buffer.data, buffer.length)
    free(buffer)


cdef public TF_Buffer TF_GetBuffer(TF_Buffer* buffer) noexcept nogil:
    if buffer != NULL:
        return buffer[0]
    cdef TF_Buffer empty
    memset(&empty, 0, sizeof(TF_Buffer))
    fail(NULL, BAD_VALUE, "the buffer is NULL")
    return empty
