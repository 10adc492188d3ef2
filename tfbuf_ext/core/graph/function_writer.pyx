"""Writing a graph as a FunctionDef."""

from libc.stdio cimport snprintf
from libc.string cimport memset, strlen

from tfbuf_ext.core.base.arena cimport Arena, arena_array, arena_copy, clear_arena
from tfbuf_ext.core.base.names cimport Names, add_name, clear_names, look_up_name, name_of
from tfbuf_ext.core.base.status cimport BAD_VALUE, TF_Status, fail
from tfbuf_ext.core.base.types cimport TF_UNIMPLEMENTED
from tfbuf_ext.core.base.vector cimport clear_vector
from tfbuf_ext.core.graph.function_def cimport (
    ARG_ATTR, ARG_NAME, ARG_TYPE, FUNCTION_ARG_ATTRS, FUNCTION_CONTROL_RESULT, FUNCTION_NODE,
    FUNCTION_RESULT, FUNCTION_SIGNATURE, MAX_NAME_BYTES, NODE_ATTR, NODE_INPUT, NODE_NAME, NODE_OP,
    NUMBERED_KEY, SIGNATURE_CONTROL_OUTPUT, SIGNATURE_INPUT, SIGNATURE_IS_STATEFUL, SIGNATURE_NAME,
    SIGNATURE_OUTPUT
)
from tfbuf_ext.core.graph.graph cimport Node, Value, value_at
from tfbuf_ext.core.ops.attr cimport (
    ATTR_SHAPE, ATTR_TENSOR, ATTR_TYPE, AttrValue, integer_attr, list_attr, pointer_attr
)
from tfbuf_ext.core.ops.attr_proto cimport write_attr_entry
from tfbuf_ext.core.ops.flags cimport OP_STATEFUL, OP_UNTYPED
from tfbuf_ext.core.ops.op cimport OpDef, arg_length
from tfbuf_ext.core.proto.wire cimport (
    MAP_KEY, MAP_VALUE, begin_message, end_message, new_writer, write_bytes, write_number,
    write_raw, write_text
)

cdef enum:
    STEM_BYTES = 256

# How a FunctionDef refers to a value.
cdef struct Label:
    const char* name  # of its parameter or node
    const char* output  # or NULL for a parameter
    int index

cdef struct Draft:
    const Graph* graph
    Writer* body
    Writer signature
    Label* labels  # for each value
    Names names
    Arena arena
    const char* last_effect  # the name of a node, or NULL
    int renamed
    bint is_stateful


cdef const char* fresh_name(Draft* draft, const char* wanted) noexcept nogil:
    """Letters, digits and underscores, which TensorFlow takes anywhere."""
    cdef char name[STEM_BYTES + 16]
    cdef size_t length = min(strlen(wanted), <size_t>STEM_BYTES)
    cdef TF_Status* status = draft.body.status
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
    while look_up_name(&draft.names, name_of(name, 0)) >= 0:
        draft.renamed += 1
        snprintf(name + length, sizeof(name) - length, "_%d", draft.renamed)
    cdef const char* kept = arena_copy(&draft.arena, name, strlen(name), status)
    if kept == NULL or add_name(&draft.names, name_of(kept, 0), 0, status) < 0:
        return NULL
    return kept


cdef void write_arg(Writer* writer, int tag, const char* name, int dtype) noexcept nogil:
    cdef size_t start = begin_message(writer, tag)
    write_text(writer, ARG_NAME, name)
    write_number(writer, ARG_TYPE, dtype)
    end_message(writer, start)


cdef void write_reference(Writer* writer, int tag, const Label* value) noexcept nogil:
    cdef char index[16]
    cdef size_t start = begin_message(writer, tag)
    write_raw(writer, value.name, strlen(value.name))
    if value.output != NULL:
        write_raw(writer, b":", 1)
        write_raw(writer, value.output, strlen(value.output))
        write_raw(writer, index, snprintf(index, sizeof(index), ":%d", value.index))
    end_message(writer, start)


cdef int write_parameter(Draft* draft, int index) noexcept nogil:
    cdef int number = draft.graph.inputs.items[index]
    cdef const Value* value = value_at(draft.graph, number)
    cdef const char* name = fresh_name(draft, value.name)
    if name == NULL:
        return -1
    draft.labels[number] = Label(name, NULL, 0)
    write_arg(&draft.signature, SIGNATURE_INPUT, name, value.dtype)

    cdef AttrValue shape = pointer_attr(ATTR_SHAPE, value.shape.dims, value.shape.rank)
    cdef AttrValue shapes = list_attr(ATTR_SHAPE, &shape, 1)
    cdef size_t entry = begin_message(draft.body, FUNCTION_ARG_ATTRS)
    write_number(draft.body, NUMBERED_KEY, index)
    cdef size_t attrs = begin_message(draft.body, MAP_VALUE)
    write_attr_entry(draft.body, ARG_ATTR, "_output_shapes", &shapes)
    end_message(draft.body, attrs)
    end_message(draft.body, entry)
    return 0


cdef int write_constant(Draft* draft, int number) noexcept nogil:
    cdef const Value* value = value_at(draft.graph, number)
    cdef AttrValue tensor = pointer_attr(ATTR_TENSOR, value.constant, 0)
    cdef AttrValue dtype = integer_attr(ATTR_TYPE, value.dtype)
    cdef const char* name = fresh_name(draft, "Const")
    if name == NULL:
        return -1
    draft.labels[number] = Label(name, "output", 0)
    cdef size_t start = begin_message(draft.body, FUNCTION_NODE)
    write_text(draft.body, NODE_NAME, name)
    write_text(draft.body, NODE_OP, "Const")
    write_attr_entry(draft.body, NODE_ATTR, "value", &tensor)
    write_attr_entry(draft.body, NODE_ATTR, "dtype", &dtype)
    end_message(draft.body, start)
    return 0


cdef void write_control_input(Writer* writer, const char* node) noexcept nogil:
    cdef size_t start = begin_message(writer, NODE_INPUT)
    write_raw(writer, b"^", 1)
    write_raw(writer, node, strlen(node))
    end_message(writer, start)


cdef void label_outputs(Draft* draft, const Node* node, const char* name) noexcept nogil:
    cdef const OpDef* op = node.op
    cdef int made = 0
    cdef int index, item
    for index in range(op.output_count):
        for item in range(arg_length(&op.outputs[index], node.attrs)):
            draft.labels[node.outputs[made]] = Label(name, op.outputs[index].name, item)
            made += 1


cdef int write_node(Draft* draft, const Node* node) noexcept nogil:
    cdef const OpDef* op = node.op
    cdef Writer* body = draft.body
    cdef int index
    if op.flags & OP_UNTYPED or node.callee_count > 0:
        return fail(body.status, TF_UNIMPLEMENTED, "a FunctionDef cannot hold this %s", op.name)
    cdef const char* name = fresh_name(draft, node.name)
    if name == NULL:
        return -1
    label_outputs(draft, node, name)
    cdef size_t start = begin_message(body, FUNCTION_NODE)
    write_text(body, NODE_NAME, name)
    write_text(body, NODE_OP, op.name)
    for index in range(node.input_count):
        write_reference(body, NODE_INPUT, &draft.labels[node.inputs[index]])
    if node.has_effects:  # a chain of control inputs keeps these in order
        if draft.last_effect != NULL:
            write_control_input(body, draft.last_effect)
        draft.last_effect = name
    for index in range(op.attr_count):
        write_attr_entry(body, NODE_ATTR, op.attrs[index].name, &node.attrs[index])
    end_message(body, start)
    draft.is_stateful |= (op.flags & OP_STATEFUL) != 0
    return 0


cdef int write_result(Draft* draft, int index) noexcept nogil:
    cdef int value = draft.graph.outputs.items[index]
    cdef char wanted[32]
    snprintf(wanted, sizeof(wanted), "output_%d", index)
    cdef const char* name = fresh_name(draft, wanted)
    if name == NULL:
        return -1
    write_arg(&draft.signature, SIGNATURE_OUTPUT, name, value_at(draft.graph, value).dtype)
    cdef size_t entry = begin_message(draft.body, FUNCTION_RESULT)
    write_text(draft.body, MAP_KEY, name)
    write_reference(draft.body, MAP_VALUE, &draft.labels[value])
    end_message(draft.body, entry)
    return 0


cdef void write_control_result(Draft* draft, const char* node) noexcept nogil:
    write_text(&draft.signature, SIGNATURE_CONTROL_OUTPUT, node)
    cdef size_t entry = begin_message(draft.body, FUNCTION_CONTROL_RESULT)
    write_text(draft.body, MAP_KEY, node)
    write_text(draft.body, MAP_VALUE, node)
    end_message(draft.body, entry)


cdef int write_parts(Draft* draft) noexcept nogil:
    cdef const Graph* graph = draft.graph
    cdef Writer* signature = &draft.signature
    cdef int index
    for index in range(graph.inputs.count):
        if write_parameter(draft, index) < 0:
            return -1
    for index in range(graph.values.count):
        if value_at(graph, index).constant != NULL and write_constant(draft, index) < 0:
            return -1
    for index in range(graph.nodes.count):
        if write_node(draft, graph.nodes.items[index]) < 0:
            return -1
    write_text(signature, SIGNATURE_NAME, graph.name)
    if draft.is_stateful:
        write_number(signature, SIGNATURE_IS_STATEFUL, True)
    for index in range(graph.outputs.count):
        if write_result(draft, index) < 0:
            return -1
    if draft.last_effect != NULL:
        write_control_result(draft, draft.last_effect)
    write_bytes(draft.body, FUNCTION_SIGNATURE, signature.bytes.data, signature.bytes.size)
    return -1 if signature.failed or draft.body.failed else 0


cdef int write_function(const Graph* graph, Writer* writer) noexcept nogil:
    cdef TF_Status* status = writer.status
    cdef Draft draft
    if not 0 < strlen(graph.name) <= MAX_NAME_BYTES:
        return fail(status, BAD_VALUE, "a name must have 1 to %d bytes", <int>MAX_NAME_BYTES)
    memset(&draft, 0, sizeof(Draft))
    draft.graph = graph
    draft.body = writer
    draft.signature = new_writer(status)
    draft.labels = <Label*>arena_array(&draft.arena, graph.values.count, sizeof(Label), status)
    cdef int outcome = -1 if draft.labels == NULL else write_parts(&draft)
    clear_vector(&draft.signature.bytes)
    clear_names(&draft.names)
    clear_arena(&draft.arena)
    return outcome
