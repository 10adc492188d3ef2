from tfbuf_ext.bindings.tensor.tensor cimport Tensor


cdef class Dispatcher:
    cdef list choices

    cdef object choice_for(self, int left, int right)
    cpdef Tensor unary(self, object x, object out)
    cpdef Tensor binary(self, object x, object y, object out)


cdef object operator(object function, object x, object y, object out)
cdef Tensor unary_operator(object function, object x)
cdef object matmul_operator(object x, object y)
