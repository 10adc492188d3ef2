"""Adding nodes to a graph, and finding the shapes of their outputs."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from tfbuf_ext.core.base.status cimport (
    BAD_TYPE, BAD_VALUE, clear_status, fail, init_status, move_status, prefix_failure, shape_text
)
from tfbuf_ext.core.base.types cimport MAX_RANK, TF_RESOURCE_EXHAUSTED
from tfbuf_ext.core.base.vector cimport extend
from tfbuf_ext.core.graph.graph cimport (
    MAX_NODE_OUTPUTS, Value, add_callee, add_constant, add_value, check_values, new_node, output_of,
    push_node, set_shape, value_at
)
from tfbuf_ext.core.kernels.catalog cimport find_op
from tfbuf_ext.core.kernels.control.graph_ops cimport CONST_VALUE, check_constant
from tfbuf_ext.core.ops.attr cimport ATTR_INT, AttrValue, copy_attr
from tfbuf_ext.core.ops.flags cimport OP_CONSTANT, OP_FROM_USER, OP_STATEFUL
from tfbuf_ext.core.ops.op cimport MAX_CALL_DEPTH, Inference, arg_dtype, arg_length
from tfbuf_ext.core.ops.runner cimport begin_call, init_call, prepare_call
from tfbuf_ext.core.ops.shape_function cimport (
    UNKNOWN, PartialShape, clear_inference, fits_shape, infer_shapes, inferred_shape, make_stand_in,
    merge_dims, same_knowledge
)
from tfbuf_ext.core.tensor.dtype cimport dtype_name


cdef Handle** handles_for(
    Graph* graph, const int* values, int count, TF_Status* status
) noexcept nogil:
    """Each value's constant, or else a stand-in."""
    cdef const Value* value
    cdef int index
    graph.stand_ins.size = 0
    cdef size_t size = count * (sizeof(Handle*) + sizeof(Handle))
    cdef Handle** handles = <Handle**>extend(&graph.stand_ins, size, status)
    if handles == NULL or check_values(graph, values, count, status) < 0:
        return NULL
    for index in range(count):
        value = value_at(graph, values[index])
        handles[index] = value.constant
        if value.constant == NULL:
            handles[index] = <Handle*>(handles + count) + index
            make_stand_in(handles[index], value.dtype, value.shape)
    return handles


cdef int begin_node(
    Graph* graph, Call* call, const OpDef* op, const int* inputs, int count, TF_Status* status
) noexcept nogil:
    if begin_call(call, op, NULL, count, status) < 0:
        return -1
    call.inputs = handles_for(graph, inputs, count, status)
    return -1 if call.inputs == NULL else 0


cdef int prepare_node(Call* call) noexcept nogil:
    cdef const AttrValue* length
    cdef int index
    for index in range(call.op.output_count):
        if call.op.outputs[index].number_attr < 0:
            continue
        length = &call.attrs[call.op.outputs[index].number_attr]
        if length.kind == ATTR_INT and not length.is_list and length.integer > MAX_NODE_OUTPUTS:
            return fail(
                call.status, BAD_VALUE, "%s: a node can have at most %d outputs", call.op.name,
                <int>MAX_NODE_OUTPUTS
            )
    return 0 if call.is_prepared else prepare_call(call)


cdef int add_output(
    Graph* graph, Node* node, int index, int dtype, TF_Status* status
) noexcept nogil:
    node.outputs[index] = add_value(graph, dtype, status)
    return node.outputs[index]


cdef int append_node(Graph* graph, Node* node, const int* inputs, TF_Status* status) noexcept nogil:
    """Makes a node that has all its outputs a part of the graph."""
    cdef int index
    if push_node(&graph.nodes, node, status) < 0:
        return -1
    for index in range(node.input_count):
        node.inputs[index] = inputs[index]
    for index in range(node.output_count):
        output_of(graph, node, index).maker = node
    node.has_effects |= (node.op.flags & OP_STATEFUL) != 0
    return graph.values.count - node.output_count


cdef int add_node(
    Graph* graph, const char* name, Call* call, const int* inputs, bint has_effects
) noexcept nogil:
    cdef const OpDef* op = call.op
    cdef int made = 0
    cdef int index, item, dtype
    if prepare_node(call) < 0:
        return -1
    if op.flags & OP_CONSTANT:
        if check_constant(call) < 0:
            return prefix_failure(call.status, op.name)
        return add_constant(graph, call.attrs[<int>CONST_VALUE].tensor, call.status)
    cdef Node* node = new_node(graph, name, op, call.input_count, call.output_count, call.status)
    if node == NULL:
        return -1
    for index in range(op.attr_count):
        if copy_attr(&node.attrs[index], &call.attrs[index], call.status) < 0:
            return -1
    for index in range(op.output_count):
        for item in range(arg_length(&op.outputs[index], call.attrs)):
            dtype = arg_dtype(&op.outputs[index], call.attrs, item)
            if add_output(graph, node, made, dtype, call.status) < 0:
                return -1
            made += 1
    node.has_effects = has_effects
    return append_node(graph, node, inputs, call.status)


cdef int add_untyped_node(
    Graph* graph, const OpDef* op, void* payload, const int* inputs, int input_count,
    const int* dtypes, int output_count, TF_Status* status
) noexcept nogil:
    cdef int index
    if check_values(graph, inputs, input_count, status) < 0:
        return -1
    cdef Node* node = new_node(graph, NULL, op, input_count, output_count, status)
    if node == NULL:
        return -1
    node.payload = payload
    for index in range(output_count):
        if add_output(graph, node, index, dtypes[index], status) < 0:
            return -1
    return append_node(graph, node, inputs, status)


cdef int fail_too_deep(TF_Status* status) noexcept nogil:
    return fail(
        status, BAD_VALUE, "calls and branches nest past the limit of %d", <int>MAX_CALL_DEPTH
    )


cdef int check_argument_count(const Graph* graph, int count, TF_Status* status) noexcept nogil:
    if count == graph.inputs.count:
        return 0
    return fail(status, BAD_VALUE, "expected %d inputs, but got %d", graph.inputs.count, count)


cdef int check_argument(const Graph* graph, int index, int dtype, TF_Status* status) noexcept nogil:
    cdef int expected = value_at(graph, graph.inputs.items[index]).dtype
    if dtype == expected:
        return 0
    return fail(
        status, BAD_TYPE, "input %d must be %s, but is %s", index, dtype_name(expected),
        dtype_name(dtype)
    )


cdef int check_argument_shape(
    const Graph* graph, int index, const Handle* argument, TF_Status* status
) noexcept nogil:
    cdef const Value* parameter = value_at(graph, graph.inputs.items[index])
    if fits_shape(argument, parameter.shape):
        return 0
    return fail(
        status, BAD_VALUE,
        "parameter '%.200s' must have shape %s, but got %s: a function is only right for the "
        "shapes that it was traced with, so trace it again for this one", parameter.name,
        shape_text(parameter.shape.dims, parameter.shape.rank).text,
        shape_text(argument.shape, argument.ndim).text
    )


cdef int check_callee(
    const Graph* graph, const Graph* callee, const int* arguments, int count, TF_Status* status
) noexcept nogil:
    cdef int index
    if callee.depth >= MAX_CALL_DEPTH:
        return fail_too_deep(status)
    if check_argument_count(callee, count, status) < 0:
        return -1
    for index in range(count):
        if check_argument(callee, index, value_at(graph, arguments[index]).dtype, status) < 0:
            return -1
    return 0


cdef inline const Value* result_of(const Graph* graph, int index) noexcept nogil:
    return value_at(graph, graph.outputs.items[index])


cdef int check_branches(const Graph* first, const Graph* second, TF_Status* status) noexcept nogil:
    cdef int index
    if first.outputs.count != second.outputs.count:
        return fail(
            status, BAD_VALUE, "one branch has %d results and the other %d", first.outputs.count,
            second.outputs.count
        )
    for index in range(first.outputs.count):
        if result_of(first, index).dtype != result_of(second, index).dtype:
            return fail(
                status, BAD_TYPE, "result %d is %s in one branch and %s in the other", index,
                dtype_name(result_of(first, index).dtype),
                dtype_name(result_of(second, index).dtype)
            )
    return 0


cdef int set_common_shape(
    Graph* graph, int value, PartialShape first, PartialShape second, TF_Status* status
) noexcept nogil:
    cdef int64_t dims[MAX_RANK]
    cdef int axis
    if first.rank != second.rank:
        return 0
    for axis in range(first.rank):
        dims[axis] = first.dims[axis] if first.dims[axis] == second.dims[axis] else UNKNOWN
    return set_shape(graph, value, PartialShape(first.rank, &dims[0]), status)


cdef int add_calling_node(
    Graph* graph, const char* name, Graph** callees, int callee_count, const int* inputs, int count,
    bint has_effects, TF_Status* status
) noexcept nogil:
    cdef int predicates = callee_count - 1
    cdef const Graph* first = callees[0]
    cdef const Graph* last = callees[callee_count - 1]
    cdef int index, value
    if count < predicates:
        return fail(status, BAD_VALUE, "there is no predicate")
    if check_values(graph, inputs, count, status) < 0 or check_branches(first, last, status) < 0:
        return -1
    for index in range(callee_count):
        if check_callee(graph, callees[index], inputs + predicates, count - predicates, status) < 0:
            return -1
    cdef const char* op_name = "PartitionedCall"
    if predicates > 0:
        op_name = "StatelessIf"
    cdef const OpDef* op = find_op(op_name, status)
    if op == NULL:
        return -1
    cdef Node* node = new_node(graph, name, op, count, first.outputs.count, status)
    if node == NULL:
        return -1
    for index in range(callee_count):
        add_callee(graph, node, callees[index])
    node.has_effects = has_effects
    for index in range(node.output_count):
        value = add_output(graph, node, index, result_of(first, index).dtype, status)
        if value < 0 or set_common_shape(
            graph, value, result_of(first, index).shape, result_of(last, index).shape, status
        ) < 0:
            return -1
    return append_node(graph, node, inputs, status)


cdef int call_of_node(Graph* graph, const Node* node, Call* call, TF_Status* status) noexcept nogil:
    cdef Handle** inputs = handles_for(graph, node.inputs, node.input_count, status)
    init_call(call, node.op, inputs, node.input_count, status)
    call.attrs = node.attrs
    call.state = node.payload
    call.outputs = NULL
    call.output_count = node.output_count
    call.is_prepared = True
    return -1 if inputs == NULL else 0


cdef int refine_shape(Graph* graph, int value, PartialShape told, TF_Status* status) noexcept nogil:
    cdef PartialShape known = value_at(graph, value).shape
    cdef int64_t dims[MAX_RANK]
    if told.rank == UNKNOWN or same_knowledge(known, told):
        return 0
    memcpy(dims, told.dims, told.rank * sizeof(int64_t))
    if known.rank != UNKNOWN:
        if known.rank != told.rank or not merge_dims(dims, known.dims, told.rank):
            return 0  # the node cannot succeed
    return set_shape(graph, value, PartialShape(told.rank, &dims[0]), status)


cdef int infer_node_shapes(Graph* graph, const Node* node, TF_Status* status) noexcept nogil:
    cdef Call call
    cdef Inference inference
    cdef TF_Status verdict
    cdef int outcome = 0
    cdef int index
    # A graph may be built under a lock, where a user's code must not run.
    if node.op.infer_shapes == NULL or node.op.flags & OP_FROM_USER:
        return 0
    if call_of_node(graph, node, &call, status) < 0:
        return -1
    init_status(&verdict)
    call.status = &verdict
    if infer_shapes(&inference, &call) == 0:
        for index in range(node.output_count):
            outcome |= refine_shape(
                graph, node.outputs[index], inferred_shape(&inference, index), status
            )
    elif verdict.code == TF_RESOURCE_EXHAUSTED:
        move_status(status, &verdict)
        outcome = -1
    else:
        # A pass takes known shapes as proof that the node accepts its inputs.
        for index in range(node.output_count):
            output_of(graph, node, index).shape = PartialShape(UNKNOWN, NULL)
    clear_inference(&inference)
    clear_status(&verdict)
    return outcome
