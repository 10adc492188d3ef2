"""The elementwise kernels: they check shapes, find an output, and hand a loop to `traverse`."""

from libc.stdint cimport int64_t
from libc.stdlib cimport llabs
from libc.string cimport strcmp

from tfbuf_ext.core.base.status cimport BAD_VALUE, CAUSE_TYPE, fail, shape_text
from tfbuf_ext.core.base.types cimport MAX_RANK, TF_BOOL, TF_NOT_FOUND, TF_UNIMPLEMENTED
from tfbuf_ext.core.kernels.loops.element_loops cimport (
    CAST_TRUNCATE, FN_NOT_EQUAL, FN_POW, cast_loop, function_loop, gives_bool, is_costly
)
from tfbuf_ext.core.kernels.loops.traversal cimport CHEAP_GRAIN, COSTLY_GRAIN, traverse
from tfbuf_ext.core.ops.call cimport (
    allocate_output, input_name, is_reusable, reuse_or_allocate_output, set_output
)
from tfbuf_ext.core.ops.op cimport CPU, Compute, Inference
from tfbuf_ext.core.ops.shape_function cimport (
    UNKNOWN, broadcast_of_inputs, give_shape, same_as_input
)
from tfbuf_ext.core.tensor.dtype cimport DTYPES, KIND_INT, KIND_UINT, dtype_name
from tfbuf_ext.core.tensor.handle cimport Handle, allocate_handle, release, retain, same_shape
from tfbuf_ext.core.tensor.views cimport restride

# Where the attrs lie in elementwise_ops.pyx.
cdef enum:
    SHAPE_ERROR_ATTR = 1
    DATA_FORMAT_ATTR = 1
    TARGET_DTYPE_ATTR = 1
    TRUNCATE_ATTR = 2


cdef inline ElementLoop variant_loop(int variant, int dtype) noexcept nogil:
    if variant & NO_INTEGERS and DTYPES[dtype].kind in (KIND_INT, KIND_UINT):
        return NULL
    return function_loop(variant & FUNCTION_BITS, dtype)


cdef bint is_one_function(const Call* call) noexcept nogil:
    cdef Compute kernel = call.op.kernels[CPU].compute
    if kernel == equality_kernel:  # which may be told to take shapes that do not broadcast
        return call.attrs[<int>SHAPE_ERROR_ATTR].integer != 0
    return kernel == map_kernel or kernel == clip_kernel or kernel == same_shape_kernel


cdef ElementLoop loop_of_call(const Call* call) noexcept nogil:
    cdef int mode = call.op.variant
    if is_one_function(call):
        return variant_loop(call.op.variant, call.inputs[call.input_count - 1].dtype)
    if call.op.kernels[CPU].compute != cast_kernel:
        return NULL
    if call.op.attr_count > TRUNCATE_ATTR and call.attrs[<int>TRUNCATE_ATTR].integer:
        mode = CAST_TRUNCATE
    return cast_loop(call.inputs[0].dtype, call.attrs[<int>TARGET_DTYPE_ATTR].integer, mode)


cdef int fail_element(TF_Status* status, const OpDef* op) noexcept nogil:
    if op.variant & FUNCTION_BITS == FN_POW:
        return fail(status, BAD_VALUE, "an integer cannot be raised to a negative power")
    return fail(status, BAD_VALUE, "integer division by zero")


cdef inline ElementLoop required_loop(const Call* call) noexcept nogil:
    cdef int dtype = call.inputs[call.input_count - 1].dtype
    cdef ElementLoop loop = variant_loop(call.op.variant, dtype)
    if loop == NULL:
        fail(call.status, TF_NOT_FOUND + 256 * CAUSE_TYPE, "no kernel for %s", dtype_name(dtype))
    return loop


cdef int broadcast_shape(Handle** inputs, int count, int64_t* shape) noexcept nogil:
    cdef int ndim = 0
    cdef int index, axis
    cdef int64_t size
    cdef int64_t* aligned
    for index in range(count):
        ndim = max(ndim, inputs[index].ndim)
    for axis in range(ndim):
        shape[axis] = 1
    for index in range(count):
        aligned = shape + ndim - inputs[index].ndim
        for axis in range(inputs[index].ndim):
            size = inputs[index].shape[axis]
            if aligned[axis] == 1:
                aligned[axis] = size
            elif size != 1 and size != aligned[axis]:
                return -1
    return ndim


cdef int fail_broadcast(Handle** inputs, int count, TF_Status* status) noexcept nogil:
    cdef const Handle* first = inputs[0]
    cdef const Handle* second = inputs[1]
    cdef const Handle* last = inputs[count - 1]
    if count == 2:
        return fail(
            status, BAD_VALUE, "shapes %s and %s do not broadcast",
            shape_text(first.shape, first.ndim).text, shape_text(last.shape, last.ndim).text
        )
    return fail(
        status, BAD_VALUE, "shapes %s, %s and %s do not broadcast",
        shape_text(first.shape, first.ndim).text, shape_text(second.shape, second.ndim).text,
        shape_text(last.shape, last.ndim).text
    )


cdef int fail_pair(const Call* call, int input, int other, const char* rule) noexcept nogil:
    return fail(
        call.status, BAD_VALUE, "%s, but input %d (%s) has shape %s and input %d (%s) has %s", rule,
        input, input_name(call, input),
        shape_text(call.inputs[input].shape, call.inputs[input].ndim).text,
        other, input_name(call, other),
        shape_text(call.inputs[other].shape, call.inputs[other].ndim).text
    )


cdef bint may_overlap_itself(const Handle* handle) noexcept nogil:
    """Foreign strides can do that. They cannot if each steps past all that shorter ones reach."""
    cdef int64_t reach
    cdef int axis, other
    for axis in range(handle.ndim):
        reach = 0
        for other in range(handle.ndim):
            if other != axis and llabs(handle.strides[other]) <= llabs(handle.strides[axis]):
                reach += (handle.shape[other] - 1) * llabs(handle.strides[other])
        if handle.shape[axis] > 1 and llabs(handle.strides[axis]) <= reach:
            return True
    return False


cdef inline Handle* output_for(
    Call* call, int dtype, const int64_t* shape, int ndim
) noexcept nogil:
    cdef Handle* destination = call.destination
    cdef Handle wanted
    if destination != NULL and destination.dtype == dtype:
        wanted.shape = <int64_t*>shape
        wanted.ndim = ndim
        if same_shape(destination, &wanted) and (
            destination.compact or not may_overlap_itself(destination)
        ):
            call.outputs[0] = retain(destination)
            return destination
    return reuse_or_allocate_output(call, 0, dtype, shape, ndim)


cdef inline int run_function(
    Call* call, Handle** inputs, const int64_t* shape, int ndim
) noexcept nogil:
    cdef int function = call.op.variant & FUNCTION_BITS
    cdef ElementLoop loop = required_loop(call)
    if loop == NULL:
        return -1
    cdef int dtype = <int>TF_BOOL if gives_bool(function) else inputs[call.input_count - 1].dtype
    cdef Handle* out = output_for(call, dtype, shape, ndim)
    if out == NULL:
        return -1
    cdef int64_t grain = COSTLY_GRAIN if is_costly(function) else CHEAP_GRAIN
    cdef int outcome = traverse(loop, inputs, call.input_count, out, grain, call.status)
    return fail_element(call.status, call.op) if outcome > 0 else outcome


cdef int broadcast_and_run(Call* call) noexcept nogil:
    cdef int64_t shape[MAX_RANK]
    cdef int ndim = broadcast_shape(call.inputs, call.input_count, shape)
    if ndim < 0:
        if required_loop(call) == NULL:
            return -1
        return fail_broadcast(call.inputs, call.input_count, call.status)
    return run_function(call, call.inputs, shape, ndim)


cdef int map_kernel(Call* call) noexcept nogil:
    # Most calls have one shape, perhaps with scalars.
    cdef const Handle* shaped = call.inputs[0]
    cdef int index
    for index in range(1, call.input_count):
        if shaped.ndim == 0:
            shaped = call.inputs[index]
        elif call.inputs[index].ndim != 0 and not same_shape(shaped, call.inputs[index]):
            return broadcast_and_run(call)
    return run_function(call, call.inputs, shaped.shape, shaped.ndim)


cdef int equality_kernel(Call* call) noexcept nogil:
    cdef int64_t shape[MAX_RANK]
    if call.attrs[<int>SHAPE_ERROR_ATTR].integer or broadcast_shape(call.inputs, 2, shape) >= 0:
        return map_kernel(call)
    cdef Handle* out = allocate_output(call, 0, TF_BOOL, shape, 0)
    if out == NULL:
        return -1
    out.data[0] = call.op.variant == FN_NOT_EQUAL
    return 0


cdef int equality_shape(Inference* inference) noexcept nogil:
    cdef const Call* call = inference.call
    cdef int64_t shape[MAX_RANK]
    if call.attrs[<int>SHAPE_ERROR_ATTR].integer:
        return broadcast_of_inputs(inference)
    if UNKNOWN in (call.inputs[0].count, call.inputs[1].count):
        return 0
    return give_shape(inference, 0, shape, max(broadcast_shape(call.inputs, 2, shape), 0))


cdef inline int check_bounds(const Call* call) noexcept nogil:
    cdef int bound
    for bound in range(1, 3):
        if call.inputs[bound].ndim != 0 and not same_shape(call.inputs[bound], call.inputs[0]):
            return fail_pair(call, 0, bound, "a bound must be a scalar or match the tensor")
    return 0


cdef int clip_kernel(Call* call) noexcept nogil:
    return -1 if check_bounds(call) < 0 else map_kernel(call)


cdef int clipped_shape(Inference* inference) noexcept nogil:
    cdef const Call* call = inference.call
    cdef int input
    for input in range(3):
        if call.inputs[input].count == UNKNOWN:
            return same_as_input(inference)
    return -1 if check_bounds(call) < 0 else same_as_input(inference)


cdef int same_shape_kernel(Call* call) noexcept nogil:
    if not same_shape(call.inputs[0], call.inputs[1]):
        return fail_pair(call, 0, 1, "the shapes must match")
    return map_kernel(call)


cdef int bias_add_kernel(Call* call) noexcept nogil:
    cdef Handle* value = call.inputs[0]
    cdef Handle* bias = call.inputs[1]
    if value.ndim < 2 or bias.ndim != 1:
        return fail_pair(call, 0, 1, "the value needs two or more dimensions and the bias one")
    cdef bint channels_first = strcmp(call.attrs[<int>DATA_FORMAT_ATTR].text, "NCHW") == 0
    cdef int channel_axis = 1 if channels_first else value.ndim - 1
    if bias.shape[0] != value.shape[channel_axis]:
        return fail_pair(call, 0, 1, "there must be one bias for each channel")
    cdef int ndim = value.ndim - channel_axis
    if ndim == 1:
        return run_function(call, call.inputs, value.shape, value.ndim)

    cdef int64_t shape[MAX_RANK]
    cdef int64_t strides[MAX_RANK]
    cdef int axis
    for axis in range(ndim):
        shape[axis] = bias.shape[0] if axis == 0 else 1
        strides[axis] = bias.strides[0]
    cdef Handle* pair[2]
    pair[0] = value
    pair[1] = restride(bias, shape, strides, ndim, call.status)
    if pair[1] == NULL:
        return -1
    cdef int result = run_function(call, pair, value.shape, value.ndim)
    release(pair[1])
    return result


cdef int add_n_kernel(Call* call) noexcept nogil:
    cdef Handle* first = call.inputs[0]
    cdef ElementLoop loop = required_loop(call)
    cdef bint reuses_first = is_reusable(call, 0)
    cdef int index
    if loop == NULL:
        return -1
    for index in range(1, call.input_count):
        if not same_shape(first, call.inputs[index]):
            return fail_pair(call, 0, index, "the shapes must match")
        reuses_first = reuses_first and call.inputs[index] != first
    if call.input_count == 1:
        return set_output(call, 0, retain(first))
    if call.input_count == 2:
        return map_kernel(call)

    # The destination might be a term that is still to come, so the sum cannot grow there.
    cdef Handle* total = (
        retain(first) if reuses_first
        else allocate_handle(first.dtype, first.shape, first.ndim, call.status)
    )
    if set_output(call, 0, total) < 0:
        return -1
    cdef Handle* pair[2]
    for index in range(1, call.input_count):
        pair[0] = first if index == 1 else total
        pair[1] = call.inputs[index]
        if traverse(loop, pair, 2, total, CHEAP_GRAIN, call.status) < 0:
            return -1
    return 0


cdef int cast_kernel(Call* call) noexcept nogil:
    cdef Handle* source = call.inputs[0]
    cdef int dtype = call.attrs[<int>TARGET_DTYPE_ATTR].integer
    if dtype == source.dtype:
        return set_output(call, 0, retain(source))
    cdef ElementLoop loop = loop_of_call(call)
    if loop == NULL:
        return fail(
            call.status, TF_UNIMPLEMENTED + 256 * CAUSE_TYPE, "cannot convert %s to %s",
            dtype_name(source.dtype), dtype_name(dtype)
        )
    cdef Handle* out = output_for(call, dtype, source.shape, source.ndim)
    return -1 if out == NULL else traverse(loop, call.inputs, 1, out, CHEAP_GRAIN, call.status)
