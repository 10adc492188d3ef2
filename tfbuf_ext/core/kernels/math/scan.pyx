"""ArgMax, ArgMin and Cumsum, which take each line in order."""

from libc.stdint cimport INT64_MAX, int16_t, int64_t, uint64_t
from libc.string cimport memcpy

from tfbuf_ext.core.base.status cimport BAD_VALUE, fail, shape_text
from tfbuf_ext.core.base.types cimport MAX_RANK, TF_COMPLEX128, TF_DOUBLE, TF_INT16
from tfbuf_ext.core.kernels.loops.indices cimport (
    check_bounded_work, check_input_rank, existing_axis, remove_at
)
from tfbuf_ext.core.kernels.loops.sweep cimport LineLoops, Lines, Sweep, plan_sweep, run_sweep
from tfbuf_ext.core.ops.call cimport allocate_output, int_at, is_reusable, reuse_or_allocate_output
from tfbuf_ext.core.ops.definitions cimport define_op
from tfbuf_ext.core.ops.flags cimport OP_SIZED_BY_VALUES
from tfbuf_ext.core.ops.op cimport Call, Inference
from tfbuf_ext.core.ops.shape_function cimport UNKNOWN, give_shape, has_elements, same_as_input
from tfbuf_ext.core.tensor.dtype cimport DTYPES, KIND_INT, dtype_name
from tfbuf_ext.core.tensor.handle cimport Handle, itemsize

cdef extern from "core/simd/lines.h" nogil:
    enum:
        SEARCH_NAN_WINS

    ctypedef struct ScanLoops:
        LineLoops (*search)(int dtype, bint greatest) noexcept nogil
        LineLoops (*running_sum)(int dtype) noexcept nogil

    const ScanLoops* scan_loops() noexcept

cdef enum:
    GREATEST = 1  # in the variant, beside SEARCH_NAN_WINS

# Attrs.
cdef enum:
    OUTPUT_TYPE = 2
    EXCLUSIVE = 0
    REVERSE = 1


cdef int read_axis(const Call* call) noexcept nogil:
    cdef const Handle* axis = call.inputs[1]
    cdef int16_t short_axis
    if check_input_rank(call, 1, 0, 0) < 0:
        return -1
    if axis.dtype == TF_INT16:
        memcpy(&short_axis, axis.data, sizeof(short_axis))
        return existing_axis(call, call.inputs[0], short_axis)
    return existing_axis(call, call.inputs[0], int_at(axis, 0))


cdef int search_kernel(Call* call) noexcept nogil:
    cdef const Handle* source = call.inputs[0]
    cdef int dtype = call.attrs[OUTPUT_TYPE].integer
    cdef int axis = read_axis(call)
    if axis < 0:
        return -1
    if source.shape[axis] == 0:
        return fail(
            call.status, BAD_VALUE, "axis %d of shape %s is empty, so there is nothing to find",
            axis, shape_text(source.shape, source.ndim).text
        )
    if (source.shape[axis] - 1) >> (8 * DTYPES[dtype].size - (DTYPES[dtype].kind == KIND_INT)):
        return fail(
            call.status, BAD_VALUE, "positions along axis %d of shape %s do not fit in %s", axis,
            shape_text(source.shape, source.ndim).text, dtype_name(dtype)
        )
    if check_bounded_work(call, 0) < 0:
        return -1
    cdef int64_t[MAX_RANK] shape
    remove_at(shape, source.shape, source.ndim, axis)
    cdef Handle* output = allocate_output(call, 0, dtype, shape, source.ndim - 1)
    if output == NULL:
        return -1
    cdef Sweep sweep
    if output.count > 0:
        plan_sweep(&sweep, source, output, axis)
        run_sweep(
            &sweep, scan_loops().search(source.dtype, call.op.variant & GREATEST),
            itemsize(output) + (call.op.variant & SEARCH_NAN_WINS)
        )
    return 0


cdef void sum_in_long_double(const Lines* lines) noexcept nogil:
    """Running sums of doubles that overflow on the way, and may come back into range."""
    cdef int64_t line, at
    cdef long double total, before
    cdef double value
    for line in range(lines.lines):
        total = 0
        for at in range(lines.length):
            memcpy(&value, lines.source + line * lines.line_step + at * lines.step, sizeof(value))
            before = total
            total += value
            value = <double>(before if lines.option else total)
            memcpy(
                lines.target + line * lines.target_line_step + at * lines.target_step, &value,
                sizeof(value)
            )


cdef bint has_huge_double(const Handle* compact) noexcept nogil:
    """Whether any is 2**897 or more. No sum of smaller ones can overflow."""
    cdef uint64_t bits, carries = 0
    cdef int64_t index
    for index in range(compact.count * itemsize(compact) // 8):
        memcpy(&bits, compact.data + 8 * index, 8)
        carries |= (bits & INT64_MAX) + (<uint64_t>1 << 59)
    return carries >> 63


cdef void plan_sums(Sweep* sweep, const Call* call, Handle* output, int axis) noexcept nogil:
    plan_sweep(sweep, call.inputs[0], output, axis)
    if call.attrs[REVERSE].integer:
        sweep.source += (sweep.along.size - 1) * sweep.along.step
        sweep.target += (sweep.along.size - 1) * sweep.along.target_step
        sweep.along.step *= -1
        sweep.along.target_step *= -1


cdef int cumsum_kernel(Call* call) noexcept nogil:
    cdef const Handle* source = call.inputs[0]
    cdef int axis = read_axis(call)
    if axis < 0:
        return -1
    # Narrower floats are summed as doubles. A second try needs the source as it was.
    cdef bint may_overflow = source.dtype == TF_DOUBLE or source.dtype == TF_COMPLEX128
    if may_overflow and is_reusable(call, 0):
        may_overflow = has_huge_double(source)
    cdef Handle* output = (
        allocate_output(call, 0, source.dtype, source.shape, source.ndim) if may_overflow
        else reuse_or_allocate_output(call, 0, source.dtype, source.shape, source.ndim)
    )
    if output == NULL:
        return -1
    if output.count == 0:
        return 0
    cdef Sweep sweep
    cdef bint exclusive = call.attrs[EXCLUSIVE].integer != 0
    cdef int64_t left_range = 0
    plan_sums(&sweep, call, output, axis)
    if may_overflow:
        sweep.left_range = &left_range
    run_sweep(&sweep, scan_loops().running_sum(source.dtype), exclusive)
    cdef int part = 0  # the offset of the real or the imaginary one
    while left_range and part < itemsize(source):
        plan_sums(&sweep, call, output, axis)
        sweep.source += part
        sweep.target += part
        run_sweep(&sweep, LineLoops(sum_in_long_double, NULL), exclusive)
        part += sizeof(double)
    return 0


cdef int searched_shape(Inference* inference) noexcept nogil:
    cdef const Handle* source = inference.call.inputs[0]
    cdef int64_t shape[MAX_RANK]
    if source.ndim == UNKNOWN:
        return 0
    if not has_elements(inference.call.inputs[1]):
        return give_shape(inference, 0, NULL, source.ndim - 1)
    cdef int axis = read_axis(inference.call)
    if axis < 0:
        return -1
    remove_at(shape, source.shape, source.ndim, axis)
    return give_shape(inference, 0, shape, source.ndim - 1)


cdef void define_search(const char* name, int variant) noexcept nogil:
    cdef const char* attrs = (
        "T: {realnumbertype, bool}; Tidx: {int32, int64} = DT_INT32; "
        "output_type: {int32, int64} = DT_INT64"
    )
    if variant & GREATEST:
        attrs = (
            "T: {realnumbertype, bool}; Tidx: {int16, int32, int64} = DT_INT32; "
            "output_type: {int16, uint16, int32, int64} = DT_INT64"
        )
    define_op(
        name, "input: T; dimension: Tidx", "output: output_type", attrs, search_kernel, variant,
        searched_shape, OP_SIZED_BY_VALUES
    )


cdef void register_scan_ops() noexcept nogil:
    define_search("ArgMax", GREATEST)
    define_search("ArgMin", 0)
    define_search("TfbufArgMax", GREATEST + <int>SEARCH_NAN_WINS)
    define_search("TfbufArgMin", SEARCH_NAN_WINS)
    define_op(
        "Cumsum", "x: T; axis: Tidx", "out: T",
        "exclusive: bool = false; reverse: bool = false; "
        "T: {realnumbertype, complex64, complex128}; Tidx: {int32, int64} = DT_INT32",
        cumsum_kernel, 0, same_as_input, 0
    )
