"""Reading a FunctionDef's signature, nodes and results, and the names that link them."""

from libc.string cimport memchr, strchr

from tfbuf_ext.core.base.arena cimport arena_array, arena_copy
from tfbuf_ext.core.base.names cimport Name, Names, add_name, clear_names, look_up_name, name_of
from tfbuf_ext.core.base.status cimport BAD_VALUE, fail, prefix_failure
from tfbuf_ext.core.base.types cimport TF_UNIMPLEMENTED
from tfbuf_ext.core.graph.function_def cimport (
    ARG_NAME, ARG_NUMBER_ATTR, ARG_TYPE, ARG_TYPE_ATTR, ARG_TYPE_LIST_ATTR, FUNCTION_CONTROL_RESULT,
    FUNCTION_NODE, FUNCTION_RESULT, FUNCTION_SIGNATURE, MAX_NAME_BYTES, NODE_ATTR, NODE_INPUT,
    NODE_NAME, NODE_OP, SIGNATURE_INPUT, SIGNATURE_IS_STATEFUL, SIGNATURE_NAME, SIGNATURE_OUTPUT,
    NodeAttr, NodeDef, Reference
)
from tfbuf_ext.core.graph.function_shapes cimport read_parameter_shapes
from tfbuf_ext.core.ops.attr_proto cimport read_attr_proto
from tfbuf_ext.core.ops.call cimport add_node_name_to_error
from tfbuf_ext.core.ops.flags cimport OP_FUNCTION, OP_STATEFUL
from tfbuf_ext.core.ops.op cimport ArgDef, OpDef
from tfbuf_ext.core.proto.wire cimport MAP_KEY, MAP_VALUE, Cursor, Field, last_field, next_field
from tfbuf_ext.core.tensor.dtype cimport check_dtype

cdef enum Scope:
    PARAMETERS
    RESULTS
    NODES

cdef struct Reader:
    Function* function
    Names names
    TF_Status* status


cdef char* read_name(Reader* reader, Cursor text, const char* what) noexcept nogil:
    if text.failed:
        return NULL
    if not 0 < text.left <= MAX_NAME_BYTES or memchr(text.next, 0, text.left) != NULL:
        fail(
            reader.status, BAD_VALUE, "%s must have 1 to %d bytes, and no NUL", what,
            <int>MAX_NAME_BYTES
        )
        return NULL
    return arena_copy(&reader.function.store.arena, text.next, text.left, reader.status)


cdef char* named_field(Reader* reader, Cursor message, int tag, const char* what) noexcept nogil:
    return read_name(reader, last_field(message, tag, reader.status), what)


cdef void* room_for(Reader* reader, Cursor message, int tag, size_t item_size) noexcept nogil:
    """An array with an item for each occurrence of the field. Later passes cannot fail."""
    cdef size_t count = 0
    cdef Field field
    while next_field(&message, &field, reader.status):
        if field.tag != <unsigned int>tag:
            continue
        if field.content.left == 0:  # refused now, or two bytes would buy a whole item
            fail(reader.status, BAD_VALUE, "an argument, node, input or attr is empty")
            return NULL
        count += 1
    if message.failed:
        return NULL
    return arena_array(&reader.function.store.arena, count, item_size, reader.status)


cdef int declare(Reader* reader, const char* name, Scope scope, int number) noexcept nogil:
    cdef int outcome = add_name(&reader.names, name_of(name, scope), number, reader.status)
    if outcome == 0:
        return fail(reader.status, BAD_VALUE, "the name '%.200s' is used twice", name)
    return outcome


cdef int read_arg(Reader* reader, Cursor message, ArgDef* arg) noexcept nogil:
    cdef Field field
    arg[0] = ArgDef(named_field(reader, message, ARG_NAME, "an argument's name"), 0, -1, -1, -1)
    if arg.name == NULL:
        return -1
    while next_field(&message, &field, reader.status):
        if field.tag == ARG_TYPE:
            arg.dtype = <int>field.number
        elif field.content.left > 0 and (
            field.tag in (ARG_TYPE_ATTR, ARG_NUMBER_ATTR, ARG_TYPE_LIST_ATTR)
        ):
            return fail(
                reader.status, TF_UNIMPLEMENTED,
                "argument '%.200s' depends on an attr, and functions that take attrs are not "
                "supported", arg.name
            )
    return prefix_failure(reader.status, arg.name) if check_dtype(arg.dtype, reader.status) else 0


cdef int read_args(Reader* reader, Cursor message, Scope scope, ArgDef** args) noexcept nogil:
    """Returns their number, or -1."""
    cdef unsigned int tag = SIGNATURE_INPUT if scope == PARAMETERS else SIGNATURE_OUTPUT
    cdef int count = 0
    cdef Field field
    args[0] = <ArgDef*>room_for(reader, message, tag, sizeof(ArgDef))
    if args[0] == NULL:
        return -1
    while next_field(&message, &field, reader.status):
        if field.tag == tag:
            if read_arg(reader, field.content, &args[0][count]) < 0:
                return -1
            if declare(reader, args[0][count].name, scope, count) < 0:
                return -1
            count += 1
    return count


cdef int read_signature(Reader* reader, Cursor message) noexcept nogil:
    cdef OpDef* signature = &reader.function.signature
    cdef Field field
    signature.flags = OP_FUNCTION
    signature.state = reader.function
    if message.failed:
        return -1
    signature.name = named_field(reader, message, SIGNATURE_NAME, "the function's name")
    if signature.name == NULL:
        return -1
    signature.input_count = read_args(reader, message, PARAMETERS, &signature.inputs)
    if signature.input_count < 0:
        return -1
    signature.output_count = read_args(reader, message, RESULTS, &signature.outputs)
    if signature.output_count < 0:
        return -1
    while next_field(&message, &field, reader.status):
        if field.tag == SIGNATURE_IS_STATEFUL:
            signature.flags = OP_FUNCTION | (OP_STATEFUL if field.number != 0 else 0)
    return 0


cdef int read_node_attr(Reader* reader, Cursor entry, NodeDef* node) noexcept nogil:
    cdef NodeAttr* attr = &node.attrs[node.attr_count]
    attr.name = named_field(reader, entry, MAP_KEY, "an attr's name")
    if attr.name == NULL:
        return -1
    if attr.name[0] == c"_":  # a hint for TensorFlow's own optimisers
        return 0
    node.attr_count += 1
    cdef Cursor value = last_field(entry, MAP_VALUE, reader.status)
    if read_attr_proto(value, &attr.value, &reader.function.store, reader.status) < 0:
        return prefix_failure(reader.status, attr.name)
    return 0


cdef int read_node_body(Reader* reader, Cursor message, NodeDef* node) noexcept nogil:
    cdef Field field
    node.op = named_field(reader, message, NODE_OP, "an op's name")
    if node.op == NULL:
        return -1
    node.inputs = <Reference*>room_for(reader, message, NODE_INPUT, sizeof(Reference))
    node.attrs = <NodeAttr*>room_for(reader, message, NODE_ATTR, sizeof(NodeAttr))
    if node.inputs == NULL or node.attrs == NULL:
        return -1
    while next_field(&message, &field, reader.status):
        if field.tag == NODE_INPUT:
            node.inputs[node.input_count].text = read_name(reader, field.content, "an input")
            if node.inputs[node.input_count].text == NULL:
                return -1
            node.input_count += 1
        elif field.tag == NODE_ATTR and read_node_attr(reader, field.content, node) < 0:
            return -1
    return 0


cdef int read_nodes(Reader* reader, Cursor message) noexcept nogil:
    cdef Function* function = reader.function
    cdef Field field
    cdef NodeDef* node
    function.nodes = <NodeDef*>room_for(reader, message, FUNCTION_NODE, sizeof(NodeDef))
    if function.nodes == NULL:
        return -1
    while next_field(&message, &field, reader.status):
        if field.tag != FUNCTION_NODE:
            continue
        node = &function.nodes[function.node_count]
        node.name = named_field(reader, field.content, NODE_NAME, "a node's name")
        if node.name == NULL or declare(reader, node.name, NODES, function.node_count) < 0:
            return -1
        if read_node_body(reader, field.content, node) < 0:
            return add_node_name_to_error(reader.status, node.name)
        function.node_count += 1
    return 0


cdef int parse_index(const char* digits) noexcept nogil:
    """-1 unless it is a number of up to nine digits."""
    cdef int index = 0
    cdef int length = 0
    while c"0" <= digits[length] <= c"9" and length < 9:
        index = 10 * index + digits[length] - c"0"
        length += 1
    return index if length > 0 and digits[length] == 0 else -1


cdef int resolve(Reader* reader, Reference* reference) noexcept nogil:
    cdef const char* text = reference.text
    cdef const char* colon = strchr(text, c":")
    cdef const char* second
    cdef bint is_found
    reference.is_control = text[0] == c"^"
    reference.node = -1
    if reference.is_control:
        reference.node = look_up_name(&reader.names, name_of(text + 1, NODES))
    if reference.is_control or colon == NULL:
        reference.index = look_up_name(
            &reader.names, name_of(text + reference.is_control, PARAMETERS)
        )
        is_found = reference.node >= 0 or reference.index >= 0
    else:
        reference.node = look_up_name(&reader.names, Name(text, colon - text, NODES))
        reference.output = name_of(colon + 1, reference.node)
        second = strchr(colon + 1, c":")
        reference.index = -1 if second == NULL else parse_index(second + 1)
        if second != NULL:
            reference.output.length = second - reference.output.text
        is_found = reference.node >= 0 and (second == NULL or reference.index >= 0)
    if not is_found:
        return fail(
            reader.status, BAD_VALUE, "'%.200s' names no parameter and no node's output", text
        )
    return 0


cdef int resolve_inputs(Reader* reader) noexcept nogil:
    cdef NodeDef* node
    cdef int number, index
    for number in range(reader.function.node_count):
        node = &reader.function.nodes[number]
        for index in range(node.input_count):
            if resolve(reader, &node.inputs[index]) < 0:
                return add_node_name_to_error(reader.status, node.name)
    return 0


cdef int read_result(Reader* reader, const Field* entry) noexcept nogil:
    cdef Function* function = reader.function
    cdef const char* key = named_field(reader, entry.content, MAP_KEY, "a result's name")
    if key == NULL:
        return -1
    cdef const char* text = named_field(reader, entry.content, MAP_VALUE, "a result's value")
    if text == NULL:
        return -1
    cdef int number
    if entry.tag == FUNCTION_CONTROL_RESULT:
        number = look_up_name(&reader.names, name_of(text, NODES))
        if number < 0:
            return fail(reader.status, BAD_VALUE, "the control result '%.200s' names no node", text)
        function.nodes[number].is_control_result = True
        return 0
    number = look_up_name(&reader.names, name_of(key, RESULTS))
    if number >= 0:
        function.results[number].text = text
    return 0


cdef int read_results(Reader* reader, Cursor message) noexcept nogil:
    cdef Function* function = reader.function
    cdef Reference* result
    cdef Field field
    cdef int index
    function.results = <Reference*>arena_array(
        &function.store.arena, function.signature.output_count, sizeof(Reference), reader.status
    )
    if function.results == NULL:
        return -1
    while next_field(&message, &field, reader.status):
        if field.tag in (FUNCTION_RESULT, FUNCTION_CONTROL_RESULT) and read_result(reader, &field):
            return -1
    for index in range(function.signature.output_count):
        result = &function.results[index]
        if result.text == NULL or result.text[0] == c"^":
            return fail(
                reader.status, BAD_VALUE, "the result '%.200s' has no value",
                function.signature.outputs[index].name
            )
        if resolve(reader, result) < 0:
            return -1
    return 0


cdef int parse_function(Function* function, TF_Status* status) noexcept nogil:
    cdef Cursor message = function.serialised
    cdef Reader reader = Reader(function, Names(NULL, 0, 0), status)
    cdef bint failed = (
        read_signature(&reader, last_field(message, FUNCTION_SIGNATURE, status)) < 0
        or read_parameter_shapes(function, status) < 0
        or read_nodes(&reader, message) < 0
        or resolve_inputs(&reader) < 0
        or read_results(&reader, message) < 0
    )
    clear_names(&reader.names)
    return -1 if failed else 0
