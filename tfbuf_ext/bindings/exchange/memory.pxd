from libc.stdint cimport int64_t

from tfbuf_ext.bindings.tensor.tensor cimport Tensor

cdef int export_buffer(Tensor tensor, Py_buffer* view, int flags) except -1
cdef int export_tensor_buffer(Tensor tensor, Py_buffer* view, int flags) except -1
cdef void release_buffer(Py_buffer* view) noexcept
cdef object contiguous_view(object obj)
cdef Tensor tensor_over_view(
    object view, int dtype, object shape, object offset, object strides=*, bint readonly=*
)
cdef int read_byte_strides(object strides, int ndim, int64_t size, int64_t* result) except -1
cdef int plain_dtype(object dtype) except -1
