"""Ops that show a part of a tensor. Every result is a view."""

from libc.stdint cimport INT32_MAX, INT32_MIN, int64_t, uint32_t
from libc.string cimport memcpy

from tfbuf_ext.core.base.status cimport BAD_INDEX, BAD_VALUE, fail, shape_text
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.kernels.loops.indices cimport (
    check_input_rank, check_result_rank, existing_axis, read_per_axis, remove_at, widen_indices
)
from tfbuf_ext.core.ops.call cimport read_int, set_output
from tfbuf_ext.core.ops.op cimport Call, define_op
from tfbuf_ext.core.tensor.handle cimport Handle, Layout, itemsize, layout_of, new_view
from tfbuf_ext.core.tensor.strides cimport element_count

cdef enum:
    MAX_ENTRIES = 31  # of a StridedSlice, whose masks are int32

# StridedSlice's attrs, in order.
cdef enum:
    BEGIN_MASK = 2
    END_MASK
    ELLIPSIS_MASK
    NEW_AXIS_MASK
    SHRINK_AXIS_MASK

# A view that is being built, one axis of its source at a time.
cdef struct Window:
    const Handle* source
    int next_axis
    int64_t offset  # in elements
    int ndim
    int64_t shape[MAX_RANK + MAX_ENTRIES]
    int64_t strides[MAX_RANK + MAX_ENTRIES]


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


cdef int plain_slice(Call* call) noexcept nogil:
    cdef const Handle* source = call.inputs[0]
    cdef int64_t begin[MAX_RANK]
    cdef int64_t size[MAX_RANK]
    cdef int64_t offset = 0
    cdef int64_t rest
    cdef int axis
    if read_per_axis(call, 1, begin) < 0 or read_per_axis(call, 2, size) < 0:
        return -1
    for axis in range(source.ndim):
        rest = source.shape[axis] - begin[axis]
        if begin[axis] < 0 or rest < 0 or not -1 <= size[axis] <= rest:
            return fail(
                call.status, BAD_INDEX,
                "begin %lld and size %lld are out of range for axis %d of shape %s",
                <long long>begin[axis], <long long>size[axis], axis,
                shape_text(source.shape, source.ndim).text
            )
        if size[axis] == -1:
            size[axis] = rest
        offset += begin[axis] * source.strides[axis]
    return set_view(call, 0, source, offset, size, source.strides, source.ndim)


cdef inline void append_axis(Window* window, int64_t size, int64_t stride) noexcept nogil:
    window.shape[window.ndim] = size
    window.strides[window.ndim] = stride
    window.ndim += 1


cdef void keep_axes(Window* window, int count) noexcept nogil:
    cdef int axis
    for axis in range(window.next_axis, window.next_axis + count):
        append_axis(window, window.source.shape[axis], window.source.strides[axis])
    window.next_axis += count


cdef int take_index(const Call* call, Window* window, int64_t index) noexcept nogil:
    cdef const Handle* source = window.source
    cdef int64_t size = source.shape[window.next_axis]
    if not -size <= index < size:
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
    """As Python's slices do, with NULL for None."""
    cdef int64_t size = window.source.shape[window.next_axis]
    cdef int64_t stride = window.source.strides[window.next_axis]
    cdef int64_t first = clip_bound(begin, size, step, step < 0)
    cdef int64_t distance = clip_bound(end, size, step, step > 0) - first
    cdef int64_t length = 0
    if step > 0 and distance > 0:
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


cdef inline bint has_bit(const Call* call, int mask, int entry) noexcept nogil:
    return (call.attrs[mask].integer >> entry) & 1


cdef int count_entries(const Call* call) noexcept nogil:
    """Checks the masks, and the shapes of begin, end and strides."""
    cdef const Handle* begin = call.inputs[1]
    cdef const Handle* end = call.inputs[2]
    cdef const Handle* steps = call.inputs[3]
    cdef uint32_t ellipses = <uint32_t>call.attrs[<int>ELLIPSIS_MASK].integer
    cdef int index
    for index in range(<int>BEGIN_MASK, SHRINK_AXIS_MASK + 1):
        if not INT32_MIN <= call.attrs[index].integer <= INT32_MAX:
            return fail(
                call.status, BAD_VALUE, "%s is %lld, which does not fit in int32",
                call.op.attrs[index].name, <long long>call.attrs[index].integer
            )
    if ellipses & (ellipses - 1):
        return fail(call.status, BAD_INDEX, "ellipsis_mask %u has more than one bit set", ellipses)
    for index in range(1, 4):
        if check_input_rank(call, index, 1, 1) < 0:
            return -1
    if begin.count > MAX_ENTRIES or end.count != begin.count or steps.count != begin.count:
        return fail(
            call.status, BAD_VALUE,
            "begin, end and strides must have one length, up to %d, but have %lld, %lld and %lld",
            <int>MAX_ENTRIES, <long long>begin.count, <long long>end.count, <long long>steps.count
        )
    return begin.count


cdef int strided_slice(Call* call) noexcept nogil:
    cdef const Handle* source = call.inputs[0]
    cdef int64_t begin[MAX_ENTRIES]
    cdef int64_t end[MAX_ENTRIES]
    cdef int64_t steps[MAX_ENTRIES]
    cdef int entries = count_entries(call)
    cdef int indexed = 0
    cdef int entry
    if entries < 0:
        return -1
    widen_indices(call.inputs[1], begin)
    widen_indices(call.inputs[2], end)
    widen_indices(call.inputs[3], steps)
    for entry in range(entries):
        indexed += not (has_bit(call, ELLIPSIS_MASK, entry) or has_bit(call, NEW_AXIS_MASK, entry))
    if indexed > source.ndim:
        return fail(
            call.status, BAD_INDEX, "%d indices are too many for shape %s", indexed,
            shape_text(source.shape, source.ndim).text
        )

    cdef Window window
    window.source = source
    window.next_axis = window.offset = window.ndim = 0
    for entry in range(entries):
        if has_bit(call, ELLIPSIS_MASK, entry):
            keep_axes(&window, source.ndim - indexed)
        elif has_bit(call, NEW_AXIS_MASK, entry):
            append_axis(&window, 1, 0)
        elif steps[entry] == 0:
            return fail(call.status, BAD_VALUE, "strides[%d] is zero", entry)
        elif not has_bit(call, SHRINK_AXIS_MASK, entry):
            take_range(
                &window, NULL if has_bit(call, BEGIN_MASK, entry) else &begin[entry],
                NULL if has_bit(call, END_MASK, entry) else &end[entry], steps[entry]
            )
        elif steps[entry] < 0:
            return fail(call.status, BAD_VALUE, "strides[%d] is negative, but shrinks", entry)
        elif take_index(call, &window, begin[entry]) < 0:
            return -1
    keep_axes(&window, source.ndim - window.next_axis)
    if check_result_rank(call, window.ndim) < 0:
        return -1
    return set_view(call, 0, source, window.offset, window.shape, window.strides, window.ndim)


cdef int set_parts(
    Call* call, const Handle* source, int64_t distance, const int64_t* shape,
    const int64_t* strides, int ndim
) noexcept nogil:
    """Makes each output a view that starts `distance` elements after the last."""
    cdef int index
    for index in range(call.output_count):
        if set_view(call, index, source, index * distance, shape, strides, ndim) < 0:
            return -1
    return 0


cdef int fail_parts(const Call* call, const Handle* source, int axis) noexcept nogil:
    return fail(
        call.status, BAD_VALUE, "axis %d of shape %s does not make %d parts", axis,
        shape_text(source.shape, source.ndim).text, call.output_count
    )


cdef int split(Call* call) noexcept nogil:
    cdef const Handle* source = call.inputs[1]
    cdef int64_t shape[MAX_RANK]
    cdef int64_t given
    if check_input_rank(call, 0, 0, 0) < 0 or read_int(call, 0, &given) < 0:
        return -1
    cdef int axis = existing_axis(call, source, given)
    if axis < 0:
        return -1
    if source.shape[axis] % call.output_count != 0:
        return fail_parts(call, source, axis)
    memcpy(shape, source.shape, source.ndim * sizeof(int64_t))
    shape[axis] //= call.output_count
    return set_parts(
        call, source, shape[axis] * source.strides[axis], shape, source.strides, source.ndim
    )


cdef int unpack(Call* call) noexcept nogil:
    cdef const Handle* source = call.inputs[0]
    cdef int64_t shape[MAX_RANK]
    cdef int64_t strides[MAX_RANK]
    cdef int axis = existing_axis(call, source, call.attrs[2].integer)
    if axis < 0:
        return -1
    if source.shape[axis] != call.output_count:
        return fail_parts(call, source, axis)
    remove_at(shape, source.shape, source.ndim, axis)
    remove_at(strides, source.strides, source.ndim, axis)
    return set_parts(call, source, source.strides[axis], shape, strides, source.ndim - 1)


cdef void register_slicing_ops() noexcept nogil:
    define_op(
        "Slice", "input: T; begin: Index; size: Index", "output: T",
        "T: type; Index: {int32, int64}", plain_slice, 0
    )
    define_op(
        "StridedSlice", "input: T; begin: Index; end: Index; strides: Index", "output: T",
        "T: type; Index: {int16, int32, int64}; begin_mask: int = 0; end_mask: int = 0; "
        "ellipsis_mask: int = 0; new_axis_mask: int = 0; shrink_axis_mask: int = 0",
        strided_slice, 0
    )
    define_op(
        "Split", "split_dim: int32; value: T", "output: num_split * T",
        "num_split: int >= 1; T: type", split, 0
    )
    define_op(
        "Unpack", "value: T", "output: num * T", "num: int >= 0; T: type; axis: int = 0", unpack, 0
    )
