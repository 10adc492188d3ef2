cdef class Hooks:
    cdef public object namespace
    cdef public object choose_route, stack_nested, reduce_tensor, copy_tensor
    cdef public object cast, matmul, get_item, set_item, store_result
    cdef public object array_ufunc, array_function
    cdef public object readable, describe, values_text
    cdef public object add, subtract, multiply, divide, floor_divide, remainder, power
    cdef public object negative, positive, absolute, invert, square
    cdef public object bitwise_and, bitwise_or, bitwise_xor, left_shift, right_shift
    cdef public object less, less_equal, equal, not_equal, greater, greater_equal


cdef Hooks hooks
