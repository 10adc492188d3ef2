"""Writing a FunctionDef."""

from libc.stdio cimport snprintf
from libc.string cimport strlen

from tfbuf_ext.core.base.arena cimport arena_copy, clear_arena
from tfbuf_ext.core.base.names cimport add_name, clear_names, look_up_name, name_of
from tfbuf_ext.core.base.status cimport BAD_VALUE, fail
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.base.vector cimport append, clear_vector, extend
from tfbuf_ext.core.graph.function cimport (
    ARG_ATTR, ARG_NAME, ARG_TYPE, FUNCTION_ARG_ATTRS, FUNCTION_CONTROL_RESULT, FUNCTION_NODE,
    FUNCTION_RESULT, FUNCTION_SIGNATURE, MAX_NAME_BYTES, NODE_ATTR, NODE_INPUT, NODE_NAME, NODE_OP,
    NUMBERED_KEY, SIGNATURE_CONTROL_OUTPUT, SIGNATURE_INPUT, SIGNATURE_IS_STATEFUL, SIGNATURE_NAME,
    SIGNATURE_OUTPUT
)
from tfbuf_ext.core.graph.graph_ops cimport find_node_op
from tfbuf_ext.core.ops.attr cimport ATTR_SHAPE, AttrValue, list_attr, pointer_attr
from tfbuf_ext.core.ops.attr_proto cimport write_attr_entry
from tfbuf_ext.core.ops.op cimport OpDef, arg_dtype, arg_length
from tfbuf_ext.core.ops.runner cimport begin_call
from tfbuf_ext.core.proto.wire cimport (
    MAP_KEY, MAP_VALUE, begin_message, end_message, write_bytes, write_number, write_raw, write_text
)
from tfbuf_ext.core.runtime.program cimport prepare_step, stand_in
from tfbuf_ext.core.tensor.dtype cimport check_dtype
from tfbuf_ext.core.tensor.handle cimport Handle

cdef enum:
    STEM_BYTES = 256


cdef inline TracedValue* traced(const Tracer* tracer, int value) noexcept nogil:
    return <TracedValue*>tracer.values.data + value


cdef inline int traced_count(const Tracer* tracer) noexcept nogil:
    return tracer.values.size // sizeof(TracedValue)


cdef int begin_writing(Tracer* tracer, TF_Status* status) noexcept nogil:
    tracer.signature.status = tracer.body.status = status
    if tracer.signature.failed or tracer.body.failed:
        return fail(status, BAD_VALUE, "an earlier failure has left the function incomplete")
    return 0


cdef inline int end_writing(const Tracer* tracer, int outcome) noexcept nogil:
    return -1 if tracer.signature.failed or tracer.body.failed else outcome


cdef const char* fresh_name(Tracer* tracer, const char* wanted, TF_Status* status) noexcept nogil:
    """Letters, digits and underscores, which TensorFlow takes anywhere."""
    cdef char name[STEM_BYTES + 16]
    cdef size_t length = min(strlen(wanted), <size_t>STEM_BYTES)
    cdef size_t index
    cdef char letter
    for index in range(length):
        letter = wanted[index]
        if not (c"a" <= letter <= c"z" or c"A" <= letter <= c"Z" or c"0" <= letter <= c"9"):
            letter = c"_" if index > 0 else c"n"
        name[index] = letter
    if length == 0:
        name[0] = c"n"
        length = 1
    name[length] = 0
    while look_up_name(&tracer.names, name_of(name, 0)) >= 0:
        tracer.renamed += 1
        snprintf(name + length, sizeof(name) - length, "_%d", tracer.renamed)
    cdef const char* kept = arena_copy(&tracer.arena, name, strlen(name), status)
    if kept == NULL or add_name(&tracer.names, name_of(kept, 0), 0, status) < 0:
        return NULL
    return kept


cdef void write_arg(Writer* writer, int tag, const char* name, int dtype) noexcept nogil:
    cdef size_t start = begin_message(writer, tag)
    write_text(writer, ARG_NAME, name)
    write_number(writer, ARG_TYPE, dtype)
    end_message(writer, start)


cdef void write_reference(Writer* writer, int tag, const TracedValue* value) noexcept nogil:
    cdef char index[16]
    cdef size_t start = begin_message(writer, tag)
    write_raw(writer, value.name, strlen(value.name))
    if value.output != NULL:
        write_raw(writer, b":", 1)
        write_raw(writer, value.output, strlen(value.output))
        write_raw(writer, index, snprintf(index, sizeof(index), ":%d", value.index))
    end_message(writer, start)


cdef int check_partial_shape(const int64_t* dims, int ndim, TF_Status* status) noexcept nogil:
    cdef int axis
    if not -1 <= ndim <= MAX_RANK or (ndim > 0 and dims == NULL):
        return fail(status, BAD_VALUE, "no shape of rank %d was given, or can be", ndim)
    for axis in range(ndim):
        if dims[axis] < -1:
            return fail(status, BAD_VALUE, "dimension %d is %lld", axis, <long long>dims[axis])
    return 0


cdef int trace_parameter(
    Tracer* tracer, const char* name, int dtype, const int64_t* dims, int ndim, TF_Status* status
) noexcept nogil:
    if begin_writing(tracer, status) < 0 or check_dtype(dtype, status) < 0:
        return -1
    if check_partial_shape(dims, ndim, status) < 0:
        return -1
    cdef TracedValue value = TracedValue(fresh_name(tracer, name, status), NULL, 0, dtype)
    if value.name == NULL or append(&tracer.values, &value, sizeof(TracedValue), status) < 0:
        return -1
    write_arg(&tracer.signature, SIGNATURE_INPUT, value.name, dtype)

    cdef AttrValue shape = pointer_attr(ATTR_SHAPE, dims, ndim)
    cdef AttrValue shapes = list_attr(ATTR_SHAPE, &shape, 1)
    cdef size_t entry = begin_message(&tracer.body, FUNCTION_ARG_ATTRS)
    write_number(&tracer.body, NUMBERED_KEY, tracer.parameter_count)
    cdef size_t attrs = begin_message(&tracer.body, MAP_VALUE)
    write_attr_entry(&tracer.body, ARG_ATTR, "_output_shapes", &shapes)
    end_message(&tracer.body, attrs)
    end_message(&tracer.body, entry)
    tracer.parameter_count += 1
    return end_writing(tracer, traced_count(tracer) - 1)


cdef int begin_node(
    Tracer* tracer, Call* call, const char* op, const int* inputs, int count, TF_Status* status
) noexcept nogil:
    cdef const OpDef* definition = find_node_op(op, status)
    cdef int index
    if definition == NULL:
        return -1
    tracer.stand_ins.size = 0
    cdef Handle** handles = <Handle**>extend(&tracer.stand_ins, count * sizeof(Handle*), status)
    if handles == NULL:
        return -1
    for index in range(count):
        handles[index] = stand_in(traced(tracer, inputs[index]).dtype)
    begin_call(call, definition, handles, count, status)
    return 0


cdef void write_control_input(Writer* writer, const char* node) noexcept nogil:
    cdef size_t start = begin_message(writer, NODE_INPUT)
    write_raw(writer, b"^", 1)
    write_raw(writer, node, strlen(node))
    end_message(writer, start)


cdef void write_control_result(Tracer* tracer, const char* node) noexcept nogil:
    write_text(&tracer.signature, SIGNATURE_CONTROL_OUTPUT, node)
    cdef size_t entry = begin_message(&tracer.body, FUNCTION_CONTROL_RESULT)
    write_text(&tracer.body, MAP_KEY, node)
    write_text(&tracer.body, MAP_VALUE, node)
    end_message(&tracer.body, entry)


cdef int trace_node(
    Tracer* tracer, const char* name, Call* call, const int* inputs, bint has_effects
) noexcept nogil:
    cdef const OpDef* op = call.op
    cdef Writer* body = &tracer.body
    cdef int first = traced_count(tracer)
    cdef TracedValue value
    cdef int index, item
    if begin_writing(tracer, call.status) < 0 or prepare_step(call) < 0:
        return -1
    name = fresh_name(tracer, name, call.status)
    if name == NULL:
        return -1
    for index in range(op.output_count):
        for item in range(arg_length(&op.outputs[index], call.attrs)):
            value = TracedValue(
                name, op.outputs[index].name, item, arg_dtype(&op.outputs[index], call.attrs, item)
            )
            if append(&tracer.values, &value, sizeof(TracedValue), call.status) < 0:
                return -1
    cdef size_t start = begin_message(body, FUNCTION_NODE)
    write_text(body, NODE_NAME, name)
    write_text(body, NODE_OP, op.name)
    for index in range(call.input_count):
        write_reference(body, NODE_INPUT, traced(tracer, inputs[index]))
    if has_effects:
        if tracer.last_effect != NULL:
            write_control_input(body, tracer.last_effect)
        tracer.last_effect = name
    for index in range(op.attr_count):
        write_attr_entry(body, NODE_ATTR, op.attrs[index].name, &call.attrs[index])
    end_message(body, start)
    tracer.is_stateful |= op.is_stateful
    return end_writing(tracer, first)


cdef int finish_trace(
    Tracer* tracer, const char* name, const int* outputs, int count, TF_Status* status
) noexcept nogil:
    cdef Writer* signature = &tracer.signature
    cdef Writer* body = &tracer.body
    cdef char wanted[32]
    cdef const char* result
    cdef size_t entry
    cdef int index
    if begin_writing(tracer, status) < 0:
        return -1
    if not 0 < strlen(name) <= MAX_NAME_BYTES:
        return fail(status, BAD_VALUE, "a name must have 1 to %d bytes", <int>MAX_NAME_BYTES)
    write_text(signature, SIGNATURE_NAME, name)
    if tracer.is_stateful:
        write_number(signature, SIGNATURE_IS_STATEFUL, True)
    for index in range(count):
        snprintf(wanted, sizeof(wanted), "output_%d", index)
        result = fresh_name(tracer, wanted, status)
        if result == NULL:
            return -1
        write_arg(signature, SIGNATURE_OUTPUT, result, traced(tracer, outputs[index]).dtype)
        entry = begin_message(body, FUNCTION_RESULT)
        write_text(body, MAP_KEY, result)
        write_reference(body, MAP_VALUE, traced(tracer, outputs[index]))
        end_message(body, entry)
    if tracer.last_effect != NULL:
        write_control_result(tracer, tracer.last_effect)
    write_bytes(body, FUNCTION_SIGNATURE, signature.bytes.data, signature.bytes.size)
    return end_writing(tracer, 0)


cdef void clear_tracer(Tracer* tracer) noexcept nogil:
    clear_vector(&tracer.signature.bytes)
    clear_vector(&tracer.body.bytes)
    clear_vector(&tracer.values)
    clear_vector(&tracer.stand_ins)
    clear_names(&tracer.names)
    clear_arena(&tracer.arena)
