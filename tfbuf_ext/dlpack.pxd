from tfbuf_ext.tensor cimport Tensor

cdef object to_capsule(Tensor tensor, stream, max_version, dl_device, copy)
cdef Tensor import_dlpack(object source, object device, object copy)
cdef int check_device(Tensor tensor, object device) except -1
