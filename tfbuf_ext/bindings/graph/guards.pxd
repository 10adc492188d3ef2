cdef class Guard:
    cdef Py_ssize_t source
    cdef int fetch
    cdef object key
    cdef int check
    cdef object expected
    cdef size_t number


cdef class Guards:
    cdef list guards

    cdef bint hold(self, object function, list objects) except -1
