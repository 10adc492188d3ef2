cdef bint needs_care(object tensor, const void* context, bint is_complex) except -1
