"""A quick look at a tensor's magnitudes, by which a function can skip its guards on the range."""

from libc.float cimport DBL_MAX, DBL_MIN, FLT_MAX, FLT_MIN
from libc.stdint cimport int64_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy

cimport numpy as cnp

from tfbuf_ext.bindings.tensor.tensor cimport Tensor
from tfbuf_ext.bindings.tensor.tracing cimport is_tracing
from tfbuf_ext.core.base.types cimport TF_COMPLEX128, TF_COMPLEX64, TF_DOUBLE, TF_FLOAT
from tfbuf_ext.core.tensor.device cimport HOST
from tfbuf_ext.core.tensor.handle cimport Handle

cnp.import_array()

cdef dict DTYPE_OF_NUMPY = {
    cnp.NPY_FLOAT: TF_FLOAT,
    cnp.NPY_DOUBLE: TF_DOUBLE,
    cnp.NPY_CFLOAT: TF_COMPLEX64,
    cnp.NPY_CDOUBLE: TF_COMPLEX128,
}

# The bits of positive floats are in the same order as their values, and NaN comes last.
ctypedef fused Bits:
    uint32_t
    uint64_t

cdef enum:
    BLOCK = 64  # a fixed count, so that the compiler vectorises the loop

cdef struct Bounds:
    double low
    double high
    bint zeros
    bint positive


cdef bint bits_within(
    const Bits* bits, int64_t count, bint is_complex, Bits low, Bits high, Bounds bounds
) noexcept:
    """A difference that is negative sets the sign bit. Only for zero does `size - 1` have it."""
    cdef Bits sign = (<Bits>1) << (8 * sizeof(Bits) - 1)
    cdef Bits kept = ~(<Bits>0) if bounds.positive else ~sign
    cdef Bits excused = sign if bounds.zeros else 0
    cdef Bits size, outside = 0
    cdef int64_t start = 0, index
    if is_complex and low == 0:
        count *= 2  # each part can then be judged by itself
    elif is_complex:
        for index in range(count):
            size = max(bits[2 * index] & kept, bits[2 * index + 1] & kept)
            outside |= (size - low) & ~((size - 1) & excused) | (high - size)
        return not outside & sign
    while low == 0 and count - start >= BLOCK and not outside & sign:
        for index in range(BLOCK):
            size = bits[start + index] & kept
            outside |= size | (high - size)
        start += BLOCK
    while count - start >= BLOCK and not outside & sign:
        for index in range(BLOCK):
            size = bits[start + index] & kept
            outside |= (size - low) & ~((size - 1) & excused) | (high - size)
        start += BLOCK
    for index in range(start, min(count, start + BLOCK)):
        size = bits[index] & kept
        outside |= (size - low) & ~((size - 1) & excused) | (high - size)
    return not outside & sign


cdef inline uint32_t narrow_bits(float value) noexcept:
    cdef uint32_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits


cdef inline uint64_t wide_bits(double value) noexcept:
    cdef uint64_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits


cdef bint elements_within(const void* data, int64_t count, int dtype, Bounds bounds) noexcept:
    cdef bint is_complex = dtype == TF_COMPLEX64 or dtype == TF_COMPLEX128
    if (dtype == TF_FLOAT or dtype == TF_COMPLEX64) and <uintptr_t>data % 4 == 0:
        return bits_within[uint32_t](
            <const uint32_t*>data, count, is_complex, narrow_bits(bounds.low),
            narrow_bits(bounds.high), bounds
        )
    if (dtype == TF_DOUBLE or dtype == TF_COMPLEX128) and <uintptr_t>data % 8 == 0:
        return bits_within[uint64_t](
            <const uint64_t*>data, count, is_complex, wide_bits(bounds.low), wide_bits(bounds.high),
            bounds
        )
    return False


cdef bint is_quick_to_read(Tensor x) except -1:
    if is_tracing() if x._symbol is None else not x._symbol.is_known:
        return False
    return x.handle.device.kind == HOST and x.handle.compact


def is_within(Tensor x not None, double low, double high, bint zeros=False, bint positive=False):
    """Whether every magnitude is known to be from `low` to `high`, or to be zero if `zeros`.

    `positive` also rules out negative numbers. A complex number counts as its larger part.

    The answer is False where it cannot be had cheaply: for a traced value, a strided tensor or a
    narrow dtype. So what the caller does then must be right for every input.
    """
    cdef Handle* handle = x.handle
    if not is_quick_to_read(x):
        return False
    cdef Bounds bounds = Bounds(low, high, zeros, positive)
    return elements_within(handle.data, handle.count, handle.dtype, bounds)


cdef inline double real_at(const Handle* handle, int64_t index) noexcept:
    cdef float narrow
    cdef double wide
    if handle.dtype == TF_FLOAT:
        memcpy(&narrow, <const char*>handle.data + 4 * index, 4)
        return narrow
    memcpy(&wide, <const char*>handle.data + 8 * index, 8)
    return wide


def are_squares_at_most(Tensor x not None, Tensor limits not None, double factor):
    """Whether `factor * x**2 <= limits` is known to hold for each pair, as in `is_within`."""
    cdef int64_t index
    cdef double value
    for tensor in (x, limits):
        if (<Tensor>tensor).handle.dtype not in (TF_FLOAT, TF_DOUBLE):
            return False
        if not is_quick_to_read(tensor) or (<Tensor>tensor).handle.count != x.handle.count:
            return False
    for index in range(x.handle.count):
        value = real_at(x.handle, index)
        if not factor * value * value <= real_at(limits.handle, index):
            return False
    return True


def is_array_in_range(values, bint normal=False):
    """For an op that runs NumPy: whether `values` are known to be finite, and normal if asked."""
    if not cnp.PyArray_Check(values) or not cnp.PyArray_ISONESEGMENT(<cnp.ndarray>values):
        return False
    cdef cnp.ndarray array = <cnp.ndarray>values
    cdef int dtype = DTYPE_OF_NUMPY.get(cnp.PyArray_TYPE(array), 0)
    cdef Bounds bounds = Bounds(DBL_MIN if normal else 0, DBL_MAX, False, False)
    if dtype == TF_FLOAT or dtype == TF_COMPLEX64:
        bounds = Bounds(FLT_MIN if normal else 0, FLT_MAX, False, False)
    return elements_within(cnp.PyArray_DATA(array), cnp.PyArray_SIZE(array), dtype, bounds)
