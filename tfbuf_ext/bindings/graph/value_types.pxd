from tfbuf_ext.core.ops.shape_function cimport PartialShape

cdef object type_object(int dtype, PartialShape shape)
# Of a Tensor or a Type. The shape borrows from that, or from an object appended to `memory`.
cdef int dtype_of(object typed) except -1
cdef PartialShape partial_shape_of(object typed, list memory) except *
