"""Copying elements between layouts."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from tfbuf_ext.core.counters cimport count_copy
from tfbuf_ext.core.handle cimport allocate_handle, byte_size, check_on_host, itemsize, release
from tfbuf_ext.core.strides cimport Extent, checked_extent
from tfbuf_ext.core.tstring cimport TF_StringGetDataPointer, TF_StringGetSize, assign_string
from tfbuf_ext.core.types cimport MAX_RANK, TF_STRING, TF_TString

# One dimension of a copy, with its strides in bytes.
cdef struct Axis:
    int64_t size
    int64_t target_step
    int64_t source_step


cdef int merged_axes(const Handle* target, const Handle* source, Axis* axes) noexcept nogil:
    """Drops dimensions of size 1, and joins those that both sides walk as one. Gives at least 1."""
    cdef int64_t size = itemsize(source)
    cdef int count = 0
    cdef int index
    cdef Axis axis
    for index in range(source.ndim):
        axis = Axis(source.shape[index], target.strides[index] * size, source.strides[index] * size)
        if axis.size == 1:
            continue
        if (
            count > 0
            and axes[count - 1].target_step == axis.target_step * axis.size
            and axes[count - 1].source_step == axis.source_step * axis.size
        ):
            count -= 1
            axis.size *= axes[count].size
        axes[count] = axis
        count += 1
    if count == 0:
        axes[0] = Axis(1, size, size)
        count = 1
    return count


cdef inline void copy_each(char* target, const char* source, Axis row, size_t size) noexcept nogil:
    cdef int64_t index
    for index in range(row.size):
        memcpy(target + index * row.target_step, source + index * row.source_step, size)


cdef void copy_row(char* target, const char* source, Axis row, int64_t size) noexcept nogil:
    # A constant size turns memcpy into one move that needs no alignment.
    if row.target_step == size and row.source_step == size:
        memcpy(target, source, row.size * size)
    elif size == 1:
        copy_each(target, source, row, 1)
    elif size == 2:
        copy_each(target, source, row, 2)
    elif size == 4:
        copy_each(target, source, row, 4)
    elif size == 8:
        copy_each(target, source, row, 8)
    else:
        copy_each(target, source, row, 16)


cdef int copy_strings(char* target, const char* source, Axis row, TF_Status* status) noexcept nogil:
    cdef const TF_TString* string
    cdef int64_t index
    for index in range(row.size):
        string = <const TF_TString*>(source + index * row.source_step)
        if assign_string(
            <TF_TString*>(target + index * row.target_step), TF_StringGetDataPointer(string),
            TF_StringGetSize(string), status
        ) < 0:
            return -1
    return 0


cdef int copy_axes(
    char* target, const char* source, const Axis* axes, int count, const Handle* like,
    TF_Status* status
) noexcept nogil:
    cdef int64_t index
    if count == 1 and like.dtype == TF_STRING:
        return copy_strings(target, source, axes[0], status)
    if count == 1:
        copy_row(target, source, axes[0], itemsize(like))
        return 0
    for index in range(axes.size):
        if copy_axes(
            target + index * axes.target_step, source + index * axes.source_step, axes + 1,
            count - 1, like, status
        ) < 0:
            return -1
    return 0


cdef int copy_elements(Handle* target, const Handle* source, TF_Status* status) noexcept nogil:
    cdef Axis axes[MAX_RANK]
    if source.count == 0:
        return 0
    cdef int count = merged_axes(target, source, axes)
    return copy_axes(target.data, source.data, axes, count, source, status)


cdef Handle* clone(const Handle* source, TF_Status* status) noexcept nogil:
    if check_on_host(source, status) < 0:
        return NULL
    cdef Handle* target = allocate_handle(source.dtype, source.shape, source.ndim, status)
    if target != NULL and copy_elements(target, source, status) < 0:
        release(target)
        return NULL
    return target


cdef Handle* counted_clone(
    const Handle* source, CopyReason reason, TF_Status* status
) noexcept nogil:
    cdef Handle* target = clone(source, status)
    if target != NULL:
        count_copy(reason, byte_size(target))
    return target


cdef inline Extent extent_of(const Handle* handle) noexcept nogil:
    cdef Extent extent
    checked_extent(
        handle.shape, handle.strides, handle.ndim, handle.count, itemsize(handle), &extent, NULL
    )
    return extent


cdef bint may_overlap(const Handle* first, const Handle* second) noexcept nogil:
    # Addresses, not storages: two imports of one foreign array have a storage each.
    if first.count == 0 or second.count == 0:
        return False
    cdef Extent one = extent_of(first)
    cdef Extent other = extent_of(second)
    return (
        first.data + one.begin < second.data + other.end
        and second.data + other.begin < first.data + one.end
    )
