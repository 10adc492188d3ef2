cdef class Rule:
    cdef object function
    cdef bint is_unchanged
    cdef tuple input_names
    cdef list needs

    cdef list read_needs(self)
    cdef tuple gather(self, tuple inputs, dict attrs, tuple outputs, dict kept, bint snapshot)


cdef class Gradient:
    cdef tuple partials
    cdef Rule joint
    cdef readonly str kind
    cdef bint broadcasts
    cdef readonly bint is_constant
