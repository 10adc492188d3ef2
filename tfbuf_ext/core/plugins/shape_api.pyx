"""What a plugin's shape function can call."""

from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memmove

from tfbuf_ext.core.base.status cimport (
    BAD_INDEX, BAD_VALUE, check_given, clear_status, fail, init_status, move_status, new_zeroed,
    shape_text
)
from tfbuf_ext.core.base.types cimport MAX_RANK, TF_OK, TF_DataType
from tfbuf_ext.core.ops.attr cimport ATTR_TYPE, AttrValue
from tfbuf_ext.core.ops.op cimport Call
from tfbuf_ext.core.ops.shape_function cimport forget_shapes, keep_shape
from tfbuf_ext.core.plugins.kernel_attrs cimport typed_attr

# -1 stands for a rank or a dimension that is unknown.
cdef struct Shape "TF_ShapeHandle":
    int rank
    int64_t dims[MAX_RANK]

cdef struct Dimension "TF_DimensionHandle":
    int64_t value


cdef int run_plugin_shape_function(Inference* inference) noexcept nogil:
    # The plugin's verdict is read from a status, and the caller's may be NULL or stale.
    cdef TF_Status verdict
    init_status(&verdict)
    (<PluginShapeFunction>inference.call.op.state)(<ShapeContext*>inference, &verdict)
    if verdict.code == TF_OK:
        return 0
    move_status(inference.call.status, &verdict)
    return -1


cdef inline const Call* call_of(const ShapeContext* context) noexcept nogil:
    return context.inference.call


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


cdef public Shape* TF_ShapeInferenceContextScalar(ShapeContext* context) noexcept nogil:
    return new_shape(0, 0)


cdef public Shape* TF_ShapeInferenceContextVectorFromSize(
    ShapeContext* context, size_t size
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


cdef public int64_t TF_ShapeInferenceContextNumInputs(ShapeContext* context) noexcept nogil:
    return -1 if check_given(context, "the context", NULL) < 0 else call_of(context).input_count


cdef public void TF_ShapeInferenceContextGetInput(
    ShapeContext* context, int index, Shape* result, TF_Status* status
) noexcept nogil:
    if check_pair(context, result, status) < 0:
        return
    if 0 <= index < call_of(context).input_count:
        assign(result, call_of(context).inputs[index].shape, call_of(context).inputs[index].ndim)
    else:
        fail(status, BAD_INDEX, "no input %d of %d", index, call_of(context).input_count)


cdef public void TF_ShapeInferenceContextSetOutput(
    ShapeContext* context, int index, Shape* shape, TF_Status* status
) noexcept nogil:
    if check_pair(context, shape, status) < 0:
        return
    if 0 <= index < call_of(context).output_count:
        keep_shape(&context.inference, index, shape.dims, shape.rank, status)
    else:
        fail(status, BAD_INDEX, "no output %d of %d", index, call_of(context).output_count)


cdef public void TF_ShapeInferenceContextSetUnknownShape(
    ShapeContext* context, TF_Status* status
) noexcept nogil:
    if check_pair(context, context, status) == 0:
        forget_shapes(&context.inference)


cdef public void TF_ShapeInferenceContext_GetAttrType(
    ShapeContext* context, const char* name, TF_DataType* result, TF_Status* status
) noexcept nogil:
    if check_pair(context, result, status) < 0:
        return
    cdef const AttrValue* value = typed_attr(call_of(context), name, ATTR_TYPE, False, status)
    if value != NULL:
        result[0] = <TF_DataType>value.integer


cdef public int64_t TF_ShapeInferenceContextRank(
    ShapeContext* context, Shape* shape
) noexcept nogil:
    return -1 if check_given(shape, "the shape", NULL) < 0 else shape.rank


cdef public int TF_ShapeInferenceContextRankKnown(
    ShapeContext* context, Shape* shape
) noexcept nogil:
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
    ShapeContext* context, Shape* shape, int64_t rank, Shape* result, TF_Status* status
) noexcept nogil:
    require_rank(shape, rank, rank, result, status)


cdef public void TF_ShapeInferenceContextWithRankAtLeast(
    ShapeContext* context, Shape* shape, int64_t rank, Shape* result, TF_Status* status
) noexcept nogil:
    require_rank(shape, rank, MAX_RANK, result, status)


cdef public void TF_ShapeInferenceContextWithRankAtMost(
    ShapeContext* context, Shape* shape, int64_t rank, Shape* result, TF_Status* status
) noexcept nogil:
    require_rank(shape, 0, rank, result, status)


cdef public void TF_ShapeInferenceContextDim(
    ShapeContext* context, Shape* shape, int64_t index, Dimension* result
) noexcept nogil:
    if check_pair(shape, result, NULL) < 0:
        return
    if index < 0:
        index += shape.rank
    result.value = shape.dims[index] if 0 <= index < shape.rank else -1


cdef public void TF_ShapeInferenceContextSubshape(
    ShapeContext* context, Shape* shape, int64_t start, int64_t end, Shape* result,
    TF_Status* status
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
    ShapeContext* context, Shape* first, Shape* second, Shape* result, TF_Status* status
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
