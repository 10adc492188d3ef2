cimport numpy as cnp


cdef class DType:
    cdef int code
    cdef readonly str name
    cdef readonly str _kind
    cdef Py_hash_t hash
    cdef cnp.dtype cached_numpy


cdef DType dtype_object(int code)
cdef int dtype_code(object dtype) except -1
cdef cnp.dtype numpy_dtype(int code)
cdef int code_of_numpy(cnp.dtype dtype) except -1
