"""Checked arithmetic on shapes and strides."""

from tfbuf_ext.core.base.builtins cimport add_overflows, sub_overflows
from tfbuf_ext.core.base.status cimport BAD_VALUE, clear_status, fail, shape_text
from tfbuf_ext.core.base.types cimport MAX_RANK, cbool


cdef int refuse_shape(
    const int64_t* shape, int ndim, const char* problem, TF_Status* status
) noexcept nogil:
    return fail(status, BAD_VALUE, "shape %s %s", shape_text(shape, ndim).text, problem)


cdef int refuse_count(const int64_t* shape, int ndim, TF_Status* status) noexcept nogil:
    if ndim < 0 or ndim > MAX_RANK:
        return fail(status, BAD_VALUE, "rank %d is not between 0 and %d", ndim, <int>MAX_RANK)
    if ndim > 0 and shape == NULL:
        return fail(status, BAD_VALUE, "the dimensions are NULL, but the rank is %d", ndim)
    cdef int64_t count = 1
    cdef int axis
    for axis in range(ndim):
        if shape[axis] < 0:
            return refuse_shape(shape, ndim, "has a negative dimension", status)
        if mul_overflows(count, shape[axis], &count):
            return refuse_shape(shape, ndim, "is too large: its element count overflows", status)
    return refuse_shape(shape, ndim, "is too large: its size in bytes overflows", status)


cdef int checked_extent(
    const int64_t* shape, const int64_t* strides, int ndim, int64_t count, int64_t itemsize,
    Extent* extent, TF_Status* status
) noexcept nogil:
    extent.begin = 0
    extent.end = count * itemsize
    if count == 0 or strides == NULL:
        return 0
    extent.end = itemsize
    cdef bint overflowed = False
    cdef int64_t reach
    cdef int axis
    for axis in range(ndim):
        overflowed |= mul_overflows(strides[axis], shape[axis] - 1, &reach)
        overflowed |= mul_overflows(reach, itemsize, &reach)
        if reach < 0:
            overflowed |= add_overflows(extent.begin, reach, &extent.begin)
        else:
            overflowed |= add_overflows(extent.end, reach, &extent.end)
    if overflowed or sub_overflows(extent.end, extent.begin, &reach):
        return fail(
            status, BAD_VALUE, "shape %s with strides %s is too large: its extent overflows",
            shape_text(shape, ndim).text, shape_text(strides, ndim).text
        )
    return 0


cdef public cbool TFBUF_IsCompact(
    const int64_t* dims, const int64_t* strides, int num_dims
) noexcept nogil:
    cdef int64_t count = checked_count(dims, num_dims, 1, NULL)
    return count >= 0 and is_compact(dims, strides, num_dims, count)


cdef public int64_t TFBUF_ElementCount(
    const int64_t* dims, int num_dims, TF_Status* status
) noexcept nogil:
    clear_status(status)
    return checked_count(dims, num_dims, 1, status)


cdef public cbool TFBUF_ByteExtent(
    const int64_t* dims, const int64_t* strides, int num_dims, size_t element_size,
    int64_t* begin, int64_t* end, TF_Status* status
) noexcept nogil:
    clear_status(status)
    if begin == NULL or end == NULL:
        fail(status, BAD_VALUE, "`begin` or `end` is NULL")
        return False
    if <int64_t>element_size <= 0:
        fail(status, BAD_VALUE, "%zu is not a valid element size", element_size)
        return False
    cdef Extent extent
    cdef int64_t count = checked_count(dims, num_dims, element_size, status)
    if count < 0:
        return False
    if checked_extent(dims, strides, num_dims, count, element_size, &extent, status) < 0:
        return False
    begin[0] = extent.begin
    end[0] = extent.end
    return True


cdef public cbool TFBUF_IsAligned(const void* data, size_t alignment) noexcept nogil:
    if alignment == 0 or alignment & (alignment - 1) != 0:
        fail(NULL, BAD_VALUE, "alignment %zu is not a power of two", alignment)
        return False
    return is_aligned(data, alignment)
