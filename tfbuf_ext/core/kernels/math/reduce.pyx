"""Sum, Mean, Prod, Max, Min, All and Any.

Each pass folds pieces of one axis into accumulators, which the next pass folds further. So sums
are pairwise along every axis, and long axes are shared between threads in fixed pieces.
"""

from libc.stdint cimport int64_t
from libc.stdio cimport snprintf
from libc.string cimport memset

from tfbuf_ext.core.base.status cimport BAD_TYPE, BAD_VALUE, TF_Status, fail, shape_text
from tfbuf_ext.core.base.types cimport MAX_RANK, TF_BOOL, TF_DOUBLE, TF_FLOAT, TF_INT64, TF_UINT64
from tfbuf_ext.core.kernels.loops.indices cimport check_bounded_work, existing_axis
from tfbuf_ext.core.kernels.loops.range_flags cimport begin_range_watch, end_range_watch
from tfbuf_ext.core.kernels.loops.sweep cimport (
    MAX_AXES, SWEEP_CHUNK, Axis, LineLoops, Lines, Sweep, add_axis, is_better_inner, run_sweep,
    sweeps_across
)
from tfbuf_ext.core.kernels.loops.traversal cimport divide_up
from tfbuf_ext.core.kernels.math.refolding cimport (
    REFOLD_MEAN, REFOLD_PROD, REFOLD_SUM, Refold, first_lost_result, refold_lost_results
)
from tfbuf_ext.core.ops.call cimport allocate_output, int_at, output_dtype
from tfbuf_ext.core.ops.definitions cimport define_op
from tfbuf_ext.core.ops.flags cimport OP_SIZED_BY_VALUES
from tfbuf_ext.core.ops.op cimport Call, Inference
from tfbuf_ext.core.ops.shape_function cimport UNKNOWN, give_shape, has_elements
from tfbuf_ext.core.tensor.copy cimport copy_elements
from tfbuf_ext.core.tensor.dtype cimport DTYPES, KIND_COMPLEX, KIND_FLOAT, dtype_name
from tfbuf_ext.core.tensor.handle cimport (
    Handle, Layout, allocate_handle, byte_size, host_layout, itemsize, new_view, release
)

cdef extern from "core/simd/lines.h" nogil:
    ctypedef enum FoldKind:
        FOLD_SUM, FOLD_MEAN, FOLD_PROD, FOLD_MAX, FOLD_MIN, FOLD_WIDE_SUM, FOLD_WIDE_MEAN
        FOLD_LOG_SIZE

    ctypedef struct Folder:
        LineLoops loops
        void (*finish)(
            const char* source, char* target, int64_t count, int64_t length
        ) noexcept nogil
        int accumulator

    ctypedef struct ReduceLoops:
        const Folder* (*folder)(FoldKind kind, int dtype) noexcept nogil

    const ReduceLoops* reduce_loops() noexcept

cdef enum:
    KEEP_DIMS = 0  # the attr
    LIKE_NUMPY = 8  # in the variant, beside the FoldKind
    PIECE_ACROSS = 64
    MAX_UNWATCHED = 8192  # elements
    NO_REFOLD = -1

cdef struct Reduction:
    const Handle* source
    const char* reduced  # for each axis
    int64_t length  # the elements that make one result
    FoldKind kind
    TF_Status* status

# What is left to fold. Neighbouring axes of one kind are merged where their steps allow.
cdef struct Remainder:
    const char* data
    int count
    Axis axes[MAX_AXES]
    bint reduced[MAX_AXES]


cdef inline bint is_wide(FoldKind kind) noexcept nogil:
    return kind == FOLD_WIDE_SUM or kind == FOLD_WIDE_MEAN


cdef inline void append(Remainder* rest, int64_t size, int64_t step, bint reduced) noexcept nogil:
    cdef int last = rest.count - 1
    if size == 1:
        return
    if last >= 0 and rest.reduced[last] == reduced and rest.axes[last].step == size * step:
        rest.axes[last] = Axis(rest.axes[last].size * size, step, 0)
        return
    rest.axes[rest.count] = Axis(size, step, 0)
    rest.reduced[rest.count] = reduced
    rest.count += 1


cdef inline int next_axis(const Remainder* rest) noexcept nogil:
    """The reduced axis to fold next, or -1 if none is left."""
    cdef int best = -1
    cdef int index
    for index in range(rest.count):
        if rest.reduced[index] and (
            best < 0 or is_better_inner(&rest.axes[index], &rest.axes[best])
        ):
            best = index
    return best


cdef inline void gather_axes(Sweep* sweep, const Remainder* rest, int along) noexcept nogil:
    cdef int index
    sweep.along = rest.axes[along]
    sweep.count = 0
    for index in range(rest.count):
        if index != along:
            add_axis(sweep, rest.axes[index])


cdef int64_t plan_pass(Sweep* sweep, Remainder* rest, int along, int64_t size) noexcept nogil:
    """Makes `rest` describe the compact accumulators that the pass will write, and counts them."""
    cdef int64_t length = rest.axes[along].size
    cdef int64_t pieces = 1
    cdef int64_t count = 1
    cdef int index
    sweep.source = rest.data
    sweep.piece = length
    if length > PIECE_ACROSS:
        gather_axes(sweep, rest, along)
        sweep.piece = min(length, <int64_t>(PIECE_ACROSS if sweeps_across(sweep) else SWEEP_CHUNK))
        pieces = divide_up(length, sweep.piece)
    for index in range(rest.count - 1, -1, -1):
        rest.axes[index].target_step = count * size
        count *= pieces if index == along else rest.axes[index].size
    gather_axes(sweep, rest, along)

    cdef int axes = rest.count
    rest.axes[along].size = pieces
    rest.count = 0
    for index in range(axes):
        append(rest, rest.axes[index].size, rest.axes[index].target_step, rest.reduced[index])
    return count


cdef int run_passes(
    Remainder* rest, const Reduction* job, const Folder* first, Handle* output, int64_t* left_range
) noexcept nogil:
    cdef FoldKind kind = job.kind
    cdef const Folder* folder = first
    cdef int64_t size = DTYPES[first.accumulator].size
    cdef Handle* read = NULL
    cdef Handle* written = NULL
    cdef Sweep sweep
    cdef int64_t count
    cdef int along = next_axis(rest)
    sweep.left_range = left_range
    while True:
        count = plan_pass(&sweep, rest, along, size)
        along = next_axis(rest)
        if along < 0 and size == itemsize(output):
            written = NULL
            sweep.target = output.data
        else:
            written = allocate_handle(first.accumulator, &count, 1, job.status)
            if written == NULL:
                release(read)
                return -1
            sweep.target = written.data
        run_sweep(&sweep, folder.loops, 0)
        release(read)
        read = written
        rest.data = sweep.target
        if along < 0:
            break
        folder = reduce_loops().folder(FOLD_SUM if is_wide(kind) else kind, first.accumulator)
    if first.finish != NULL:
        first.finish(rest.data, output.data, output.count, job.length)
    release(read)
    return 0


cdef inline void fold_line(
    const Folder* folder, const char* source, int64_t length, int64_t step, char* target
) noexcept nogil:
    cdef double[2] total
    cdef Lines line = Lines(source, length, step, 1, 0, target, 0, 0, 0)
    if folder.finish == NULL:
        folder.loops.along(&line)
    else:
        line.target = <char*>total
        folder.loops.along(&line)
        folder.finish(line.target, target, 1, length)


cdef int fold_nothing(Call* call, const Folder* folder, Handle* output) noexcept nogil:
    cdef int64_t index
    if call.op.variant == FOLD_MEAN and DTYPES[output.dtype].kind == KIND_COMPLEX:
        memset(output.data, 0, byte_size(output))  # as in TensorFlow
        return 0
    for index in range(output.count):
        fold_line(folder, output.data, 0, 0, output.data + index * itemsize(output))
    return 0


cdef inline int64_t flat_offset(const Handle* handle, int64_t position) noexcept nogil:
    if handle.compact:
        return position
    cdef int64_t offset = 0
    cdef int axis
    for axis in range(handle.ndim - 1, -1, -1):
        offset += position % handle.shape[axis] * handle.strides[axis]
        position = position // handle.shape[axis]
    return offset


cdef inline int mark_axes(const Call* call, char* reduced) noexcept nogil:
    cdef const Handle* source = call.inputs[0]
    cdef const Handle* axes = call.inputs[1]
    cdef bint needs_elements = (
        call.op.variant == LIKE_NUMPY + <int>FOLD_MAX
        or call.op.variant == LIKE_NUMPY + <int>FOLD_MIN
    )
    cdef int64_t position
    cdef int axis
    for position in range(axes.count):
        axis = existing_axis(call, source, int_at(axes, flat_offset(axes, position)))
        if axis < 0:
            return -1
        if reduced[axis]:
            return fail(call.status, BAD_VALUE, "axis %d is repeated", axis)
        if needs_elements and source.shape[axis] == 0:
            return fail(
                call.status, BAD_VALUE, "axis %d of shape %s is empty, so it has no extreme", axis,
                shape_text(source.shape, source.ndim).text
            )
        reduced[axis] = True
    return 0


cdef int wide_dtype(const Call* call, FoldKind kind) noexcept nogil:
    """The op's out_type, or -1 if that is not what its input widens to."""
    cdef int source = call.inputs[0].dtype
    cdef int wanted = output_dtype(call, 0)
    cdef int given = TF_UINT64 if wanted == TF_UINT64 else TF_INT64  # the bits are the same
    if DTYPES[source].kind == KIND_FLOAT:
        given = TF_FLOAT
    elif kind == FOLD_WIDE_MEAN:
        given = TF_DOUBLE
    if wanted == given:
        return given
    return fail(
        call.status, BAD_TYPE, "%s widens to %s, not to %s", dtype_name(source), dtype_name(given),
        dtype_name(wanted)
    )


cdef int reduce_kernel(Call* call) noexcept nogil:
    cdef const Handle* source = call.inputs[0]
    cdef FoldKind kind = <FoldKind>(call.op.variant & (LIKE_NUMPY - 1))
    cdef int dtype = wide_dtype(call, kind) if is_wide(kind) else source.dtype
    cdef char[MAX_RANK] reduced
    cdef int64_t[MAX_RANK] shape
    cdef int64_t length = 1
    cdef int ndim = 0
    cdef int axis
    memset(reduced, 0, 8)  # a constant size needs no call
    if source.ndim > 8:
        memset(reduced, 0, source.ndim)
    if dtype < 0 or mark_axes(call, reduced) < 0:
        return -1
    for axis in range(source.ndim):
        if reduced[axis]:
            length *= source.shape[axis]
        if not reduced[axis] or call.attrs[KEEP_DIMS].integer:
            shape[ndim] = 1 if reduced[axis] else source.shape[axis]
            ndim += 1
    cdef Handle* output = allocate_output(call, 0, dtype, shape, ndim)
    if output == NULL:
        return -1

    cdef const Folder* folder = reduce_loops().folder(kind, source.dtype)
    if source.count == 0:
        return fold_nothing(call, folder, output)
    if length == 1 and dtype == source.dtype and dtype != TF_BOOL:
        return copy_unreduced(source, output, call.status)
    if source.count > SWEEP_CHUNK and check_bounded_work(call, 0) < 0:
        return -1

    cdef Reduction job = Reduction(source, &reduced[0], length, kind, call.status)
    cdef int64_t left_range = 0
    cdef int refold = refold_for(call, kind)
    # It is cheaper to look at one result than to watch, and a short line can be folded again.
    cdef bint is_watched = refold != NO_REFOLD and (output.count > 1 or length > MAX_UNWATCHED)
    if fold(&job, folder, output, &left_range if is_watched else NULL) < 0:
        return -1
    if refold == NO_REFOLD or (is_watched and not left_range):
        return 0
    if first_lost_result(<Refold>refold, output) == output.count:
        return 0
    if not is_watched and fold(&job, folder, output, &left_range) < 0:
        return -1
    return recover_range(&job, <Refold>refold, output) if left_range else 0


cdef inline int fold(
    const Reduction* job, const Folder* folder, Handle* output, int64_t* left_range
) noexcept nogil:
    """For `left_range`, see Sweep."""
    cdef const Handle* source = job.source
    cdef int axis, earlier
    if output.count == 1 and source.compact and job.length <= SWEEP_CHUNK:
        earlier = 0 if left_range == NULL else begin_range_watch()
        fold_line(folder, source.data, job.length, itemsize(source), output.data)
        if left_range != NULL:
            left_range[0] = end_range_watch(earlier)
        return 0
    cdef Remainder rest
    rest.data = source.data
    rest.count = 0
    for axis in range(source.ndim):
        append(
            &rest, source.shape[axis], source.strides[axis] * itemsize(source), job.reduced[axis]
        )
    if job.length == 1:  # one pass still widens, or turns every true byte into 1
        rest.axes[rest.count] = Axis(1, 0, 0)
        rest.reduced[rest.count] = True
        rest.count += 1
    return run_passes(&rest, job, folder, output, left_range)


cdef inline int refold_for(const Call* call, FoldKind kind) noexcept nogil:
    cdef int family = DTYPES[call.inputs[0].dtype].kind
    if family != KIND_FLOAT and family != KIND_COMPLEX:
        return NO_REFOLD
    if kind == FOLD_SUM or kind == FOLD_WIDE_SUM:
        return REFOLD_SUM
    if kind == FOLD_WIDE_MEAN or call.op.variant == LIKE_NUMPY + <int>FOLD_MEAN:
        return REFOLD_MEAN
    return REFOLD_PROD if kind == FOLD_PROD else NO_REFOLD


cdef int recover_range(const Reduction* job, Refold refold, Handle* output) noexcept nogil:
    """Most products that leave the range never come back, which a rough fold shows quickly."""
    cdef const Folder* folder = reduce_loops().folder(FOLD_LOG_SIZE, job.source.dtype)
    cdef Reduction logs = Reduction(job.source, job.reduced, job.length, FOLD_SUM, job.status)
    cdef Handle* log_sizes = NULL
    if refold == REFOLD_PROD and folder != NULL:
        log_sizes = allocate_handle(folder.accumulator, &output.count, 1, job.status)
        if log_sizes == NULL or fold(&logs, folder, log_sizes, NULL) < 0:
            release(log_sizes)
            return -1
    refold_lost_results(refold, job.source, job.reduced, log_sizes, output)
    release(log_sizes)
    return 0


cdef int copy_unreduced(const Handle* source, Handle* output, TF_Status* status) noexcept nogil:
    """Folding one element would lose the sign of a zero."""
    cdef Layout layout = host_layout(source.dtype, source.shape, NULL, source.ndim, output.data)
    cdef Handle* target = new_view(&layout, output.storage, status)
    if target == NULL:
        return -1
    copy_elements(target, source, status)
    release(target)
    return 0


cdef int reduced_shape(Inference* inference) noexcept nogil:
    cdef const Call* call = inference.call
    cdef const Handle* source = call.inputs[0]
    cdef const Handle* axes = call.inputs[1]
    cdef bint keeps_dims = call.attrs[KEEP_DIMS].integer
    cdef char[MAX_RANK] reduced
    cdef int64_t[MAX_RANK] shape
    cdef int ndim = 0
    cdef int axis
    if source.ndim == UNKNOWN:
        return 0
    if not has_elements(axes):
        if keeps_dims:
            return give_shape(inference, 0, NULL, source.ndim)
        if not 0 <= axes.count <= source.ndim:
            return 0
        return give_shape(inference, 0, NULL, source.ndim - axes.count)
    memset(reduced, 0, source.ndim)
    if mark_axes(call, reduced) < 0:
        return -1
    for axis in range(source.ndim):
        if not reduced[axis] or keeps_dims:
            shape[ndim] = 1 if reduced[axis] else source.shape[axis]
            ndim += 1
    return give_shape(inference, 0, shape, ndim)


cdef void define(const char* name, const char* types, int variant) noexcept nogil:
    cdef char[160] attrs
    snprintf(
        attrs, sizeof(attrs), "keep_dims: bool = false; T: {%s}; Tidx: {int32, int64} = DT_INT32",
        types
    )
    define_op(
        name, "input: T; reduction_indices: Tidx", "output: T", attrs, reduce_kernel, variant,
        reduced_shape, OP_SIZED_BY_VALUES
    )


cdef void define_logical(const char* name, int variant) noexcept nogil:
    define_op(
        name, "input: bool; reduction_indices: Tidx", "output: bool",
        "keep_dims: bool = false; Tidx: {int32, int64} = DT_INT32", reduce_kernel, variant,
        reduced_shape, OP_SIZED_BY_VALUES
    )


cdef void define_wide(const char* name, int variant) noexcept nogil:
    define_op(
        name, "input: T; reduction_indices: Tidx", "output: out_type",
        "keep_dims: bool = false; T: {bool, int8, int16, int32, int64, uint8, uint16, uint32, "
        "uint64, half, bfloat16}; Tidx: {int32, int64} = DT_INT32; "
        "out_type: {int64, uint64, float, double}", reduce_kernel, variant,
        reduced_shape, OP_SIZED_BY_VALUES
    )


cdef void register_reduction_ops() noexcept nogil:
    cdef const char* numbers = "realnumbertype, complex64, complex128"
    cdef const char* inexact = "half, bfloat16, float, double, complex64, complex128"
    define("Sum", numbers, FOLD_SUM)
    define("Mean", numbers, FOLD_MEAN)
    define("Prod", numbers, FOLD_PROD)
    define("Max", "realnumbertype", FOLD_MAX)
    define("Min", "realnumbertype", FOLD_MIN)
    define_logical("All", FOLD_MIN)
    define_logical("Any", FOLD_MAX)
    define_wide("TfbufWideSum", FOLD_WIDE_SUM)
    define_wide("TfbufWideMean", FOLD_WIDE_MEAN)
    define("TfbufMean", inexact, LIKE_NUMPY + <int>FOLD_MEAN)
    define("TfbufMax", "realnumbertype, bool", LIKE_NUMPY + <int>FOLD_MAX)
    define("TfbufMin", "realnumbertype, bool", LIKE_NUMPY + <int>FOLD_MIN)
