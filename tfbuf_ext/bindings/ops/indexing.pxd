from tfbuf_ext.bindings.tensor.tensor cimport Tensor

# None for a key that holds an array or a mask.
cdef Tensor basic_index(Tensor tensor, object key)
