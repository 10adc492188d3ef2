"""Ops that copy their inputs into the parts of a larger tensor."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from tfbuf_ext.core.base.builtins cimport add_overflows, mul_overflows
from tfbuf_ext.core.base.status cimport BAD_VALUE, fail, shape_text
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.kernels.array.filling cimport fill_with_zeros
from tfbuf_ext.core.kernels.loops.indices cimport (
    existing_axis, insert_at, new_axis, read_per_axis, remove_at, widen_indices
)
from tfbuf_ext.core.ops.call cimport allocate_output, read_int
from tfbuf_ext.core.ops.definitions cimport define_op
from tfbuf_ext.core.ops.flags cimport OP_GROWS, OP_SIZED_BY_VALUES
from tfbuf_ext.core.ops.op cimport Call, Inference
from tfbuf_ext.core.ops.shape_function cimport (
    UNKNOWN, give_shape, has_elements, inferred_shape, make_stand_in, merge_dims, same_as_all_inputs
)
from tfbuf_ext.core.tensor.copy cimport CopyAxis, copy_axes, copy_into
from tfbuf_ext.core.tensor.handle cimport Handle, itemsize, same_shape


cdef int fail_mismatch(const Call* call, int input) noexcept nogil:
    cdef const Handle* first = call.inputs[0]
    cdef const Handle* other = call.inputs[input]
    return fail(
        call.status, BAD_VALUE, "cannot join input 0 of shape %s and input %d of shape %s",
        shape_text(first.shape, first.ndim).text, input, shape_text(other.shape, other.ndim).text
    )


cdef int fail_overflow(const Call* call, int axis) noexcept nogil:
    cdef const Handle* source = call.inputs[0]
    return fail(
        call.status, BAD_VALUE, "axis %d of shape %s would grow until its size overflows", axis,
        shape_text(source.shape, source.ndim).text
    )


cdef bint same_but_for(const Handle* first, const Handle* second, int free_axis) noexcept nogil:
    cdef int axis
    if first.ndim != second.ndim:
        return False
    for axis in range(first.ndim):
        if axis != free_axis and first.shape[axis] != second.shape[axis]:
            return False
    return True


cdef int concat(Call* call) noexcept nogil:
    cdef const Handle* first = call.inputs[0]
    cdef int count = call.input_count - 1
    cdef int64_t shape[MAX_RANK]
    cdef int64_t given
    cdef int input
    if read_int(call, count, &given) < 0:
        return -1
    cdef int axis = existing_axis(call, first, given)
    if axis < 0:
        return -1
    memcpy(shape, first.shape, first.ndim * sizeof(int64_t))
    for input in range(1, count):
        if not same_but_for(first, call.inputs[input], axis):
            return fail_mismatch(call, input)
        if add_overflows(shape[axis], call.inputs[input].shape[axis], &shape[axis]):
            return fail_overflow(call, axis)
    cdef Handle* output = allocate_output(call, 0, first.dtype, shape, first.ndim)
    if output == NULL:
        return -1
    cdef char* target = output.data
    if output.count > 0:
        for input in range(count):
            if copy_into(target, output.strides, call.inputs[input], call.status) < 0:
                return -1
            target += call.inputs[input].shape[axis] * output.strides[axis] * itemsize(output)
    return 0


cdef int concat_shape(Inference* inference) noexcept nogil:
    cdef const Call* call = inference.call
    cdef const Handle* first = call.inputs[0]
    cdef const Handle* other
    cdef int count = call.input_count - 1
    cdef int64_t shape[MAX_RANK]
    cdef int64_t given, total
    cdef int input
    if first.ndim == UNKNOWN or not has_elements(call.inputs[count]):
        return give_shape(inference, 0, NULL, first.ndim)
    cdef int axis = -1 if read_int(call, count, &given) < 0 else existing_axis(call, first, given)
    if axis < 0:
        return -1
    memcpy(shape, first.shape, first.ndim * sizeof(int64_t))
    total = shape[axis]
    for input in range(1, count):
        other = call.inputs[input]
        shape[axis] = UNKNOWN  # so that any size merges with it
        if other.ndim != UNKNOWN:
            if other.ndim != first.ndim or not merge_dims(shape, other.shape, first.ndim):
                return fail_mismatch(call, input)
        if total == UNKNOWN or shape[axis] == UNKNOWN:
            total = UNKNOWN
        elif add_overflows(total, shape[axis], &total):
            return fail_overflow(call, axis)
    shape[axis] = total
    return give_shape(inference, 0, shape, first.ndim)


cdef int pack(Call* call) noexcept nogil:
    cdef const Handle* first = call.inputs[0]
    cdef int64_t shape[MAX_RANK]
    cdef int64_t strides[MAX_RANK]
    cdef int input
    cdef int axis = new_axis(call, first, call.attrs[2].integer)
    if axis < 0:
        return -1
    for input in range(1, call.input_count):
        if not same_shape(first, call.inputs[input]):
            return fail_mismatch(call, input)
    insert_at(shape, first.shape, first.ndim, axis, call.input_count)
    cdef Handle* output = allocate_output(call, 0, first.dtype, shape, first.ndim + 1)
    if output == NULL:
        return -1
    remove_at(strides, output.strides, output.ndim, axis)
    cdef int64_t step = output.strides[axis] * itemsize(output)
    if output.count > 0:
        for input in range(call.input_count):
            if copy_into(output.data + input * step, strides, call.inputs[input], call.status) < 0:
                return -1
    return 0


cdef int packed_shape(Inference* inference) noexcept nogil:
    cdef const Call* call = inference.call
    cdef int64_t shape[MAX_RANK]
    cdef Handle item
    if same_as_all_inputs(inference) < 0:
        return -1
    make_stand_in(&item, call.inputs[0].dtype, inferred_shape(inference, 0))
    if item.ndim == UNKNOWN:
        return 0
    cdef int axis = new_axis(call, &item, call.attrs[2].integer)
    if axis < 0:
        return -1
    insert_at(shape, item.shape, item.ndim, axis, call.input_count)
    return give_shape(inference, 0, shape, item.ndim + 1)


cdef int tile(Call* call) noexcept nogil:
    cdef const Handle* source = call.inputs[0]
    cdef int64_t multiples[MAX_RANK]
    cdef int64_t shape[MAX_RANK]
    cdef CopyAxis axes[2 * MAX_RANK]
    cdef int64_t step
    cdef int axis
    if read_per_axis(call, 1, multiples) < 0:
        return -1
    for axis in range(source.ndim):
        if multiples[axis] < 0:
            return fail(
                call.status, BAD_VALUE, "multiples %s has a negative element",
                shape_text(multiples, source.ndim).text
            )
        if mul_overflows(source.shape[axis], multiples[axis], &shape[axis]):
            return fail_overflow(call, axis)
    cdef Handle* output = allocate_output(call, 0, source.dtype, shape, source.ndim)
    if output == NULL:
        return -1
    for axis in range(source.ndim):
        step = output.strides[axis] * itemsize(source)
        axes[2 * axis] = CopyAxis(multiples[axis], step * source.shape[axis], 0)
        axes[2 * axis + 1] = CopyAxis(
            source.shape[axis], step, source.strides[axis] * itemsize(source)
        )
    return copy_axes(output.data, source.data, axes, 2 * source.ndim, source.dtype, call.status)


cdef int tiled_shape(Inference* inference) noexcept nogil:
    cdef const Call* call = inference.call
    cdef const Handle* source = call.inputs[0]
    cdef int64_t shape[MAX_RANK]
    cdef int axis
    if source.ndim == UNKNOWN or not has_elements(call.inputs[1]):
        return give_shape(inference, 0, NULL, source.ndim)
    if read_per_axis(call, 1, shape) < 0:
        return -1
    for axis in range(source.ndim):
        if source.shape[axis] == UNKNOWN or shape[axis] < 0:
            shape[axis] = UNKNOWN
        elif mul_overflows(source.shape[axis], shape[axis], &shape[axis]):
            return fail_overflow(call, axis)
    return give_shape(inference, 0, shape, source.ndim)


cdef int pad_into(Call* call, Handle* output, const int64_t* paddings) noexcept nogil:
    """Peels the borders off one axis at a time, so that each element is written once."""
    cdef const Handle* source = call.inputs[0]
    cdef char* target = output.data
    cdef CopyAxis axes[MAX_RANK]
    cdef int axis, side
    for axis in range(output.ndim):
        axes[axis] = CopyAxis(output.shape[axis], output.strides[axis] * itemsize(output), 0)
    cdef int64_t start
    for axis in range(output.ndim):
        for side in range(2):
            start = side * (paddings[2 * axis] + source.shape[axis]) * axes[axis].target_step
            axes[axis].size = paddings[2 * axis + side]
            if fill_with_zeros(target + start, axes, output.ndim, output.dtype, call.status) < 0:
                return -1
        axes[axis].size = source.shape[axis]
        target += paddings[2 * axis] * axes[axis].target_step
    return copy_into(target, output.strides, source, call.status)


cdef int read_paddings(const Call* call, int64_t* paddings, int64_t* shape) noexcept nogil:
    """Also gives the result's shape."""
    cdef const Handle* source = call.inputs[0]
    cdef const Handle* given = call.inputs[1]
    cdef int index
    if given.ndim != 2 or given.shape[0] != source.ndim or given.shape[1] != 2:
        return fail(
            call.status, BAD_VALUE, "paddings for shape %s must have shape (%d, 2), not %s",
            shape_text(source.shape, source.ndim).text, source.ndim,
            shape_text(given.shape, given.ndim).text
        )
    widen_indices(given, paddings)
    memcpy(shape, source.shape, source.ndim * sizeof(int64_t))
    for index in range(2 * source.ndim):
        if paddings[index] < 0:
            return fail(
                call.status, BAD_VALUE, "padding %lld of axis %d is negative",
                <long long>paddings[index], index // 2
            )
        if shape[index // 2] == UNKNOWN:
            continue
        if add_overflows(shape[index // 2], paddings[index], &shape[index // 2]):
            return fail_overflow(call, index // 2)
    return 0


cdef int pad(Call* call) noexcept nogil:
    cdef const Handle* source = call.inputs[0]
    cdef int64_t paddings[2 * MAX_RANK]
    cdef int64_t shape[MAX_RANK]
    if read_paddings(call, paddings, shape) < 0:
        return -1
    cdef Handle* output = allocate_output(call, 0, source.dtype, shape, source.ndim)
    if output == NULL:
        return -1
    return pad_into(call, output, paddings) if output.count > 0 else 0


cdef int padded_shape(Inference* inference) noexcept nogil:
    cdef const Call* call = inference.call
    cdef int ndim = call.inputs[0].ndim
    cdef int64_t paddings[2 * MAX_RANK]
    cdef int64_t shape[MAX_RANK]
    if ndim == UNKNOWN or not has_elements(call.inputs[1]):
        return give_shape(inference, 0, NULL, ndim)
    return -1 if read_paddings(call, paddings, shape) < 0 else give_shape(inference, 0, shape, ndim)


cdef void register_joining_ops() noexcept nogil:
    define_op(
        "ConcatV2", "values: N * T; axis: Tidx", "output: T",
        "N: int >= 2; T: type; Tidx: {int32, int64} = DT_INT32", concat, 0,
        concat_shape, OP_SIZED_BY_VALUES
    )
    define_op(
        "Pack", "values: N * T", "output: T", "N: int >= 1; T: type; axis: int = 0", pack, 0,
        packed_shape, 0
    )
    define_op(
        "Tile", "input: T; multiples: Tmultiples", "output: T",
        "T: type; Tmultiples: {int32, int64} = DT_INT32", tile, 0,
        tiled_shape, OP_GROWS | OP_SIZED_BY_VALUES
    )
    define_op(
        "Pad", "input: T; paddings: Tpaddings", "output: T",
        "T: type; Tpaddings: {int32, int64} = DT_INT32", pad, 0,
        padded_shape, OP_GROWS | OP_SIZED_BY_VALUES
    )
