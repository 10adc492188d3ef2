# Arithmetic on shapes and element strides. NULL strides mean row-major.

from libc.stdint cimport int64_t, uint64_t, uintptr_t

from tfbuf_ext.core.base.builtins cimport mul_overflows
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.base.types cimport MAX_RANK

cdef enum:
    ALIGNMENT = 64

# The bytes [begin, end) that a view touches, counted from its first element.
cdef struct Extent:
    int64_t begin
    int64_t end

cdef extern nogil:
    # Says why checked_count refuses the shape. Returns -1.
    int refuse_count "tfbuf_refuse_count"(
        const int64_t* shape, int ndim, TF_Status* status
    ) noexcept
    # The shape must have passed checked_count, which gave `count`.
    int checked_extent "tfbuf_checked_extent"(
        const int64_t* shape, const int64_t* strides, int ndim, int64_t count, int64_t itemsize,
        Extent* extent, TF_Status* status
    ) noexcept


cdef inline bint is_aligned(const void* data, size_t alignment) noexcept nogil:
    return <uintptr_t>data & (alignment - 1) == 0


cdef inline int64_t checked_count(
    const int64_t* shape, int ndim, int64_t itemsize, TF_Status* status
) noexcept nogil:
    """Validates a shape whose elements must fit in memory, and returns their number, or -1."""
    cdef int64_t count = 1
    cdef int64_t nbytes
    cdef int axis
    if not 0 <= ndim <= MAX_RANK or (ndim > 0 and shape == NULL):
        return refuse_count(shape, ndim, status)
    for axis in range(ndim):
        if shape[axis] < 0 or mul_overflows(count, shape[axis], &count):
            return refuse_count(shape, ndim, status)
    return refuse_count(shape, ndim, status) if mul_overflows(count, itemsize, &nbytes) else count


cdef inline int64_t element_count(const int64_t* shape, int ndim) noexcept nogil:
    """For a valid shape. Unsigned, as the dimensions of an empty one may wrap before its zero."""
    cdef uint64_t count = 1
    cdef int axis
    for axis in range(ndim):
        count *= <uint64_t>shape[axis]
    return <int64_t>count


cdef inline bint is_compact(
    const int64_t* shape, const int64_t* strides, int ndim, int64_t count
) noexcept nogil:
    if count == 0 or strides == NULL:
        return True
    cdef int64_t expected = 1
    cdef int axis
    for axis in range(ndim - 1, -1, -1):
        if shape[axis] != 1 and strides[axis] != expected:
            return False
        expected *= shape[axis]
    return True


cdef inline void fill_compact_strides(
    const int64_t* shape, int ndim, int64_t* strides
) noexcept nogil:
    cdef int64_t stride = 1
    cdef int axis
    for axis in range(ndim - 1, -1, -1):
        strides[axis] = stride
        if mul_overflows(stride, shape[axis], &stride):
            stride = 0  # only an empty tensor gets here, and its strides are never followed
