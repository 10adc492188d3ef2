from tfbuf_ext.bindings.tensor.tensor cimport Tensor

cdef int order_stream(Tensor tensor, object stream) except -1
cpdef object capsule_for(Tensor tensor, stream=*, bint frozen=*)
cdef object to_capsule(Tensor tensor, stream, max_version, dl_device, copy)
cdef Tensor from_capsule(object capsule)
cpdef object from_producer(object producer)
cdef object already_copied(Tensor tensor)
cdef object moved_to_host(object producer)
cdef int check_device(Tensor tensor, object device) except -1
