from tfbuf_ext.tensor cimport Tensor

cdef int export_buffer(Tensor tensor, Py_buffer* view, int flags) except -1
cdef object contiguous_view(object obj)
cdef Tensor tensor_over_view(object view, int dtype, object shape, object offset)
cdef int plain_dtype(object dtype) except -1
