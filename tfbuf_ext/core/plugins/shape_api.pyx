"""What a plugin's shape function can call."""

from libc.stdlib cimport free
from libc.string cimport memcpy, memmove, memset

from tfbuf_ext.core.base.status cimport (
    BAD_INDEX, BAD_VALUE, check_given, clear_status, fail, new_zeroed, shape_text
)
from tfbuf_ext.core.base.types cimport TF_INTERNAL, TF_DataType
from tfbuf_ext.core.base.vector cimport clear_vector, extend
from tfbuf_ext.core.ops.attr cimport ATTR_TYPE, AttrValue
from tfbuf_ext.core.ops.partial_shapes cimport fits_shape
from tfbuf_ext.core.plugins.kernel_attrs cimport typed_attr
from tfbuf_ext.core.tensor.handle cimport Handle

cdef struct Dimension "TF_DimensionHandle":
    int64_t value


cdef inline int64_t* numbers_of(const Inference* context) noexcept nogil:
    return <int64_t*>context.outputs.data


cdef void forget_outputs(Inference* context) noexcept nogil:
    context.outputs.size = context.call.output_count * sizeof(int64_t)
    memset(context.outputs.data, 0, context.outputs.size)


cdef void infer_output_shapes(Inference* context, const Call* call) noexcept nogil:
    context[0] = Inference(call, Vector(NULL, 0, 0))
    if extend(&context.outputs, call.output_count * sizeof(int64_t), call.status) != NULL:
        forget_outputs(context)
        (<ShapeFunction>call.op.state)(context, call.status)


cdef void keep_output_shape(
    Inference* context, int index, const Shape* shape, TF_Status* status
) noexcept nogil:
    cdef size_t place = context.outputs.size // sizeof(int64_t)
    cdef size_t nbytes = max(shape.rank, 0) * sizeof(int64_t)
    cdef int64_t* kept = <int64_t*>extend(&context.outputs, sizeof(int64_t) + nbytes, status)
    if kept != NULL:
        kept[0] = shape.rank
        memcpy(kept + 1, shape.dims, nbytes)
        numbers_of(context)[index] = place


cdef void check_output_shapes(const Inference* context) noexcept nogil:
    cdef const Call* call = context.call
    cdef const Handle* output
    cdef const int64_t* kept
    cdef int index
    for index in range(call.output_count):
        output = call.outputs[index]
        if output == NULL or numbers_of(context)[index] == 0:
            continue
        kept = numbers_of(context) + numbers_of(context)[index]
        if not fits_shape(output, kept + 1, kept[0]):
            fail(
                call.status, TF_INTERNAL, "output %d has shape %s, but the shape function gave %s",
                index, shape_text(output.shape, output.ndim).text,
                shape_text(kept + 1, kept[0]).text
            )
            return


cdef void clear_inference(Inference* context) noexcept nogil:
    clear_vector(&context.outputs)


cdef Shape* new_shape(int rank, int64_t first) noexcept nogil:
    cdef Shape* shape = <Shape*>new_zeroed(sizeof(Shape), NULL)
    if shape != NULL:
        shape.rank = rank
        shape.dims[0] = first
    return shape


cdef inline void assign(Shape* shape, const int64_t* dims, int rank) noexcept nogil:
    memmove(shape.dims, dims, max(rank, 0) * sizeof(int64_t))
    shape.rank = rank


cdef int check_pair(const void* first, const void* second, TF_Status* status) noexcept nogil:
    clear_status(status)
    return check_given(first if second != NULL else second, "a context or shape", status)


cdef public Shape* TF_NewShapeHandle() noexcept nogil:
    return new_shape(-1, 0)


cdef public Shape* TF_ShapeInferenceContextScalar(Inference* context) noexcept nogil:
    return new_shape(0, 0)


cdef public Shape* TF_ShapeInferenceContextVectorFromSize(
    Inference* context, size_t size
) noexcept nogil:
    return new_shape(1, max(<int64_t>size, -1))


cdef public void TF_DeleteShapeHandle(Shape* shape) noexcept nogil:
    free(shape)


cdef public Dimension* TF_NewDimensionHandle() noexcept nogil:
    cdef Dimension* dimension = <Dimension*>new_zeroed(sizeof(Dimension), NULL)
    if dimension != NULL:
        dimension.value = -1
    return dimension


cdef public void TF_DeleteDimensionHandle(Dimension* dimension) noexcept nogil:
    free(dimension)


cdef public int64_t TF_DimensionHandleValue(Dimension* dimension) noexcept nogil:
    return -1 if check_given(dimension, "the dimension", NULL) < 0 else dimension.value


cdef public int TF_DimensionHandleValueKnown(Dimension* dimension) noexcept nogil:
    return TF_DimensionHandleValue(dimension) >= 0


cdef public int64_t TF_ShapeInferenceContextNumInputs(Inference* context) noexcept nogil:
    return -1 if check_given(context, "the context", NULL) < 0 else context.call.input_count


cdef public void TF_ShapeInferenceContextGetInput(
    Inference* context, int index, Shape* result, TF_Status* status
) noexcept nogil:
    if check_pair(context, result, status) < 0:
        return
    if 0 <= index < context.call.input_count:
        assign(result, context.call.inputs[index].shape, context.call.inputs[index].ndim)
    else:
        fail(status, BAD_INDEX, "no input %d of %d", index, context.call.input_count)


cdef public void TF_ShapeInferenceContextSetOutput(
    Inference* context, int index, Shape* shape, TF_Status* status
) noexcept nogil:
    if check_pair(context, shape, status) < 0:
        return
    if 0 <= index < context.call.output_count:
        keep_output_shape(context, index, shape, status)
    else:
        fail(status, BAD_INDEX, "no output %d of %d", index, context.call.output_count)


cdef public void TF_ShapeInferenceContextSetUnknownShape(
    Inference* context, TF_Status* status
) noexcept nogil:
    if check_pair(context, context, status) == 0:
        forget_outputs(context)


cdef public void TF_ShapeInferenceContext_GetAttrType(
    Inference* context, const char* name, TF_DataType* result, TF_Status* status
) noexcept nogil:
    if check_pair(context, result, status) < 0:
        return
    cdef const AttrValue* value = typed_attr(context.call, name, ATTR_TYPE, False, status)
    if value != NULL:
        result[0] = <TF_DataType>value.integer


cdef public int64_t TF_ShapeInferenceContextRank(Inference* context, Shape* shape) noexcept nogil:
    return -1 if check_given(shape, "the shape", NULL) < 0 else shape.rank


cdef public int TF_ShapeInferenceContextRankKnown(Inference* context, Shape* shape) noexcept nogil:
    return TF_ShapeInferenceContextRank(context, shape) >= 0


cdef void require_rank(
    const Shape* shape, int64_t least, int64_t most, Shape* result, TF_Status* status
) noexcept nogil:
    cdef int axis
    if check_pair(shape, result, status) < 0:
        return
    cdef bint is_possible = least <= most and least <= MAX_RANK and most >= 0
    if not is_possible or (shape.rank >= 0 and not least <= shape.rank <= most):
        fail(
            status, BAD_VALUE, "shape %s must have a rank from %lld to %lld",
            shape_text(shape.dims, shape.rank).text, <long long>least, <long long>most
        )
    elif shape.rank < 0 and least == most:
        result.rank = least
        for axis in range(least):
            result.dims[axis] = -1
    else:
        assign(result, shape.dims, shape.rank)


cdef public void TF_ShapeInferenceContextWithRank(
    Inference* context, Shape* shape, int64_t rank, Shape* result, TF_Status* status
) noexcept nogil:
    require_rank(shape, rank, rank, result, status)


cdef public void TF_ShapeInferenceContextWithRankAtLeast(
    Inference* context, Shape* shape, int64_t rank, Shape* result, TF_Status* status
) noexcept nogil:
    require_rank(shape, rank, MAX_RANK, result, status)


cdef public void TF_ShapeInferenceContextWithRankAtMost(
    Inference* context, Shape* shape, int64_t rank, Shape* result, TF_Status* status
) noexcept nogil:
    require_rank(shape, 0, rank, result, status)


cdef public void TF_ShapeInferenceContextDim(
    Inference* context, Shape* shape, int64_t index, Dimension* result
) noexcept nogil:
    if check_pair(shape, result, NULL) < 0:
        return
    if index < 0:
        index += shape.rank
    result.value = shape.dims[index] if 0 <= index < shape.rank else -1


cdef public void TF_ShapeInferenceContextSubshape(
    Inference* context, Shape* shape, int64_t start, int64_t end, Shape* result, TF_Status* status
) noexcept nogil:
    if check_pair(shape, result, status) < 0:
        return
    cdef int64_t first = start + shape.rank if start < 0 else min(start, shape.rank)
    cdef int64_t last = end + shape.rank if end < 0 else min(end, shape.rank)
    if shape.rank < 0:
        result.rank = -1
    elif 0 <= first <= last:
        assign(result, &shape.dims[first], last - first)
    else:
        fail(
            status, BAD_VALUE, "shape %s has no part from %lld to %lld",
            shape_text(shape.dims, shape.rank).text, <long long>start, <long long>end
        )


cdef public void TF_ShapeInferenceContextConcatenateShapes(
    Inference* context, Shape* first, Shape* second, Shape* result, TF_Status* status
) noexcept nogil:
    cdef Shape joined
    if check_pair(first, second, status) < 0 or check_given(result, "the result", status) < 0:
        return
    if first.rank < 0 or second.rank < 0:
        result.rank = -1
    elif first.rank + second.rank > MAX_RANK:
        fail(status, BAD_VALUE, "the joined shape would have a rank above %d", <int>MAX_RANK)
    else:
        assign(&joined, first.dims, first.rank)
        memcpy(&joined.dims[first.rank], second.dims, second.rank * sizeof(int64_t))
        assign(result, joined.dims, first.rank + second.rank)
