cimport cython


@cython.final
cdef class TableRoute:
    cdef const void* table
    cdef object slow_route
    cdef bint checks_torch

    cdef object take(self, object obj)


cdef object table_capsule()
