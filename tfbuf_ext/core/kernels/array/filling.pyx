"""Ops that make a tensor from a few values."""

from libc.math cimport ceil, fabs
from libc.stdint cimport INT64_MAX, int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from tfbuf_ext.core.base.locale cimport LC_ALL_MASK, freelocale, locale_t, newlocale, uselocale
from tfbuf_ext.core.base.status cimport BAD_VALUE, fail
from tfbuf_ext.core.base.types cimport (
    MAX_RANK, TF_BFLOAT16, TF_COMPLEX128, TF_COMPLEX64, TF_DOUBLE, TF_FLOAT, TF_HALF
)
from tfbuf_ext.core.kernels.loops.indices cimport (
    check_input_rank, copy_indices, give_listed_shape, insert_at, new_axis
)
from tfbuf_ext.core.ops.call cimport allocate_output, read_int, read_ints
from tfbuf_ext.core.ops.definitions cimport define_op
from tfbuf_ext.core.ops.flags cimport OP_GROWS, OP_SIZED_BY_VALUES, OP_SPREADS
from tfbuf_ext.core.ops.op cimport Call, Inference
from tfbuf_ext.core.ops.shape_function cimport UNKNOWN, give_shape, has_elements, same_as_input
from tfbuf_ext.core.tensor.copy cimport copy_axes
from tfbuf_ext.core.tensor.dtype cimport DTYPES, KIND_FLOAT, KIND_INT, AnyElement, is_plain_dtype
from tfbuf_ext.core.tensor.handle cimport Handle, itemsize
from tfbuf_ext.core.tensor.strides cimport element_count

cdef extern from "core/simd/range.h" nogil:
    ctypedef struct RangeLoops:
        double (*read_float)(int dtype, const char* source) noexcept nogil
        double (*round_float)(int dtype, double value) noexcept nogil
        void (*fill_floats)(
            int dtype, char* target, int64_t count, double start, double delta
        ) noexcept nogil
        void (*fill_integers)(
            int64_t size, char* target, int64_t count, uint64_t start, uint64_t delta
        ) noexcept nogil

    const RangeLoops* range_loops() noexcept


cdef int fill_with_zeros(
    char* target, const CopyAxis* axes, int count, int dtype, TF_Status* status
) noexcept nogil:
    """For a dtype that is not plain, zero is the empty element."""
    cdef AnyElement zero
    if is_plain_dtype(dtype):
        memset(&zero, 0, sizeof(zero))
        return copy_axes(target, <const char*>&zero, axes, count, dtype, status)
    DTYPES[dtype].steps.construct(&zero, 1)
    cdef int outcome = copy_axes(target, <const char*>&zero, axes, count, dtype, status)
    DTYPES[dtype].steps.destroy(&zero, 1)
    return outcome


cdef int fill_output(
    Call* call, int dtype, const int64_t* shape, int ndim, const void* value
) noexcept nogil:
    """A NULL value is zero."""
    cdef Handle* output = allocate_output(call, 0, dtype, shape, ndim)
    if output == NULL:
        return -1
    cdef CopyAxis axis = CopyAxis(output.count, itemsize(output), 0)
    if value == NULL:
        return fill_with_zeros(output.data, &axis, 1, dtype, call.status)
    return copy_axes(output.data, <const char*>value, &axis, 1, dtype, call.status)


cdef int check_single(const Call* call, int input) noexcept nogil:
    """TensorFlow takes a vector of one element for a scalar in some ops."""
    cdef const Handle* handle = call.inputs[input]
    return 0 if handle.ndim == 1 and handle.count == 1 else check_input_rank(call, input, 0, 0)


cdef int fill(Call* call) noexcept nogil:
    cdef int64_t shape[MAX_RANK]
    cdef int ndim = read_ints(call, 0, shape, MAX_RANK)
    if ndim < 0 or check_single(call, 1) < 0:
        return -1
    return fill_output(call, call.inputs[1].dtype, shape, ndim, call.inputs[1].data)


cdef int filled_shape(Inference* inference) noexcept nogil:
    return give_listed_shape(inference, 0)


cdef int zeros_like(Call* call) noexcept nogil:
    cdef const Handle* source = call.inputs[0]
    return fill_output(call, source.dtype, source.shape, source.ndim, NULL)


cdef uint64_t bits_of_one(int dtype) noexcept nogil:
    if dtype == TF_HALF:
        return 0x3C00
    if dtype == TF_BFLOAT16:
        return 0x3F80
    if dtype == TF_FLOAT or dtype == TF_COMPLEX64:
        return 0x3F800000
    if dtype == TF_DOUBLE or dtype == TF_COMPLEX128:
        return 0x3FF0000000000000ULL
    return 1


cdef int ones_like(Call* call) noexcept nogil:
    cdef const Handle* source = call.inputs[0]
    cdef uint64_t one[2]  # the bits of an element, little-endian
    one[0] = bits_of_one(source.dtype)
    one[1] = 0
    return fill_output(call, source.dtype, source.shape, source.ndim, one)


cdef int set_hot_elements(Call* call, const int64_t* indices, int axis) noexcept nogil:
    cdef const Handle* output = call.outputs[0]
    cdef const char* value = call.inputs[2].data
    cdef int64_t depth = output.shape[axis]
    cdef int64_t inner = element_count(output.shape + axis + 1, output.ndim - axis - 1)
    cdef int64_t size = itemsize(output)
    cdef int64_t row, column, index
    cdef char* target
    for row in range(call.inputs[0].count // inner):
        for column in range(inner):
            index = indices[row * inner + column]
            if not 0 <= index < depth:
                continue
            target = output.data + ((row * depth + index) * inner + column) * size
            if is_plain_dtype(output.dtype):
                memcpy(target, value, size)
            elif DTYPES[output.dtype].steps.copy(target, value, call.status) < 0:
                return -1
    return 0


cdef int one_hot(Call* call) noexcept nogil:
    cdef const Handle* source = call.inputs[0]
    cdef const Handle* off_value = call.inputs[3]
    cdef int64_t given = call.attrs[0].integer
    cdef int64_t shape[MAX_RANK]
    cdef int64_t depth
    cdef int input
    if given < -1:
        return fail(
            call.status, BAD_VALUE, "axis is %lld, but -1 is the only negative one allowed",
            <long long>given
        )
    for input in range(1, 4):
        if check_input_rank(call, input, 0, 0) < 0:
            return -1
    cdef int axis = new_axis(call, source, given)
    if axis < 0 or read_int(call, 1, &depth) < 0:
        return -1
    if depth < 0:
        return fail(call.status, BAD_VALUE, "depth %lld is negative", <long long>depth)
    insert_at(shape, source.shape, source.ndim, axis, depth)
    if fill_output(call, off_value.dtype, shape, source.ndim + 1, off_value.data) < 0:
        return -1
    if call.outputs[0].count == 0:
        return 0
    cdef int64_t* indices = copy_indices(call, source)
    if indices == NULL:
        return -1
    cdef int result = set_hot_elements(call, indices, axis)
    free(indices)
    return result


cdef int one_hot_shape(Inference* inference) noexcept nogil:
    cdef const Call* call = inference.call
    cdef const Handle* source = call.inputs[0]
    cdef int64_t shape[MAX_RANK]
    cdef int64_t depth = UNKNOWN
    if source.ndim == UNKNOWN:
        return 0
    cdef int axis = new_axis(call, source, call.attrs[0].integer)
    if axis < 0 or (has_elements(call.inputs[1]) and read_int(call, 1, &depth) < 0):
        return -1
    insert_at(shape, source.shape, source.ndim, axis, depth)
    return give_shape(inference, 0, shape, source.ndim + 1)


cdef int fail_range(const Call* call, double start, double limit, double delta) noexcept nogil:
    # The program's own locale may write its decimal point as a comma.
    cdef locale_t plain = newlocale(LC_ALL_MASK, "C", NULL)
    cdef locale_t previous = uselocale(plain)
    fail(
        call.status, BAD_VALUE, "cannot count from %.17g to %.17g in steps of %.17g", start, limit,
        delta
    )
    uselocale(previous)
    if plain != NULL:
        freelocale(plain)
    return -1


cdef int64_t float_range_length(const Call* call, int dtype) noexcept nogil:
    cdef const RangeLoops* loops = range_loops()
    cdef double start = loops.read_float(dtype, call.inputs[0].data)
    cdef double limit = loops.read_float(dtype, call.inputs[1].data)
    cdef double delta = loops.read_float(dtype, call.inputs[2].data)
    # As in TensorFlow, the length is worked out in the precision of the elements.
    cdef double distance = loops.round_float(dtype, limit - start)
    cdef double length = ceil(fabs(loops.round_float(dtype, distance / delta)))
    if not (start <= limit if delta > 0 else start >= limit) or not length < <double>INT64_MAX:
        return fail_range(call, start, limit, delta)
    return <int64_t>length


cdef uint64_t read_integer(const Handle* handle) noexcept nogil:
    """Extended to 64 bits."""
    cdef int spare_bits = 64 - 8 * itemsize(handle)
    cdef uint64_t bits = 0
    memcpy(&bits, handle.data, itemsize(handle))
    if DTYPES[handle.dtype].kind == KIND_INT:
        return <uint64_t>(<int64_t>(bits << spare_bits) >> spare_bits)
    return bits


cdef int64_t integer_range_length(const Call* call, int dtype) noexcept nogil:
    cdef uint64_t start = read_integer(call.inputs[0])
    cdef uint64_t limit = read_integer(call.inputs[1])
    cdef uint64_t delta = read_integer(call.inputs[2])
    cdef bint is_signed = DTYPES[dtype].kind == KIND_INT
    cdef bint falls = is_signed and <int64_t>delta < 0
    cdef bint limit_is_lower = <int64_t>limit < <int64_t>start if is_signed else limit < start
    cdef uint64_t distance = start - limit if falls else limit - start
    cdef uint64_t length = 0
    if distance != 0 and delta != 0:
        length = (distance - 1) // (0 - delta if falls else delta) + 1
    if delta == 0 or (distance != 0 and falls != limit_is_lower) or length > <uint64_t>INT64_MAX:
        if is_signed:
            return fail_range(call, <int64_t>start, <int64_t>limit, <int64_t>delta)
        return fail_range(call, start, limit, delta)
    return length


cdef int64_t range_length(const Call* call) noexcept nogil:
    cdef int dtype = call.inputs[0].dtype
    cdef int input
    for input in range(3):
        if check_single(call, input) < 0:
            return -1
    if DTYPES[dtype].kind == KIND_FLOAT:
        return float_range_length(call, dtype)
    return integer_range_length(call, dtype)


cdef int make_range(Call* call) noexcept nogil:
    cdef const RangeLoops* loops = range_loops()
    cdef const Handle* start = call.inputs[0]
    cdef const Handle* delta = call.inputs[2]
    cdef int dtype = start.dtype
    cdef int64_t count = range_length(call)
    cdef Handle* output = NULL if count < 0 else allocate_output(call, 0, dtype, &count, 1)
    if output == NULL:
        return -1
    if DTYPES[dtype].kind == KIND_FLOAT:
        loops.fill_floats(
            dtype, output.data, count, loops.read_float(dtype, start.data),
            loops.read_float(dtype, delta.data)
        )
    else:
        loops.fill_integers(
            itemsize(output), output.data, count, read_integer(start), read_integer(delta)
        )
    return 0


cdef int range_shape(Inference* inference) noexcept nogil:
    cdef int input
    for input in range(3):
        if not has_elements(inference.call.inputs[input]):
            return give_shape(inference, 0, NULL, 1)
    cdef int64_t count = range_length(inference.call)
    return -1 if count < 0 else give_shape(inference, 0, &count, 1)


cdef void register_filling_ops() noexcept nogil:
    cdef int grows = OP_GROWS | OP_SIZED_BY_VALUES
    define_op(
        "Fill", "dims: index_type; value: T", "output: T",
        "T: type; index_type: {int32, int64} = DT_INT32", fill, 0, filled_shape, grows | OP_SPREADS
    )
    define_op("ZerosLike", "x: T", "y: T", "T: type", zeros_like, 0, same_as_input, 0)
    define_op(
        "OnesLike", "x: T", "y: T",
        "T: {bfloat16, half, float, double, int8, uint8, int16, uint16, int32, uint32, int64, "
        "uint64, complex64, complex128, bool}",
        ones_like, 0, same_as_input, 0
    )
    define_op(
        "OneHot", "indices: TI; depth: int32; on_value: T; off_value: T", "output: T",
        "axis: int = -1; T: type; TI: {uint8, int8, int32, int64} = DT_INT64", one_hot, 0,
        one_hot_shape, grows
    )
    define_op(
        "Range", "start: Tidx; limit: Tidx; delta: Tidx", "output: Tidx",
        "Tidx: {bfloat16, half, float, double, int8, int16, int32, int64, uint16, uint32, uint64} "
        "= DT_INT32",
        make_range, 0, range_shape, grows
    )
