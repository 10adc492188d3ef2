"""Ops that show a part of a tensor. Every result is a view."""

from libc.stdint cimport INT32_MAX, INT32_MIN, int64_t, uint32_t
from libc.string cimport memcpy

from tfbuf_ext.core.base.status cimport BAD_INDEX, BAD_VALUE, fail, shape_text
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.kernels.array.windows cimport (
    Window, append_axis, close_window, keep_axes, open_window, output_window, set_view, take_index,
    take_range
)
from tfbuf_ext.core.kernels.loops.indices cimport (
    check_input_rank, existing_axis, give_listed_shape, read_per_axis, remove_at,
    widen_indices
)
from tfbuf_ext.core.ops.call cimport read_int
from tfbuf_ext.core.ops.definitions cimport define_op
from tfbuf_ext.core.ops.flags cimport OP_SIZED_BY_VALUES, OP_SLICES, OP_VIEW
from tfbuf_ext.core.ops.op cimport Call, Inference
from tfbuf_ext.core.ops.shape_function cimport UNKNOWN, give_shape, has_elements
from tfbuf_ext.core.tensor.handle cimport Handle

cdef enum:
    MAX_ENTRIES = 31  # of a StridedSlice, whose masks are int32

# StridedSlice's attrs, in order.
cdef enum:
    BEGIN_MASK = 2
    END_MASK
    ELLIPSIS_MASK
    NEW_AXIS_MASK
    SHRINK_AXIS_MASK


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


cdef int plain_slice_shape(Inference* inference) noexcept nogil:
    cdef const Call* call = inference.call
    cdef const Handle* source = call.inputs[0]
    cdef int64_t begin[MAX_RANK]
    cdef int64_t size[MAX_RANK]
    cdef int axis
    cdef bint has_bounds = has_elements(call.inputs[1]) and has_elements(call.inputs[2])
    if source.ndim == UNKNOWN or not has_bounds:
        return give_listed_shape(inference, 2)
    if read_per_axis(call, 1, begin) < 0 or read_per_axis(call, 2, size) < 0:
        return -1
    for axis in range(source.ndim):
        if size[axis] == -1 and source.shape[axis] != UNKNOWN:
            size[axis] = source.shape[axis] - begin[axis]
    return give_shape(inference, 0, size, source.ndim)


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


cdef inline int cut_window(const Call* call, Window* window) noexcept nogil:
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
    if open_window(call, window, indexed) < 0:
        return -1
    for entry in range(entries):
        if has_bit(call, ELLIPSIS_MASK, entry):
            keep_axes(window, source.ndim - indexed)
        elif has_bit(call, NEW_AXIS_MASK, entry):
            append_axis(window, 1, 0)
        elif steps[entry] == 0:
            return fail(call.status, BAD_VALUE, "strides[%d] is zero", entry)
        elif not has_bit(call, SHRINK_AXIS_MASK, entry):
            take_range(
                window, NULL if has_bit(call, BEGIN_MASK, entry) else &begin[entry],
                NULL if has_bit(call, END_MASK, entry) else &end[entry], steps[entry]
            )
        elif steps[entry] < 0:
            return fail(call.status, BAD_VALUE, "strides[%d] is negative, but shrinks", entry)
        elif take_index(call, window, begin[entry]) < 0:
            return -1
    return close_window(call, window)


cdef int strided_slice(Call* call) noexcept nogil:
    cdef Window cut
    return -1 if cut_window(call, &cut) < 0 else output_window(call, &cut)


cdef int strided_slice_shape(Inference* inference) noexcept nogil:
    cdef const Call* call = inference.call
    cdef Window cut
    cdef int input
    if call.inputs[0].ndim == UNKNOWN:
        return 0
    for input in range(1, 4):
        if not has_elements(call.inputs[input]):
            return 0
    if cut_window(call, &cut) < 0:
        return -1
    return give_shape(inference, 0, cut.shape, cut.ndim)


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


cdef int give_parts(Inference* inference, const int64_t* shape, int ndim) noexcept nogil:
    cdef int index
    for index in range(inference.call.output_count):
        if give_shape(inference, index, shape, ndim) < 0:
            return -1
    return 0


cdef int split_shapes(Inference* inference) noexcept nogil:
    cdef const Call* call = inference.call
    cdef const Handle* source = call.inputs[1]
    cdef int64_t shape[MAX_RANK]
    cdef int64_t given
    if source.ndim == UNKNOWN or not has_elements(call.inputs[0]):
        return give_parts(inference, NULL, source.ndim)
    cdef int axis = -1 if read_int(call, 0, &given) < 0 else existing_axis(call, source, given)
    if axis < 0:
        return -1
    memcpy(shape, source.shape, source.ndim * sizeof(int64_t))
    if shape[axis] != UNKNOWN:
        shape[axis] //= call.output_count
    return give_parts(inference, shape, source.ndim)


cdef int unpacked_shapes(Inference* inference) noexcept nogil:
    cdef const Call* call = inference.call
    cdef const Handle* source = call.inputs[0]
    cdef int64_t shape[MAX_RANK]
    if source.ndim == UNKNOWN:
        return 0
    cdef int axis = existing_axis(call, source, call.attrs[2].integer)
    if axis < 0:
        return -1
    remove_at(shape, source.shape, source.ndim, axis)
    return give_parts(inference, shape, source.ndim - 1)


cdef void register_slicing_ops() noexcept nogil:
    cdef int slices = OP_VIEW | OP_SLICES
    define_op(
        "Slice", "input: T; begin: Index; size: Index", "output: T",
        "T: type; Index: {int32, int64}", plain_slice, 0,
        plain_slice_shape, slices | OP_SIZED_BY_VALUES
    )
    define_op(
        "StridedSlice", "input: T; begin: Index; end: Index; strides: Index", "output: T",
        "T: type; Index: {int16, int32, int64}; begin_mask: int = 0; end_mask: int = 0; "
        "ellipsis_mask: int = 0; new_axis_mask: int = 0; shrink_axis_mask: int = 0",
        strided_slice, 0, strided_slice_shape, slices | OP_SIZED_BY_VALUES
    )
    define_op(
        "Split", "split_dim: int32; value: T", "output: num_split * T",
        "num_split: int >= 1; T: type", split, 0, split_shapes, slices | OP_SIZED_BY_VALUES
    )
    define_op(
        "Unpack", "value: T", "output: num * T", "num: int >= 0; T: type; axis: int = 0", unpack, 0,
        unpacked_shapes, slices
    )
