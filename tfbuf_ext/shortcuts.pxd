from tfbuf_ext.tensor cimport Tensor

cdef Tensor try_gather(Tensor x, object key)
