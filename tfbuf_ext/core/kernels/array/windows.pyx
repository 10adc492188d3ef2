"""Cutting views out of tensors."""

from tfbuf_ext.core.base.status cimport BAD_INDEX, fail, shape_text
from tfbuf_ext.core.kernels.loops.indices cimport check_result_rank
from tfbuf_ext.core.ops.call cimport set_output
from tfbuf_ext.core.ops.shape_function cimport UNKNOWN
from tfbuf_ext.core.tensor.handle cimport Layout, itemsize, layout_of, new_view
from tfbuf_ext.core.tensor.strides cimport element_count


cdef int set_view(
    Call* call, int index, const Handle* source, int64_t offset, const int64_t* shape,
    const int64_t* strides, int ndim
) noexcept nogil:
    cdef Layout layout = layout_of(source)
    layout.shape = shape
    layout.strides = strides
    layout.ndim = ndim
    if element_count(shape, ndim) != 0:  # an empty view could start outside the storage
        layout.data += offset * itemsize(source)
    return set_output(call, index, new_view(&layout, source.storage, call.status))


cdef int open_window(const Call* call, Window* window, int indexed) noexcept nogil:
    cdef const Handle* source = call.inputs[0]
    window.source = source
    window.next_axis = window.offset = window.ndim = 0
    if indexed <= source.ndim:
        return 0
    return fail(
        call.status, BAD_INDEX, "%d indices are too many for shape %s", indexed,
        shape_text(source.shape, source.ndim).text
    )


cdef void keep_axes(Window* window, int count) noexcept nogil:
    cdef int axis
    for axis in range(window.next_axis, window.next_axis + count):
        append_axis(window, window.source.shape[axis], window.source.strides[axis])
    window.next_axis += count


cdef int take_index(const Call* call, Window* window, int64_t index) noexcept nogil:
    cdef const Handle* source = window.source
    cdef int64_t size = source.shape[window.next_axis]
    if size != UNKNOWN and not -size <= index < size:
        return fail(
            call.status, BAD_INDEX, "index %lld is out of range for axis %d of shape %s",
            <long long>index, window.next_axis, shape_text(source.shape, source.ndim).text
        )
    window.offset += (index + size if index < 0 else index) * source.strides[window.next_axis]
    window.next_axis += 1
    return 0


cdef void take_range(
    Window* window, const int64_t* begin, const int64_t* end, int64_t step
) noexcept nogil:
    cdef int64_t size = window.source.shape[window.next_axis]
    cdef int64_t stride = window.source.strides[window.next_axis]
    cdef int64_t first = clip_bound(begin, size, step, step < 0)
    cdef int64_t distance = clip_bound(end, size, step, step > 0) - first
    cdef int64_t length = 0
    if size == UNKNOWN:
        length = UNKNOWN
    elif step > 0 and distance > 0:
        length = (distance - 1) // step + 1
    elif step < 0 and distance < 0:
        length = (distance + 1) // step + 1
    append_axis(window, length, stride * step if length > 1 else stride)
    window.offset += first * stride
    window.next_axis += 1


cdef inline int64_t clip_bound(
    const int64_t* bound, int64_t size, int64_t step, bint defaults_high
) noexcept nogil:
    cdef int64_t low = 0 if step > 0 else -1
    if bound == NULL:
        return low + size if defaults_high else low
    return min(max(bound[0] + size if bound[0] < 0 else bound[0], low), low + size)


cdef int close_window(const Call* call, Window* window) noexcept nogil:
    keep_axes(window, window.source.ndim - window.next_axis)
    return check_result_rank(call, window.ndim)
