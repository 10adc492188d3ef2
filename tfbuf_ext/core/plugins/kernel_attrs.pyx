"""What a plugin's `create` function can call."""

from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.string cimport memcpy, strlen

from tfbuf_ext.core.base.status cimport (
    BAD_TYPE, BAD_VALUE, UNKNOWN_NAME, check_given, clear_status, fail, keep_first_failure
)
from tfbuf_ext.core.base.types cimport TF_DataType, TF_StringView, cbool
from tfbuf_ext.core.ops.attr cimport (
    ATTR_BOOL, ATTR_FLOAT, ATTR_INT, ATTR_SHAPE, ATTR_STRING, ATTR_TENSOR, ATTR_TYPE,
    attr_kind_name, list_item
)
from tfbuf_ext.core.ops.op cimport find_attr
from tfbuf_ext.core.plugins.callbacks cimport Construction
from tfbuf_ext.core.tensor.copy cimport clone
from tfbuf_ext.core.tensor.tensor cimport TF_DeleteTensor, TF_Tensor, tensor_over

cdef enum:
    NARROW_INT = 100  # an ATTR_INT that is wanted as an int32_t


cdef const AttrValue* named_attr(
    const Call* call, const char* name, int fault, TF_Status* status
) noexcept nogil:
    if check_given(name, "the name of the attr", status) < 0:
        return NULL
    cdef int index = find_attr(call.op, name)
    if index < 0:
        fail(status, fault, "there is no attr named '%s'", name)
        return NULL
    return &call.attrs[index]


cdef const AttrValue* typed_attr(
    const Call* call, const char* name, int kind, bint is_list, TF_Status* status
) noexcept nogil:
    cdef const AttrValue* value = named_attr(call, name, UNKNOWN_NAME, status)
    if value == NULL or (value.kind == kind and value.is_list == is_list):
        return value
    fail(
        status, BAD_TYPE, "attr %s is of kind %s, not %s", name,
        attr_kind_name(value.kind, value.is_list), attr_kind_name(kind, is_list)
    )
    return NULL


cdef int check_arguments(
    const Construction* context, bint has_room, TF_Status* status
) noexcept nogil:
    clear_status(status)
    if not has_room:
        return fail(status, BAD_VALUE, "the place for the result is NULL")
    return check_given(context, "the context", status)


cdef public void TF_OpKernelConstruction_Failure(
    Construction* context, TF_Status* status
) noexcept nogil:
    if check_given(context, "the context", NULL) == 0 and status != NULL:
        keep_first_failure(context.failure, status)


cdef public TF_StringView TF_OpKernelConstruction_GetName(Construction* context) noexcept nogil:
    if check_given(context, "the context", NULL) < 0:
        return TF_StringView("", 0)
    return TF_StringView(context.call.op.name, strlen(context.call.op.name))


cdef public cbool TF_OpKernelConstruction_HasAttr(
    Construction* context, const char* name, TF_Status* status
) noexcept nogil:
    if check_arguments(context, True, status) < 0 or check_given(name, "the name", status) < 0:
        return False
    return find_attr(context.call.op, name) >= 0


cdef int64_t total_size_of(const AttrValue* value) noexcept nogil:
    cdef int64_t total = 0
    cdef int64_t index
    if value.kind != ATTR_STRING and value.kind != ATTR_SHAPE:
        return -1
    if not value.is_list:
        return value.count
    for index in range(value.count):
        total += max(value.items[index].count, 0)
    return total


cdef public void TF_OpKernelConstruction_GetAttrSize(
    Construction* context, const char* name, int32_t* list_size, int32_t* total_size,
    TF_Status* status
) noexcept nogil:
    if check_arguments(context, list_size != NULL and total_size != NULL, status) < 0:
        return
    cdef const AttrValue* value = named_attr(context.call, name, BAD_VALUE, status)
    list_size[0] = -1
    total_size[0] = -1
    if value != NULL:
        list_size[0] = min(value.count, INT32_MAX) if value.is_list else -1
        total_size[0] = min(total_size_of(value), INT32_MAX)


cdef int write_item(
    const char* name, AttrValue item, int form, void* results, int index, TF_Status* status
) noexcept nogil:
    if form == NARROW_INT:
        if item.integer != <int32_t>item.integer:
            return fail(
                status, BAD_VALUE, "attr %s is %lld, which does not fit in an int32", name,
                <long long>item.integer
            )
        (<int32_t*>results)[index] = item.integer
    elif form == ATTR_INT:
        (<int64_t*>results)[index] = item.integer
    elif form == ATTR_FLOAT:
        (<float*>results)[index] = item.real
    elif form == ATTR_BOOL:
        (<unsigned char*>results)[index] = item.integer
    elif form == ATTR_TYPE:
        (<TF_DataType*>results)[index] = <TF_DataType>item.integer
    else:
        (<TF_Tensor**>results)[index] = tensor_over(clone(item.tensor, status), status)
        return -1 if (<TF_Tensor**>results)[index] == NULL else 0
    return 0


cdef const AttrValue* wanted_attr(
    const Construction* context, const char* name, int form, bint is_list, bint has_room,
    TF_Status* status
) noexcept nogil:
    if check_arguments(context, has_room, status) < 0:
        return NULL
    return typed_attr(context.call, name, ATTR_INT if form == NARROW_INT else form, is_list, status)


cdef void get_one(
    const Construction* context, const char* name, int form, void* result, TF_Status* status
) noexcept nogil:
    cdef const AttrValue* value = wanted_attr(context, name, form, False, result != NULL, status)
    if value != NULL:
        write_item(name, value[0], form, result, 0, status)


cdef void get_list(
    const Construction* context, const char* name, int form, void* results, int room,
    TF_Status* status
) noexcept nogil:
    cdef bint has_room = results != NULL or room <= 0
    cdef const AttrValue* values = wanted_attr(context, name, form, True, has_room, status)
    cdef int index, earlier
    if values != NULL:
        for index in range(min(values.count, room)):
            if write_item(name, list_item(values, index), form, results, index, status) < 0:
                if form == ATTR_TENSOR:
                    for earlier in range(index):
                        TF_DeleteTensor((<TF_Tensor**>results)[earlier])
                        (<TF_Tensor**>results)[earlier] = NULL
                return


cdef public void TF_OpKernelConstruction_GetAttrType(
    Construction* context, const char* name, TF_DataType* result, TF_Status* status
) noexcept nogil:
    get_one(context, name, ATTR_TYPE, result, status)


cdef public void TF_OpKernelConstruction_GetAttrTypeList(
    Construction* context, const char* name, TF_DataType* results, int room, TF_Status* status
) noexcept nogil:
    get_list(context, name, ATTR_TYPE, results, room, status)


cdef public void TF_OpKernelConstruction_GetAttrInt32(
    Construction* context, const char* name, int32_t* result, TF_Status* status
) noexcept nogil:
    get_one(context, name, NARROW_INT, result, status)


cdef public void TF_OpKernelConstruction_GetAttrInt32List(
    Construction* context, const char* name, int32_t* results, int room, TF_Status* status
) noexcept nogil:
    get_list(context, name, NARROW_INT, results, room, status)


cdef public void TF_OpKernelConstruction_GetAttrInt64(
    Construction* context, const char* name, int64_t* result, TF_Status* status
) noexcept nogil:
    get_one(context, name, ATTR_INT, result, status)


cdef public void TF_OpKernelConstruction_GetAttrInt64List(
    Construction* context, const char* name, int64_t* results, int room, TF_Status* status
) noexcept nogil:
    get_list(context, name, ATTR_INT, results, room, status)


cdef public void TF_OpKernelConstruction_GetAttrFloat(
    Construction* context, const char* name, float* result, TF_Status* status
) noexcept nogil:
    get_one(context, name, ATTR_FLOAT, result, status)


cdef public void TF_OpKernelConstruction_GetAttrFloatList(
    Construction* context, const char* name, float* results, int room, TF_Status* status
) noexcept nogil:
    get_list(context, name, ATTR_FLOAT, results, room, status)


cdef public void TF_OpKernelConstruction_GetAttrBool(
    Construction* context, const char* name, unsigned char* result, TF_Status* status
) noexcept nogil:
    get_one(context, name, ATTR_BOOL, result, status)


cdef public void TF_OpKernelConstruction_GetAttrBoolList(
    Construction* context, const char* name, unsigned char* results, int room, TF_Status* status
) noexcept nogil:
    get_list(context, name, ATTR_BOOL, results, room, status)


cdef public void TF_OpKernelConstruction_GetAttrTensor(
    Construction* context, const char* name, TF_Tensor** result, TF_Status* status
) noexcept nogil:
    get_one(context, name, ATTR_TENSOR, result, status)


cdef public void TF_OpKernelConstruction_GetAttrTensorList(
    Construction* context, const char* name, TF_Tensor** results, int room, TF_Status* status
) noexcept nogil:
    get_list(context, name, ATTR_TENSOR, results, room, status)


cdef public void TF_OpKernelConstruction_GetAttrString(
    Construction* context, const char* name, char* result, size_t room, TF_Status* status
) noexcept nogil:
    cdef bint has_room = result != NULL or room == 0
    cdef const AttrValue* value = wanted_attr(context, name, ATTR_STRING, False, has_room, status)
    if value != NULL and room > 0:
        memcpy(result, value.text, min(<size_t>value.count, room))


cdef public void TF_OpKernelConstruction_GetAttrStringList(
    Construction* context, const char* name, char** results, size_t* lengths, int room,
    void* storage, size_t storage_size, TF_Status* status
) noexcept nogil:
    cdef bint has_room = room <= 0 or (results != NULL and lengths != NULL)
    cdef const AttrValue* values = wanted_attr(context, name, ATTR_STRING, True, has_room, status)
    cdef size_t used = 0
    cdef int index
    if storage == NULL:
        storage_size = 0
    if values != NULL:
        for index in range(min(values.count, room)):
            results[index] = <char*>storage + used
            lengths[index] = values.items[index].count
            if lengths[index] > storage_size - used:
                fail(status, BAD_VALUE, "attr %s needs more than %zu bytes", name, storage_size)
                return
            if lengths[index] > 0:
                memcpy(results[index], values.items[index].text, lengths[index])
            used += lengths[index]
