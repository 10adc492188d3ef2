"""Running shape functions, and those that many ops share."""

from libc.string cimport memcpy, memset

from tfbuf_ext.core.base.builtins cimport mul_overflows
from tfbuf_ext.core.base.status cimport BAD_VALUE, fail, shape_text
from tfbuf_ext.core.base.types cimport MAX_RANK, TF_INTERNAL
from tfbuf_ext.core.base.vector cimport Vector, clear_vector, extend
from tfbuf_ext.core.tensor.handle cimport HOST

# The strides of every stand-in, so that a shape function can share code with its kernel.
cdef int64_t zero_strides[MAX_RANK]


cdef int64_t count_of(PartialShape shape) noexcept nogil:
    cdef int64_t count = 1
    cdef int axis
    if not is_fully_known(shape):
        return UNKNOWN
    for axis in range(shape.rank):
        if mul_overflows(count, shape.dims[axis], &count):
            return UNKNOWN
    return count


cdef void make_stand_in(Handle* handle, int dtype, PartialShape shape) noexcept nogil:
    memset(handle, 0, sizeof(Handle))
    handle.dtype = dtype
    handle.device.kind = HOST
    handle.ndim = shape.rank
    handle.shape = <int64_t*>shape.dims
    handle.strides = zero_strides
    handle.count = count_of(shape)


cdef inline int64_t* numbers_of(const Inference* inference) noexcept nogil:
    return <int64_t*>inference.shapes.data


cdef void forget_shapes(Inference* inference) noexcept nogil:
    inference.shapes.size = inference.call.output_count * sizeof(int64_t)
    memset(inference.shapes.data, 0, inference.shapes.size)


cdef int infer_shapes(Inference* inference, const Call* call) noexcept nogil:
    inference[0] = Inference(call, Vector(NULL, 0, 0))
    if call.op.infer_shapes == NULL:
        return 0
    if extend(&inference.shapes, call.output_count * sizeof(int64_t), call.status) == NULL:
        return -1
    forget_shapes(inference)
    return call.op.infer_shapes(inference)


cdef int keep_shape(
    Inference* inference, int output, const int64_t* dims, int rank, TF_Status* status
) noexcept nogil:
    cdef size_t place = inference.shapes.size // sizeof(int64_t)
    cdef int axis
    if rank > MAX_RANK:
        return fail(
            status, BAD_VALUE, "the result would have rank %d, and the limit is %d", rank,
            <int>MAX_RANK
        )
    cdef size_t nbytes = (1 + max(rank, 0)) * sizeof(int64_t)
    cdef int64_t* kept = <int64_t*>extend(&inference.shapes, nbytes, status)
    if kept == NULL:
        return -1
    kept[0] = rank
    for axis in range(rank):
        kept[1 + axis] = UNKNOWN if dims == NULL or dims[axis] < 0 else dims[axis]
    numbers_of(inference)[output] = place
    return 0


cdef PartialShape inferred_shape(const Inference* inference, int output) noexcept nogil:
    if inference.shapes.data == NULL or numbers_of(inference)[output] == 0:
        return PartialShape(UNKNOWN, NULL)
    cdef const int64_t* kept = numbers_of(inference) + numbers_of(inference)[output]
    return PartialShape(kept[0], kept + 1)


cdef int check_output_shapes(const Inference* inference) noexcept nogil:
    cdef const Call* call = inference.call
    cdef const Handle* output
    cdef PartialShape shape
    cdef int index
    for index in range(call.output_count):
        output = call.outputs[index]
        shape = inferred_shape(inference, index)
        if output != NULL and not fits_shape(output, shape):
            return fail(
                call.status, TF_INTERNAL, "output %d has shape %s, but the shape function gave %s",
                index, shape_text(output.shape, output.ndim).text,
                shape_text(shape.dims, shape.rank).text
            )
    return 0


cdef void clear_inference(Inference* inference) noexcept nogil:
    clear_vector(&inference.shapes)


cdef bint merge_dims(int64_t* dims, const int64_t* other, int rank) noexcept nogil:
    cdef int axis
    for axis in range(rank):
        if dims[axis] == UNKNOWN:
            dims[axis] = other[axis]
        elif other[axis] != UNKNOWN and other[axis] != dims[axis]:
            return False
    return True


cdef bint broadcast_dims(
    int64_t* dims, int rank, const int64_t* other, int other_rank
) noexcept nogil:
    cdef int64_t* aligned = dims + rank - other_rank
    cdef int axis
    for axis in range(other_rank):
        if other[axis] == 1:
            continue
        # A size that is unknown must be 1 or the other size, so the other wins unless it is 1.
        if aligned[axis] == 1 or aligned[axis] == UNKNOWN:
            aligned[axis] = other[axis]
        elif other[axis] != UNKNOWN and other[axis] != aligned[axis]:
            return False
    return True


cdef int fail_shapes_disagree(const Call* call, int first, int second) noexcept nogil:
    return fail(
        call.status, BAD_VALUE, "input %d of shape %s does not go with input %d of shape %s", first,
        shape_text(call.inputs[first].shape, call.inputs[first].ndim).text, second,
        shape_text(call.inputs[second].shape, call.inputs[second].ndim).text
    )


cdef int same_as_input(Inference* inference) noexcept nogil:
    cdef const Handle* input
    cdef int index
    for index in range(inference.call.output_count):
        input = inference.call.inputs[index]
        if give_shape(inference, index, input.shape, input.ndim) < 0:
            return -1
    return 0


cdef int same_as_all_inputs(Inference* inference) noexcept nogil:
    cdef const Call* call = inference.call
    cdef const Handle* input
    cdef int64_t dims[MAX_RANK]
    cdef int rank = UNKNOWN
    cdef int first = 0
    cdef int index
    for index in range(call.input_count):
        input = call.inputs[index]
        if input.ndim == UNKNOWN:
            continue
        if rank == UNKNOWN:
            first, rank = index, input.ndim
            memcpy(dims, input.shape, rank * sizeof(int64_t))
        elif input.ndim != rank or not merge_dims(dims, input.shape, rank):
            return fail_shapes_disagree(call, first, index)
    return give_shape(inference, 0, dims, rank)


cdef int broadcast_of_inputs(Inference* inference) noexcept nogil:
    cdef const Call* call = inference.call
    cdef int64_t dims[MAX_RANK]
    cdef int rank = 0
    cdef int index
    for index in range(call.input_count):
        if call.inputs[index].ndim == UNKNOWN:
            return 0
        rank = max(rank, call.inputs[index].ndim)
    for index in range(rank):
        dims[index] = 1
    for index in range(call.input_count):
        if not broadcast_dims(dims, rank, call.inputs[index].shape, call.inputs[index].ndim):
            return fail_shapes_disagree(call, 0, index)
    return give_shape(inference, 0, dims, rank)


cdef int scalar_shape(Inference* inference) noexcept nogil:
    return give_shape(inference, 0, NULL, 0)
