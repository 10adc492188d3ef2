# Finds the inner loops of core/simd/elementwise.h, which says how to call them.

from libc.stdint cimport int64_t

cdef extern from "core/simd/elementwise.h" nogil:
    ctypedef int (*ElementLoop)(
        char* out, const char* const* inputs, int64_t count, unsigned int repeated
    ) noexcept nogil

    enum:
        MAX_LOOP_INPUTS

    enum:
        FN_ADD, FN_SUB, FN_MUL, FN_DIV, FN_DIV_NO_NAN, FN_FLOOR_DIV, FN_NUMPY_FLOOR_DIV
        FN_FLOOR_MOD, FN_NUMPY_FLOOR_MOD, FN_POW, FN_MAXIMUM, FN_MINIMUM, FN_SQUARED_DIFFERENCE
        FN_RELU_GRAD, FN_TANH_GRAD, FN_CLIP, FN_NUMPY_CLIP
        FN_EQUAL, FN_NOT_EQUAL, FN_LESS, FN_LESS_EQUAL, FN_GREATER, FN_GREATER_EQUAL
        FN_IS_NAN, FN_IS_INF, FN_IS_FINITE, FN_AND, FN_OR, FN_XOR, FN_NOT
        FN_LEFT_SHIFT, FN_NUMPY_LEFT_SHIFT, FN_RIGHT_SHIFT, FN_NUMPY_RIGHT_SHIFT, FN_SELECT
        FN_NEG, FN_ABS, FN_SIGN, FN_SQUARE, FN_RECIPROCAL, FN_RELU, FN_FLOOR, FN_CEIL, FN_ROUND
        FN_SQRT, FN_RSQRT, FN_EXP, FN_EXPM1, FN_LOG, FN_LOG1P, FN_SIN, FN_COS, FN_TANH, FN_SIGMOID
        FN_ERF, FN_ERFC, FN_LIMIT, FN_FIRST_LOGIC, FN_FIRST_UNARY

    enum:
        CAST_ROUND, CAST_TRUNCATE, CAST_NUMPY

# Both give NULL if there is no such loop.
cdef extern nogil:
    # `dtype` is that of the last input.
    ElementLoop function_loop "tfbuf_function_loop"(int function, int dtype) noexcept
    ElementLoop cast_loop "tfbuf_cast_loop"(int source_dtype, int target_dtype, int mode) noexcept


cdef inline bint gives_bool(int function) noexcept nogil:
    return FN_EQUAL <= function <= FN_IS_FINITE


cdef inline bint is_costly(int function) noexcept nogil:
    """Whether an element takes several times as long as an addition."""
    return function >= FN_SQRT or FN_FLOOR_DIV <= function <= FN_POW
