"""Setting and querying the attrs of a TFE_Op."""

from libc.stdint cimport INT64_MAX, int64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport free
from libc.string cimport strlen

from tfbuf_ext.core.base.float_mode cimport float_to_double
from tfbuf_ext.core.base.log cimport log_warning
from tfbuf_ext.core.base.status cimport (
    BAD_VALUE, TF_Status, check_given, clear_status, fail, new_zeroed
)
from tfbuf_ext.core.base.types cimport (
    MAX_RANK, TF_ATTR_INT, TF_UNIMPLEMENTED, TF_AttrType, TF_DataType
)
from tfbuf_ext.core.eager.context cimport Context
from tfbuf_ext.core.eager.eager_op cimport EagerOp
from tfbuf_ext.core.kernels.catalog cimport find_op
from tfbuf_ext.core.ops.attr cimport (
    ATTR_BOOL, ATTR_FLOAT, ATTR_FUNC, ATTR_INT, ATTR_SHAPE, ATTR_STRING, ATTR_TENSOR, ATTR_TYPE,
    ATTR_UNSET, AttrValue, copy_attr, float_attr, integer_attr, list_attr, pointer_attr
)
from tfbuf_ext.core.ops.op cimport OpDef, find_attr
from tfbuf_ext.core.tensor.copy cimport clone
from tfbuf_ext.core.tensor.handle cimport Handle, release
from tfbuf_ext.core.tensor.tensor cimport TF_Tensor, check_tensor


cdef inline TF_Status* deferred(EagerOp* op) noexcept nogil:
    return NULL if op == NULL else &op.deferred


cdef int check_value(const char* name, const AttrValue* value, TF_Status* status) noexcept nogil:
    """For a string, func or shape."""
    if value.count > 0 and value.text == NULL:
        return fail(status, BAD_VALUE, "the value of attr %s is NULL", name)
    if value.kind == ATTR_SHAPE and value.count > MAX_RANK:
        return fail(status, BAD_VALUE, "attr %s has a rank above %d", name, <int>MAX_RANK)
    return 0


cdef int check_target(const EagerOp* op, const char* name, TF_Status* status) noexcept nogil:
    if check_given(op, "the op", status) < 0:
        return -1
    return check_given(name, "the name of the attr", status)


cdef void set_attr(
    EagerOp* op, const char* name, AttrValue value, TF_Status* status
) noexcept nogil:
    cdef char warning[256]
    if check_target(op, name, status) < 0:
        return
    if not value.is_list and check_value(name, &value, status) < 0:
        return
    cdef int index = find_attr(op.definition, name)
    if index < 0:
        snprintf(warning, sizeof(warning), "%s has no attr '%s'", op.definition.name, name)
        log_warning(warning)
    elif op.attrs[index].kind == ATTR_UNSET:
        if value.is_list and value.count == 0:  # which is of every kind
            value.kind = op.definition.attrs[index].kind
        copy_attr(&op.attrs[index], &value, status)


cdef inline AttrValue text_attr(int kind, const void* text, size_t length) noexcept nogil:
    return pointer_attr(kind, text, min(length, <size_t>INT64_MAX))


cdef inline AttrValue shape_attr(const int64_t* dims, int num_dims) noexcept nogil:
    return pointer_attr(ATTR_SHAPE, dims, max(num_dims, -1))


cdef inline AttrValue function_attr(const EagerOp* function) noexcept nogil:
    if function == NULL:
        return pointer_attr(ATTR_FUNC, NULL, 1)  # for check_value to refuse
    return text_attr(ATTR_FUNC, function.definition.name, strlen(function.definition.name))


cdef int check_function(
    const EagerOp* function, const char* name, TF_Status* status
) noexcept nogil:
    """A func holds only a name, so one that has attrs of its own would lose them."""
    cdef int index
    if function == NULL:
        return 0
    for index in range(function.definition.attr_count):
        if function.attrs[index].kind != ATTR_UNSET:
            return fail(
                status, TF_UNIMPLEMENTED,
                "attr %s is %s with attr %s set, but functions that take attrs are not supported: "
                "wrap the op in a function, and give that", name, function.definition.name,
                function.definition.attrs[index].name
            )
    return 0


cdef public void TFE_OpSetAttrInt(EagerOp* op, const char* name, int64_t value) noexcept nogil:
    set_attr(op, name, integer_attr(ATTR_INT, value), deferred(op))


cdef public void TFE_OpSetAttrFloat(EagerOp* op, const char* name, float value) noexcept nogil:
    set_attr(op, name, float_attr(float_to_double(value)), deferred(op))


cdef public void TFE_OpSetAttrBool(
    EagerOp* op, const char* name, unsigned char value
) noexcept nogil:
    set_attr(op, name, integer_attr(ATTR_BOOL, value != 0), deferred(op))


cdef public void TFE_OpSetAttrType(EagerOp* op, const char* name, TF_DataType value) noexcept nogil:
    set_attr(op, name, integer_attr(ATTR_TYPE, value), deferred(op))


cdef public void TFE_OpSetAttrString(
    EagerOp* op, const char* name, const void* value, size_t length
) noexcept nogil:
    set_attr(op, name, text_attr(ATTR_STRING, value, length), deferred(op))


cdef public void TFE_OpSetAttrFunctionName(
    EagerOp* op, const char* name, const char* value, size_t length
) noexcept nogil:
    set_attr(op, name, text_attr(ATTR_FUNC, value, length), deferred(op))


cdef public void TFE_OpSetAttrFunction(
    EagerOp* op, const char* name, const EagerOp* value
) noexcept nogil:
    if check_target(op, name, deferred(op)) == 0 and check_function(value, name, deferred(op)) == 0:
        set_attr(op, name, function_attr(value), deferred(op))


cdef public void TFE_OpSetAttrShape(
    EagerOp* op, const char* name, const int64_t* dims, int num_dims, TF_Status* status
) noexcept nogil:
    clear_status(status)
    set_attr(op, name, shape_attr(dims, num_dims), status)


cdef public void TFE_OpSetAttrTensor(
    EagerOp* op, const char* name, TF_Tensor* tensor, TF_Status* status
) noexcept nogil:
    clear_status(status)
    if check_tensor(tensor, status) < 0:
        return
    cdef Handle* copy = clone(tensor.view, status)
    if copy != NULL:
        set_attr(op, name, pointer_attr(ATTR_TENSOR, copy, 0), status)
        release(copy)


cdef int convert_item(
    const char* name, int kind, const void* values, const void* sizes, int index, void* block,
    TF_Status* status
) noexcept nogil:
    """From the arrays that a list setter takes to the array that an AttrValue points to."""
    cdef AttrValue* item = <AttrValue*>block + index
    if kind == ATTR_INT:
        (<int64_t*>block)[index] = (<const int64_t*>values)[index]
    elif kind == ATTR_BOOL:
        (<int64_t*>block)[index] = (<const unsigned char*>values)[index] != 0
    elif kind == ATTR_TYPE:
        (<int64_t*>block)[index] = (<const TF_DataType*>values)[index]
    elif kind == ATTR_FLOAT:
        (<double*>block)[index] = float_to_double((<const float*>values)[index])
    else:
        if kind == ATTR_STRING:
            item[0] = text_attr(kind, (<void**>values)[index], (<const size_t*>sizes)[index])
        elif kind == ATTR_SHAPE:
            item[0] = shape_attr((<int64_t**>values)[index], (<const int*>sizes)[index])
        elif check_function((<EagerOp**>values)[index], name, status) < 0:
            return -1
        else:
            item[0] = function_attr((<EagerOp**>values)[index])
        return check_value(name, item, status)
    return 0


cdef void set_list(
    EagerOp* op, const char* name, int kind, const void* values, const void* sizes, int count,
    TF_Status* status
) noexcept nogil:
    if check_target(op, name, status) < 0:
        return
    cdef bint lacks_sizes = sizes == NULL and (kind == ATTR_STRING or kind == ATTR_SHAPE)
    if count < 0 or (count > 0 and (values == NULL or lacks_sizes)):
        fail(status, BAD_VALUE, "no list of %d values was given for attr %s", count, name)
        return
    cdef void* block = new_zeroed(count * sizeof(AttrValue), status)
    cdef int done = 0
    if block == NULL:
        return
    while done < count and convert_item(name, kind, values, sizes, done, block, status) == 0:
        done += 1
    if done == count:
        set_attr(op, name, list_attr(kind, block, count), status)
    free(block)


cdef public void TFE_OpSetAttrIntList(
    EagerOp* op, const char* name, const int64_t* values, int count
) noexcept nogil:
    set_list(op, name, ATTR_INT, values, NULL, count, deferred(op))


cdef public void TFE_OpSetAttrFloatList(
    EagerOp* op, const char* name, const float* values, int count
) noexcept nogil:
    set_list(op, name, ATTR_FLOAT, values, NULL, count, deferred(op))


cdef public void TFE_OpSetAttrBoolList(
    EagerOp* op, const char* name, const unsigned char* values, int count
) noexcept nogil:
    set_list(op, name, ATTR_BOOL, values, NULL, count, deferred(op))


cdef public void TFE_OpSetAttrTypeList(
    EagerOp* op, const char* name, const TF_DataType* values, int count
) noexcept nogil:
    set_list(op, name, ATTR_TYPE, values, NULL, count, deferred(op))


cdef public void TFE_OpSetAttrStringList(
    EagerOp* op, const char* name, const void* const* values, const size_t* lengths, int count
) noexcept nogil:
    set_list(op, name, ATTR_STRING, values, lengths, count, deferred(op))


cdef public void TFE_OpSetAttrFunctionList(
    EagerOp* op, const char* name, const EagerOp** values, int count
) noexcept nogil:
    set_list(op, name, ATTR_FUNC, values, NULL, count, deferred(op))


cdef public void TFE_OpSetAttrShapeList(
    EagerOp* op, const char* name, const int64_t** dims, const int* num_dims, int count,
    TF_Status* status
) noexcept nogil:
    clear_status(status)
    set_list(op, name, ATTR_SHAPE, dims, num_dims, count, status)


cdef TF_AttrType attr_type(
    const OpDef* definition, const char* name, unsigned char* is_list, TF_Status* status
) noexcept nogil:
    if definition == NULL or check_given(name, "the name of the attr", status) < 0:
        return TF_ATTR_INT
    cdef int index = find_attr(definition, name)
    if index < 0:
        fail(status, BAD_VALUE, "%s has no attr '%s'", definition.name, name)
        return TF_ATTR_INT
    if is_list != NULL:
        is_list[0] = definition.attrs[index].is_list
    return <TF_AttrType>(definition.attrs[index].kind - 1)


cdef public TF_AttrType TFE_OpGetAttrType(
    EagerOp* op, const char* name, unsigned char* is_list, TF_Status* status
) noexcept nogil:
    clear_status(status)
    if check_given(op, "the op", status) < 0:
        return TF_ATTR_INT
    return attr_type(op.definition, name, is_list, status)


cdef public TF_AttrType TFE_OpNameGetAttrType(
    Context* context, const char* op_name, const char* name, unsigned char* is_list,
    TF_Status* status
) noexcept nogil:
    clear_status(status)
    if check_given(op_name, "the name of the op", status) < 0:
        return TF_ATTR_INT
    return attr_type(find_op(op_name, status), name, is_list, status)
