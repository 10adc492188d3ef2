# The one growable array. All zero is an empty vector.

from libc.stdlib cimport free
from libc.string cimport memcpy

from tfbuf_ext.core.base.status cimport TF_Status

cdef struct Vector:
    char* data
    size_t size  # in bytes
    size_t capacity

cdef extern nogil:
    # Makes room for `extra` more bytes. It may move the data.
    int reserve "tfbuf_reserve"(Vector* vector, size_t extra, TF_Status* status) noexcept


cdef inline void* extend(Vector* vector, size_t nbytes, TF_Status* status) noexcept nogil:
    """Returns the new, uninitialised bytes at the end, or NULL."""
    if vector.data == NULL or nbytes > vector.capacity - vector.size:
        if reserve(vector, nbytes, status) < 0:
            return NULL
    vector.size += nbytes
    return vector.data + vector.size - nbytes


cdef inline int append(
    Vector* vector, const void* items, size_t nbytes, TF_Status* status
) noexcept nogil:
    cdef void* space = extend(vector, nbytes, status)
    if space != NULL and nbytes > 0:
        memcpy(space, items, nbytes)
    return -1 if space == NULL else 0


cdef inline void clear_vector(Vector* vector) noexcept nogil:
    free(vector.data)
    vector[0] = Vector(NULL, 0, 0)
