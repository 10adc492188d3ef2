"""Ops that report a tensor's shape, or show all of its elements under another."""

from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.string cimport memcpy, memset

from tfbuf_ext.core.base.builtins cimport mul_overflows
from tfbuf_ext.core.base.status cimport BAD_VALUE, fail, shape_text
from tfbuf_ext.core.base.types cimport MAX_RANK, TF_INT64
from tfbuf_ext.core.kernels.loops.indices cimport (
    check_input_rank, existing_axis, give_listed_shape, insert_at, new_axis, read_per_axis,
    widen_indices
)
from tfbuf_ext.core.ops.attr cimport AttrValue
from tfbuf_ext.core.ops.call cimport allocate_output, output_dtype, read_int, read_ints, set_output
from tfbuf_ext.core.ops.definitions cimport define_op
from tfbuf_ext.core.ops.flags cimport (
    OP_CONVERTS, OP_KEEPS_ORDER, OP_MEASURES, OP_PASSES_THROUGH, OP_PERMUTES, OP_RESHAPES,
    OP_SIZED_BY_VALUES, OP_SPREADS, OP_VIEW
)
from tfbuf_ext.core.ops.op cimport Call, Inference
from tfbuf_ext.core.ops.shape_function cimport (
    UNKNOWN, give_shape, has_elements, is_fully_known, same_as_input, scalar_shape, shape_of
)
from tfbuf_ext.core.tensor.copy cimport clone, copy_packed
from tfbuf_ext.core.tensor.dtype cimport DTYPES
from tfbuf_ext.core.tensor.handle cimport Handle, release, retain
from tfbuf_ext.core.tensor.views cimport (
    bitcast_view, broadcast_view, check_bitcast, reshaped_strides, resolve_shape, restride,
    transpose_view
)

cdef extern from *:
    """
    #define BITCAST_TYPES "{bfloat16, half, float, double, int64, int32, uint8, uint16, uint32, " \\
        "uint64, int8, int16, complex64, complex128, qint8, quint8, qint16, quint16, qint32}"
    #define BITCAST_ATTRS "T: " BITCAST_TYPES "; type: " BITCAST_TYPES
    """
    const char* BITCAST_ATTRS


cdef int identity(Call* call) noexcept nogil:
    cdef int index
    for index in range(call.input_count):
        set_output(call, index, retain(call.inputs[index]))
    return 0


cdef int report(Call* call, const int64_t* values, int64_t count, int ndim) noexcept nogil:
    """Gives a scalar or a vector of the op's output type."""
    cdef const Handle* source = call.inputs[0]
    cdef Handle* output = allocate_output(call, 0, output_dtype(call, 0), &count, ndim)
    cdef int32_t narrow
    cdef int64_t index
    if output == NULL:
        return -1
    for index in range(count):
        if output.dtype == TF_INT64:
            memcpy(output.data + 8 * index, &values[index], 8)
        elif values[index] <= INT32_MAX:
            narrow = values[index]
            memcpy(output.data + 4 * index, &narrow, 4)
        else:
            return fail(
                call.status, BAD_VALUE, "shape %s is too large for int32: set out_type to int64",
                shape_text(source.shape, source.ndim).text
            )
    return 0


cdef int report_shape(Call* call) noexcept nogil:
    return report(call, call.inputs[0].shape, call.inputs[0].ndim, 1)


cdef int shape_of_shape(Inference* inference) noexcept nogil:
    cdef int64_t length = inference.call.inputs[0].ndim
    return give_shape(inference, 0, &length, 1)


cdef int report_size(Call* call) noexcept nogil:
    return report(call, &call.inputs[0].count, 1, 0)


cdef int report_rank(Call* call) noexcept nogil:
    cdef int64_t rank = call.inputs[0].ndim
    return report(call, &rank, 1, 0)


cdef void infer_beside_zero(const Handle* source, int64_t* shape, int ndim) noexcept nogil:
    """In a shape that has both a 0 and a -1, TensorFlow matches up the other dimensions."""
    cdef int64_t available = 1
    cdef int64_t given = 1
    cdef bint has_zero = False
    cdef int unknown = -1
    cdef int axis
    for axis in range(source.ndim):
        if mul_overflows(available, max(source.shape[axis], 1), &available):
            return
    for axis in range(ndim):
        if shape[axis] < -1 or (shape[axis] == -1 and unknown >= 0):
            return
        if shape[axis] == -1:
            unknown = axis
        has_zero |= shape[axis] == 0
        if mul_overflows(given, max(shape[axis], 1), &given):
            return
    if has_zero and unknown >= 0:
        shape[unknown] = available // given


cdef inline int read_new_shape(const Call* call, int64_t* shape) noexcept nogil:
    """Returns the rank."""
    cdef const Handle* source = call.inputs[0]
    cdef int ndim = read_ints(call, 1, shape, MAX_RANK)
    if ndim < 0:
        return -1
    if source.count == 0:
        infer_beside_zero(source, shape, ndim)
    return -1 if resolve_shape(source, shape, ndim, call.status) < 0 else ndim


cdef int reshape(Call* call) noexcept nogil:
    cdef const Handle* source = call.inputs[0]
    cdef int64_t shape[MAX_RANK]
    cdef int64_t strides[MAX_RANK]
    cdef int ndim = read_new_shape(call, shape)
    if ndim < 0:
        return -1
    if reshaped_strides(source, shape, ndim, strides):
        return set_output(call, 0, restride(source, shape, strides, ndim, call.status))
    cdef Handle* output = allocate_output(call, 0, source.dtype, shape, ndim)
    return -1 if output == NULL else copy_packed(output.data, source, call.status)


cdef int reshaped_shape(Inference* inference) noexcept nogil:
    cdef const Call* call = inference.call
    cdef int64_t shape[MAX_RANK]
    if call.inputs[0].count == UNKNOWN or not has_elements(call.inputs[1]):
        return give_listed_shape(inference, 1)
    cdef int ndim = read_new_shape(call, shape)
    return -1 if ndim < 0 else give_shape(inference, 0, shape, ndim)


cdef int read_new_axis(const Call* call) noexcept nogil:
    cdef int64_t given
    if call.inputs[1].count == 1:  # of any rank
        widen_indices(call.inputs[1], &given)
    elif read_int(call, 1, &given) < 0:
        return -1
    return new_axis(call, call.inputs[0], given)


cdef int expand_dims(Call* call) noexcept nogil:
    cdef const Handle* source = call.inputs[0]
    cdef int64_t shape[MAX_RANK]
    cdef int64_t strides[MAX_RANK]
    cdef int axis = read_new_axis(call)
    if axis < 0:
        return -1
    cdef int64_t stride = source.shape[axis] * source.strides[axis] if axis < source.ndim else 1
    insert_at(shape, source.shape, source.ndim, axis, 1)
    insert_at(strides, source.strides, source.ndim, axis, stride)
    return set_output(call, 0, restride(source, shape, strides, source.ndim + 1, call.status))


cdef int expanded_shape(Inference* inference) noexcept nogil:
    cdef const Handle* source = inference.call.inputs[0]
    cdef int64_t shape[MAX_RANK]
    if source.ndim == UNKNOWN:
        return 0
    if not has_elements(inference.call.inputs[1]):
        return give_shape(inference, 0, NULL, source.ndim + 1)
    cdef int axis = read_new_axis(inference.call)
    if axis < 0:
        return -1
    insert_at(shape, source.shape, source.ndim, axis, 1)
    return give_shape(inference, 0, shape, source.ndim + 1)


cdef int squeeze_layout(const Call* call, int64_t* shape, int64_t* strides) noexcept nogil:
    """Returns the rank. A named axis whose size is unknown is taken to have size 1."""
    cdef const Handle* source = call.inputs[0]
    cdef const AttrValue* named = &call.attrs[1]
    cdef char may_drop[MAX_RANK]
    cdef int64_t index
    cdef int axis
    memset(may_drop, named.count == 0, source.ndim)
    for index in range(named.count):
        axis = existing_axis(call, source, named.ints[index])
        if axis < 0:
            return -1
        if source.shape[axis] not in (1, UNKNOWN):
            return fail(
                call.status, BAD_VALUE, "axis %d of shape %s does not have size 1", axis,
                shape_text(source.shape, source.ndim).text
            )
        may_drop[axis] = True
    cdef int ndim = 0
    for axis in range(source.ndim):
        if source.shape[axis] not in (1, UNKNOWN) or not may_drop[axis]:
            shape[ndim] = source.shape[axis]
            strides[ndim] = source.strides[axis]
            ndim += 1
    return ndim


cdef int squeeze(Call* call) noexcept nogil:
    cdef int64_t shape[MAX_RANK]
    cdef int64_t strides[MAX_RANK]
    cdef int ndim = squeeze_layout(call, shape, strides)
    if ndim < 0:
        return -1
    return set_output(call, 0, restride(call.inputs[0], shape, strides, ndim, call.status))


cdef int squeezed_shape(Inference* inference) noexcept nogil:
    cdef const Call* call = inference.call
    cdef int64_t shape[MAX_RANK]
    cdef int64_t strides[MAX_RANK]
    if call.inputs[0].ndim == UNKNOWN:
        return 0
    if call.attrs[1].count == 0 and not is_fully_known(shape_of(call.inputs[0])):
        return 0  # any size that is unknown may be 1
    cdef int ndim = squeeze_layout(call, shape, strides)
    return -1 if ndim < 0 else give_shape(inference, 0, shape, ndim)


cdef int transpose(Call* call) noexcept nogil:
    cdef int64_t axes[MAX_RANK]
    cdef int count = read_per_axis(call, 1, axes)
    if count < 0:
        return -1
    return set_output(call, 0, transpose_view(call.inputs[0], axes, count, call.status))


cdef int transposed_shape(Inference* inference) noexcept nogil:
    cdef const Call* call = inference.call
    cdef const Handle* source = call.inputs[0]
    cdef int64_t shape[MAX_RANK]
    cdef int index, axis
    if source.ndim == UNKNOWN or not has_elements(call.inputs[1]):
        return give_shape(inference, 0, NULL, source.ndim)
    if read_per_axis(call, 1, shape) < 0:
        return -1
    for index in range(source.ndim):
        axis = existing_axis(call, source, shape[index])
        if axis < 0:
            return -1
        shape[index] = source.shape[axis]
    return give_shape(inference, 0, shape, source.ndim)


cdef int broadcast_to(Call* call) noexcept nogil:
    cdef int64_t shape[MAX_RANK]
    if check_input_rank(call, 1, 1, 1) < 0:
        return -1
    cdef int ndim = read_ints(call, 1, shape, MAX_RANK)
    if ndim < 0:
        return -1
    return set_output(call, 0, broadcast_view(call.inputs[0], shape, ndim, call.status))


cdef int broadcast_to_shape(Inference* inference) noexcept nogil:
    if inference.call.inputs[1].ndim != UNKNOWN and check_input_rank(inference.call, 1, 1, 1) < 0:
        return -1
    return give_listed_shape(inference, 1)


cdef int bitcast(Call* call) noexcept nogil:
    cdef Handle* source = call.inputs[0]
    cdef int dtype = output_dtype(call, 0)
    cdef int needs_packing = check_bitcast(source, dtype, call.status)
    if needs_packing < 0:
        return -1
    source = clone(source, call.status) if needs_packing else retain(source)
    if source == NULL:
        return -1
    cdef Handle* view = bitcast_view(source, dtype, call.status)
    release(source)
    return set_output(call, 0, view)


cdef int bitcast_shape(Inference* inference) noexcept nogil:
    cdef const Handle* source = inference.call.inputs[0]
    cdef int size = DTYPES[output_dtype(inference.call, 0)].size
    cdef int source_size = DTYPES[source.dtype].size
    cdef int64_t shape[MAX_RANK + 1]
    if source.ndim == UNKNOWN or size == source_size:
        return same_as_input(inference)
    if size > source_size:
        return give_shape(inference, 0, source.shape, source.ndim - 1)
    insert_at(shape, source.shape, source.ndim, source.ndim, source_size // size)
    return give_shape(inference, 0, shape, source.ndim + 1)


cdef void register_reshaping_ops() noexcept nogil:
    cdef const char* reporting = "T: type; out_type: {int32, int64} = DT_INT32"
    cdef int passes = OP_VIEW | OP_KEEPS_ORDER | OP_PASSES_THROUGH
    cdef int resizes = OP_VIEW | OP_KEEPS_ORDER | OP_SIZED_BY_VALUES
    define_op("Identity", "input: T", "output: T", "T: type", identity, 0, same_as_input, passes)
    define_op(
        "IdentityN", "input: T", "output: T", "T: list(type) >= 1", identity, 0,
        same_as_input, OP_VIEW | OP_PASSES_THROUGH
    )
    define_op(
        "StopGradient", "input: T", "output: T", "T: type", identity, 0, same_as_input, passes
    )
    define_op(
        "Shape", "input: T", "output: out_type", reporting, report_shape, 0,
        shape_of_shape, OP_MEASURES
    )
    define_op(
        "Size", "input: T", "output: out_type", reporting, report_size, 0, scalar_shape, OP_MEASURES
    )
    define_op(
        "Rank", "input: T", "output: int32", "T: type", report_rank, 0, scalar_shape, OP_MEASURES
    )
    define_op(
        "Reshape", "tensor: T; shape: Tshape", "output: T",
        "T: type; Tshape: {int32, int64} = DT_INT32", reshape, 0,
        reshaped_shape, resizes | OP_RESHAPES
    )
    define_op(
        "ExpandDims", "input: T; dim: Tdim", "output: T",
        "T: type; Tdim: {int32, int64} = DT_INT32", expand_dims, 0, expanded_shape, resizes
    )
    define_op(
        "Squeeze", "input: T", "output: T", "T: type; squeeze_dims: list(int) >= 0 = []", squeeze,
        0, squeezed_shape, OP_VIEW | OP_KEEPS_ORDER
    )
    define_op(
        "Transpose", "x: T; perm: Tperm", "y: T", "T: type; Tperm: {int32, int64} = DT_INT32",
        transpose, 0, transposed_shape, OP_VIEW | OP_PERMUTES | OP_SIZED_BY_VALUES
    )
    define_op(
        "BroadcastTo", "input: T; shape: Tidx", "output: T",
        "T: type; Tidx: {int32, int64} = DT_INT32", broadcast_to, 0,
        broadcast_to_shape, resizes | OP_SPREADS
    )
    define_op(
        "Bitcast", "input: T", "output: type", BITCAST_ATTRS, bitcast, 0,
        bitcast_shape, OP_VIEW | OP_CONVERTS
    )
