from tfbuf_ext.tensor cimport Tensor

# None for a key that needs more than a view.
cpdef Tensor basic_index(Tensor tensor, object key)
