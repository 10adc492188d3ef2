from libc.stdint cimport int64_t

from tfbuf_ext.bindings.tensor.tensor cimport Tensor

cdef bint is_literal(object obj) except -1
cdef Tensor from_literal(object obj, int dtype, object copy)
cdef Tensor scalar_tensor(object value, int dtype)
cdef Tensor vector_of(const int64_t* values, int count)
