"""TFE_Op: its life, its device and its inputs."""

from libc.stdint cimport INT32_MAX, int64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, strcmp, strlen

from tfbuf_ext.core.base.status cimport (
    BAD_INDEX, BAD_VALUE, check_given, clear_status, fail, init_status, new_zeroed, out_of_memory,
    prefix_failure
)
from tfbuf_ext.core.base.types cimport TF_NOT_FOUND
from tfbuf_ext.core.ops.attr cimport (
    ATTR_INT, ATTR_TYPE, ATTR_UNSET, clear_attr, integer_attr, list_attr
)
from tfbuf_ext.core.ops.attr_check cimport check_attr
from tfbuf_ext.core.ops.op cimport ArgDef, is_list_arg, length_attr
from tfbuf_ext.core.runtime.function_table cimport find_definition, release_definition
from tfbuf_ext.core.tensor.device cimport NAMES_NOTHING, classify_device
from tfbuf_ext.core.tensor.handle cimport check_handle, retain


cdef inline AttrValue* room_for_attrs(
    EagerOp* op, const OpDef* definition, TF_Status* status
) noexcept nogil:
    if definition.attr_count <= INLINE_ATTRS:
        return op.inline_attrs
    return <AttrValue*>new_zeroed(definition.attr_count * sizeof(AttrValue), status)


cdef inline void start(EagerOp* op, const OpDef* definition, AttrValue* attrs) noexcept nogil:
    cdef int index
    op.attrs = attrs
    op.definition = definition
    op.device = NULL
    op.next_arg = 0
    for index in range(definition.attr_count):
        op.attrs[index].kind = ATTR_UNSET


cdef inline void finish(EagerOp* op) noexcept nogil:
    cdef int index
    drop_inputs(op)
    for index in range(op.definition.attr_count):
        if op.attrs[index].kind != ATTR_TYPE or op.attrs[index].is_list:
            clear_attr(&op.attrs[index])
    if op.attrs != op.inline_attrs:
        free(op.attrs)
    if op.device != NULL:
        free(op.device)
    clear_status(&op.deferred)
    release_definition(op.definition)


cdef public EagerOp* TFE_NewOp(
    Context* context, const char* name, TF_Status* status
) noexcept nogil:
    clear_status(status)
    if check_given(context, "the context", status) < 0 or check_given(name, "the name", status) < 0:
        return NULL
    cdef const OpDef* definition = find_definition(&context.functions, name, status)
    if definition == NULL:
        return NULL
    cdef EagerOp* op = <EagerOp*>malloc(sizeof(EagerOp))
    if op == NULL:
        out_of_memory(status, sizeof(EagerOp))
    cdef AttrValue* attrs = NULL if op == NULL else room_for_attrs(op, definition, status)
    if attrs == NULL:
        release_definition(definition)
        free(op)
        return NULL
    op.context = context
    op.inputs = op.inline_inputs
    op.input_count = 0
    op.input_room = INLINE_INPUTS
    init_status(&op.deferred)
    start(op, definition, attrs)
    return op


cdef public void TFE_DeleteOp(EagerOp* op) noexcept nogil:
    if op == NULL:
        return
    finish(op)
    if op.inputs != op.inline_inputs:
        free(op.inputs)
    free(op)


cdef int copy_device_name(const char* name, char** copy, TF_Status* status) noexcept nogil:
    copy[0] = NULL
    if name == NULL or name[0] == 0:
        return 0
    if classify_device(name) == NAMES_NOTHING:
        return fail(status, BAD_VALUE, "'%s' is not a device name, as '/device:CPU:0' is", name)
    copy[0] = <char*>new_zeroed(strlen(name) + 1, status)
    if copy[0] == NULL:
        return -1
    memcpy(copy[0], name, strlen(name))
    return 0


cdef public void TFE_OpReset(
    EagerOp* op, const char* name, const char* device_name, TF_Status* status
) noexcept nogil:
    cdef char* device
    if check_op(op, status) < 0 or check_given(name, "the name", status) < 0:
        return
    cdef const OpDef* definition = find_definition(&op.context.functions, name, status)
    if definition == NULL:
        return
    cdef AttrValue* attrs = NULL
    if copy_device_name(device_name, &device, status) == 0:
        attrs = room_for_attrs(op, definition, status)
    if attrs == NULL:
        release_definition(definition)
        free(device)
        return
    finish(op)
    start(op, definition, attrs)
    op.device = device


cdef public void TFE_OpSetDevice(EagerOp* op, const char* name, TF_Status* status) noexcept nogil:
    cdef char* device
    if check_op(op, status) == 0 and copy_device_name(name, &device, status) == 0:
        free(op.device)
        op.device = device


cdef public const char* TFE_OpGetDevice(const EagerOp* op, TF_Status* status) noexcept nogil:
    if check_given(op, "the op", status) < 0:
        return NULL
    if op.device == NULL:
        return ""
    return op.device


cdef public const char* TFE_OpGetName(const EagerOp* op, TF_Status* status) noexcept nogil:
    if check_given(op, "the op", status) < 0:
        return NULL
    return op.definition.name


cdef public Context* TFE_OpGetContext(const EagerOp* op, TF_Status* status) noexcept nogil:
    return NULL if check_given(op, "the op", status) < 0 else op.context


cdef int grow_inputs(EagerOp* op, int64_t needed, TF_Status* status) noexcept nogil:
    if needed > INT32_MAX // 2:
        return fail(status, BAD_VALUE, "%s: too many inputs", op.definition.name)
    cdef Handle** inputs = <Handle**>new_zeroed(2 * needed * sizeof(Handle*), status)
    if inputs == NULL:
        return -1
    memcpy(inputs, op.inputs, op.input_count * sizeof(Handle*))
    if op.inputs != op.inline_inputs:
        free(op.inputs)
    op.inputs = inputs
    op.input_room = 2 * needed
    return 0


cdef inline int make_room(EagerOp* op, int count, TF_Status* status) noexcept nogil:
    cdef int64_t needed = <int64_t>op.input_count + count
    if op.next_arg >= op.definition.input_count:
        return fail(
            status, BAD_VALUE, "%s: it has all of its %d inputs already", op.definition.name,
            op.definition.input_count
        )
    return 0 if needed <= op.input_room else grow_inputs(op, needed, status)


cdef inline void infer(EagerOp* op, int attr, int kind, int64_t value) noexcept nogil:
    if attr >= 0 and op.attrs[attr].kind == ATTR_UNSET:
        op.attrs[attr] = integer_attr(kind, value)


cdef public void TFE_OpAddInput(EagerOp* op, Handle* input, TF_Status* status) noexcept nogil:
    if check_op(op, status) < 0 or check_handle(input, status) < 0 or make_room(op, 1, status) < 0:
        return
    cdef int count = op.input_count
    cdef int next_arg = op.next_arg
    cdef const ArgDef* arg = NULL if next_arg < 0 else &op.definition.inputs[next_arg]
    if arg == NULL or is_list_arg(arg):
        op.next_arg = -1
    else:
        infer(op, arg.type_attr, ATTR_TYPE, input.dtype)
        op.next_arg = next_arg + 1
    op.inputs[count] = input
    op.input_count = count + 1
    retain(input)


cdef int infer_from_list(EagerOp* op, Handle** inputs, int count, TF_Status* status) noexcept nogil:
    cdef const ArgDef* arg = &op.definition.inputs[op.next_arg]
    cdef int64_t* dtypes
    cdef int index
    if not is_list_arg(arg):
        return fail(status, BAD_VALUE, "%s: input %s is not a list", op.definition.name, arg.name)
    if arg.type_list_attr >= 0 and op.attrs[arg.type_list_attr].kind == ATTR_UNSET:
        dtypes = <int64_t*>new_zeroed(count * sizeof(int64_t), status)
        if dtypes == NULL:
            return -1
        for index in range(count):
            dtypes[index] = inputs[index].dtype
        op.attrs[arg.type_list_attr] = list_attr(ATTR_TYPE, dtypes, count)
    infer(op, arg.number_attr, ATTR_INT, count)
    if count > 0:
        infer(op, arg.type_attr, ATTR_TYPE, inputs[0].dtype)
    op.next_arg += 1
    return 0


cdef public void TFE_OpAddInputList(
    EagerOp* op, Handle** inputs, int count, TF_Status* status
) noexcept nogil:
    cdef int index
    if check_op(op, status) < 0:
        return
    if count < 0 or (count > 0 and inputs == NULL):
        fail(status, BAD_VALUE, "%s: no list of %d inputs was given", op.definition.name, count)
        return
    for index in range(count):
        if check_handle(inputs[index], status) < 0:
            return
    if make_room(op, count, status) < 0:
        return
    if op.next_arg >= 0 and infer_from_list(op, inputs, count, status) < 0:
        return
    for index in range(count):
        op.inputs[op.input_count] = retain(inputs[index])
        op.input_count += 1


cdef public int TFE_OpGetFlatInputCount(const EagerOp* op, TF_Status* status) noexcept nogil:
    return -1 if check_given(op, "the op", status) < 0 else op.input_count


cdef public Handle* TFE_OpGetFlatInput(
    const EagerOp* op, int index, TF_Status* status
) noexcept nogil:
    if check_given(op, "the op", status) < 0:
        return NULL
    if not 0 <= index < op.input_count:
        fail(status, BAD_INDEX, "%s: no input %d of %d", op.definition.name, index, op.input_count)
        return NULL
    return op.inputs[index]


cdef int named_length(
    const EagerOp* op, const ArgDef* args, int count, const char* name, TF_Status* status
) noexcept nogil:
    cdef int index = 0
    if check_given(name, "the name", status) < 0:
        return -1
    while index < count and strcmp(args[index].name, name) != 0:
        index += 1
    if index == count:
        return fail(status, BAD_VALUE, "%s has no such argument as '%s'", op.definition.name, name)
    cdef int attr = length_attr(&args[index])
    if attr < 0:
        return 1
    cdef const AttrValue* value = &op.attrs[attr]
    if value.kind == ATTR_UNSET:
        value = &op.definition.attrs[attr].default
    if value.kind == ATTR_UNSET:
        return fail(
            status, TF_NOT_FOUND, "%s: the length of %s depends on attr %s, which is not set",
            op.definition.name, name, op.definition.attrs[attr].name
        )
    if check_attr(&op.definition.attrs[attr], value, status) < 0:
        return prefix_failure(status, op.definition.name)
    return min(value.count if value.is_list else value.integer, INT32_MAX)


cdef public int TFE_OpGetInputLength(
    EagerOp* op, const char* name, TF_Status* status
) noexcept nogil:
    if check_op(op, status) < 0:
        return -1
    return named_length(op, op.definition.inputs, op.definition.input_count, name, status)


cdef public int TFE_OpGetOutputLength(
    EagerOp* op, const char* name, TF_Status* status
) noexcept nogil:
    if check_op(op, status) < 0:
        return -1
    return named_length(op, op.definition.outputs, op.definition.output_count, name, status)
