"""Turning a FunctionDef into a graph."""

from libc.stdlib cimport free

from tfbuf_ext.core.base.lists cimport IntList, clear_ints, push_int
from tfbuf_ext.core.base.names cimport Names, add_name, clear_names, look_up_name, name_of
from tfbuf_ext.core.base.status cimport BAD_TYPE, BAD_VALUE, fail, new_zeroed
from tfbuf_ext.core.graph.building cimport (
    add_calling_node, add_node, begin_node, infer_node_shapes, prepare_node
)
from tfbuf_ext.core.graph.function_def cimport NodeDef, Reference
from tfbuf_ext.core.graph.graph cimport (
    MAX_VALUES, add_input, new_graph, release_graph, set_outputs, value_at
)
from tfbuf_ext.core.kernels.catalog cimport find_op
from tfbuf_ext.core.kernels.control.graph_ops cimport FIRST_CALLEE, RESULT_DTYPES
from tfbuf_ext.core.ops.attr cimport ATTR_UNSET, AttrValue
from tfbuf_ext.core.ops.call cimport add_node_name_to_error
from tfbuf_ext.core.ops.flags cimport (
    OP_BRANCHES, OP_CALLS, OP_CONSTANT, OP_FROM_USER, OP_FUNCTION, OP_STATEFUL
)
from tfbuf_ext.core.ops.op cimport Call, OpDef, arg_length, find_attr
from tfbuf_ext.core.ops.runner cimport end_call
from tfbuf_ext.core.ops.shape_function cimport PartialShape
from tfbuf_ext.core.tensor.dtype cimport dtype_name

cdef enum:
    MAX_EDGES = 4 * MAX_VALUES  # a reference to a whole list stands for many

# Why a node runs, as bits. With neither, it does not.
cdef enum:
    IS_READ = 1
    IS_REQUIRED = 2  # it is stateful, a control result, or a control input of a node that runs

# On the heap, since there is one for each level of nested calls.
cdef struct Importer:
    const Function* function
    Callees callees
    Graph* graph
    char* reasons  # for each NodeDef
    # An output argument stands for the values from one of these bounds up to the next.
    IntList bounds
    Names outputs  # a NodeDef's number is the scope, and an index of `bounds` is the result
    IntList gathered  # the inputs of the node in hand
    Call call  # of the node in hand
    int edges
    TF_Status* status


cdef const OpDef* op_of(const Importer* importer, const NodeDef* node) noexcept nogil:
    cdef const Function* callee = importer.callees.function_named(importer.callees.owner, node.op)
    return find_op(node.op, importer.status) if callee == NULL else &callee.signature


cdef void mark_sources(char* reasons, const Reference* references, int count) noexcept nogil:
    cdef int index
    for index in range(count):
        if references[index].node >= 0:
            reasons[references[index].node] |= (
                IS_REQUIRED if references[index].is_control else IS_READ
            )


cdef int mark_running_nodes(Importer* importer) noexcept nogil:
    """As in TensorFlow, a node runs only if it is stateful or something that runs needs it."""
    cdef const Function* function = importer.function
    cdef const NodeDef* node
    cdef const OpDef* op
    cdef int place, number
    mark_sources(importer.reasons, function.results, function.signature.output_count)
    for place in range(function.node_count - 1, -1, -1):
        number = function.order[place]
        node = &function.nodes[number]
        op = op_of(importer, node)
        if op == NULL:
            return add_node_name_to_error(importer.status, node.name)
        if node.is_control_result or op.flags & OP_STATEFUL:
            importer.reasons[number] |= IS_REQUIRED
        if importer.reasons[number] != 0:
            mark_sources(importer.reasons, node.inputs, node.input_count)
    return 0


cdef int gather(Importer* importer, const Reference* reference) noexcept nogil:
    cdef int first = reference.index  # the parameters are the first values
    cdef int count = 1
    cdef int found, value
    if reference.is_control:
        return 0
    if reference.node >= 0:
        found = look_up_name(&importer.outputs, reference.output)
        if found >= 0:
            first = importer.bounds.items[found]
            count = importer.bounds.items[found + 1] - first
        if found < 0 or reference.index >= count:
            return fail(importer.status, BAD_VALUE, "there is no output '%.200s'", reference.text)
        if reference.index >= 0:
            first, count = first + reference.index, 1
    importer.edges += count
    if importer.edges > MAX_EDGES:
        return fail(importer.status, BAD_VALUE, "the nodes have over %d inputs", <int>MAX_EDGES)
    for value in range(first, first + count):
        if push_int(&importer.gathered, value, importer.status) < 0:
            return -1
    return 0


cdef int set_attrs(Call* call, const NodeDef* node) noexcept nogil:
    cdef int given, index
    for given in range(node.attr_count):
        index = find_attr(call.op, node.attrs[given].name)
        if index < 0:
            return fail(
                call.status, BAD_VALUE, "%s has no attr '%.200s'", call.op.name,
                node.attrs[given].name
            )
        call.attrs[index] = node.attrs[given].value
        if call.attrs[index].kind == ATTR_UNSET:  # an empty list, which is of every kind
            call.attrs[index].kind = call.op.attrs[index].kind
    return 0


cdef int check_result_dtypes(const Importer* importer, int first) noexcept nogil:
    cdef const AttrValue* dtypes = &importer.call.attrs[<int>RESULT_DTYPES]
    cdef int count = importer.graph.values.count - first
    cdef int index = 0
    while index < min(count, dtypes.count):
        if value_at(importer.graph, first + index).dtype != dtypes.ints[index]:
            break
        index += 1
    if index == count == dtypes.count:
        return first
    return fail(importer.status, BAD_TYPE, "Tout is not what the function gives, from %d on", index)


cdef int add_call(Importer* importer, const char* name, bint has_effects) noexcept nogil:
    """For a function that is named as the op, or in the attrs of a call or a branch."""
    cdef const Call* call = &importer.call
    cdef bint is_direct = call.op.flags & OP_FUNCTION
    cdef int count = 2 if call.op.flags & OP_BRANCHES else 1
    cdef Graph* callees[2]
    cdef const char* callee
    cdef int index
    for index in range(count):
        callee = call.op.name if is_direct else call.attrs[FIRST_CALLEE + index].text
        callees[index] = importer.callees.graph_named(importer.callees.owner, callee, call.status)
        if callees[index] == NULL:
            return -1
    cdef int first = add_calling_node(
        importer.graph, name, callees, count, importer.gathered.items, importer.gathered.count,
        has_effects, call.status
    )
    return first if first < 0 or is_direct else check_result_dtypes(importer, first)


cdef int add_prepared(Importer* importer, const char* name, bint has_effects) noexcept nogil:
    """Returns the first output."""
    cdef Graph* graph = importer.graph
    cdef const OpDef* op = importer.call.op
    if op.flags & (OP_FUNCTION | OP_CALLS | OP_BRANCHES):
        return add_call(importer, name, has_effects)
    if op.output_count == 0 and not op.flags & (OP_STATEFUL | OP_FROM_USER):
        return graph.values.count  # it only joined control inputs, and those have been marked
    cdef int first = add_node(graph, name, &importer.call, importer.gathered.items, has_effects)
    if first < 0 or op.flags & OP_CONSTANT:
        return first
    return -1 if infer_node_shapes(graph, graph.newest, importer.status) < 0 else first


cdef int name_outputs(Importer* importer, int number, int first) noexcept nogil:
    cdef const Call* call = &importer.call
    cdef int index
    for index in range(call.op.output_count):
        if add_name(
            &importer.outputs, name_of(call.op.outputs[index].name, number), importer.bounds.count,
            call.status
        ) < 0 or push_int(&importer.bounds, first, call.status) < 0:
            return -1
        first += arg_length(&call.op.outputs[index], call.attrs)
    return push_int(&importer.bounds, first, call.status)


cdef int import_node(Importer* importer, int number) noexcept nogil:
    cdef const NodeDef* node = &importer.function.nodes[number]
    cdef IntList* inputs = &importer.gathered
    cdef Call* call = &importer.call
    cdef int first = -1
    cdef int index
    inputs.count = 0
    for index in range(node.input_count):
        if gather(importer, &node.inputs[index]) < 0:
            return -1
    cdef const OpDef* op = op_of(importer, node)
    if (
        begin_node(importer.graph, call, op, inputs.items, inputs.count, importer.status) == 0
        and set_attrs(call, node) == 0
        and prepare_node(call) == 0
    ):
        first = add_prepared(importer, node.name, (importer.reasons[number] & IS_REQUIRED) != 0)
    cdef int outcome = -1 if first < 0 else name_outputs(importer, number, first)
    end_call(call)
    return outcome


cdef int import_results(Importer* importer) noexcept nogil:
    cdef const OpDef* signature = &importer.function.signature
    cdef IntList* results = &importer.gathered
    cdef int index, dtype
    results.count = 0
    for index in range(signature.output_count):
        if gather(importer, &importer.function.results[index]) < 0:
            return -1
        dtype = 0
        if results.count == index + 1:
            dtype = value_at(importer.graph, results.items[index]).dtype
        if dtype != signature.outputs[index].dtype:
            return fail(
                importer.status, BAD_TYPE, "the result '%.200s' must be one tensor of %s",
                signature.outputs[index].name, dtype_name(signature.outputs[index].dtype)
            )
    return set_outputs(importer.graph, results.items, results.count, importer.status)


cdef int import_parameters(Importer* importer) noexcept nogil:
    cdef const OpDef* signature = &importer.function.signature
    cdef const AttrValue* shape
    cdef int index
    for index in range(signature.input_count):
        shape = &importer.function.parameter_shapes[index]
        if add_input(
            importer.graph, signature.inputs[index].name, signature.inputs[index].dtype,
            PartialShape(shape.count, shape.ints), importer.status
        ) < 0:
            return -1
    return 0


cdef int fill_graph(Importer* importer) noexcept nogil:
    cdef const Function* function = importer.function
    cdef int place, number
    if mark_running_nodes(importer) < 0 or import_parameters(importer) < 0:
        return -1
    for place in range(function.node_count):
        number = function.order[place]
        if importer.reasons[number] != 0 and import_node(importer, number) < 0:
            return add_node_name_to_error(importer.status, function.nodes[number].name)
    return import_results(importer)


cdef Graph* import_function(
    const Function* function, Callees callees, TF_Status* status
) noexcept nogil:
    cdef Importer* importer = <Importer*>new_zeroed(sizeof(Importer) + function.node_count, status)
    if importer == NULL:
        return NULL
    cdef Graph* graph = new_graph(function.signature.name, status)
    importer.function = function
    importer.callees = callees
    importer.graph = graph
    importer.reasons = <char*>(importer + 1)
    importer.status = status
    if graph != NULL and fill_graph(importer) < 0:
        release_graph(graph)
        graph = NULL
    clear_ints(&importer.bounds)
    clear_ints(&importer.gathered)
    clear_names(&importer.outputs)
    free(importer)
    return graph
