cdef enum:
    MAX_DEPTH = 200
    # Containers that share their branches can stand for more than any memory holds.
    MAX_ITEMS = 1 << 20

cdef object too_deep()
cdef object too_many()
cpdef bint is_dataclass_instance(object value) except -1
cpdef dict attributes(object instance)
cdef object with_attributes(object instance, object values)
cpdef list leaves(object tree, bint keep_none=*, object is_leaf=*)
