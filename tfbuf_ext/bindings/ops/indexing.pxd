from tfbuf_ext.bindings.tensor.tensor cimport Tensor

# None for a key that holds an array or a mask.
cdef Tensor basic_index(Tensor tensor, object key)

# An element is what a full integer index gives: a value that, like NumPy's scalars, never changes.
cpdef bint is_element(Tensor tensor) noexcept
cpdef object as_element(object result)
cpdef refuse_element(Tensor target)
