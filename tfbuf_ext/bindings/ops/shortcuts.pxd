from tfbuf_ext.bindings.tensor.tensor cimport Tensor

cdef Tensor try_gather(Tensor x, object key)
cpdef Tensor try_reduce(
    str op_name, object x, object axis, object dtype, object keepdims, object out
)
