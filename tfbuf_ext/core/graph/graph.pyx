"""A graph's values and nodes: making, editing and freeing them."""

from libc.stdio cimport snprintf
from libc.stdlib cimport free
from libc.string cimport strlen

from tfbuf_ext.core.base.arena cimport arena_array, arena_copy, clear_arena
from tfbuf_ext.core.base.builtins cimport drop_reference
from tfbuf_ext.core.base.lists cimport clear_ints, grow_list, push_int
from tfbuf_ext.core.base.status cimport BAD_VALUE, fail, new_zeroed
from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.base.vector cimport clear_vector
from tfbuf_ext.core.ops.attr cimport clear_attr
from tfbuf_ext.core.ops.shape_function cimport UNKNOWN, shape_of
from tfbuf_ext.core.tensor.dtype cimport check_dtype
from tfbuf_ext.core.tensor.handle cimport check_on_host, release, retain


cdef inline const char* keep_text(Graph* graph, const char* text, TF_Status* status) noexcept nogil:
    return arena_copy(&graph.arena, text, strlen(text), status)


cdef Graph* new_graph(const char* name, TF_Status* status) noexcept nogil:
    cdef Graph* graph = <Graph*>new_zeroed(sizeof(Graph), status)
    if graph == NULL:
        return NULL
    graph.references = 1
    graph.name = keep_text(graph, name, status)
    if graph.name == NULL:
        release_graph(graph)
        return NULL
    return graph


cdef void remove_node(Node* node) noexcept nogil:
    cdef int index
    for index in range(node.op.attr_count):
        clear_attr(&node.attrs[index])
    for index in range(node.callee_count):
        release_graph(node.callees[index])
    node.callee_count = 0
    node.is_removed = True


cdef void release_graph(Graph* graph) noexcept nogil:
    cdef int value
    if graph == NULL or not drop_reference(&graph.references):
        return
    while graph.newest != NULL:
        remove_node(graph.newest)
        graph.newest = graph.newest.older
    for value in range(graph.values.count):
        release(value_at(graph, value).constant)
    free(graph.values.items)
    free(graph.nodes.items)
    clear_ints(&graph.inputs)
    clear_ints(&graph.outputs)
    clear_vector(&graph.stand_ins)
    clear_arena(&graph.arena)
    free(graph)


cdef int add_value(Graph* graph, int dtype, TF_Status* status) noexcept nogil:
    cdef ValueList* values = &graph.values
    cdef int number = values.count
    if check_dtype(dtype, status) < 0:
        return -1
    if number == MAX_VALUES:
        return fail(status, BAD_VALUE, "a graph can have at most %d tensors", <int>MAX_VALUES)
    if grow_list(&values.items, &values.capacity, number + 1, sizeof(Value), status) < 0:
        return -1
    values.items[number] = Value(dtype, number, PartialShape(UNKNOWN, NULL), NULL, NULL, NULL)
    values.count += 1
    return number


cdef int set_shape(Graph* graph, int value, PartialShape shape, TF_Status* status) noexcept nogil:
    cdef const void* dims = arena_copy(
        &graph.arena, shape.dims, max(shape.rank, 0) * sizeof(int64_t), status
    )
    if dims == NULL:
        return -1
    value_at(graph, value).shape = PartialShape(shape.rank, <const int64_t*>dims)
    return 0


cdef int check_partial_shape(PartialShape shape, TF_Status* status) noexcept nogil:
    cdef int axis
    if not UNKNOWN <= shape.rank <= MAX_RANK or (shape.rank > 0 and shape.dims == NULL):
        return fail(status, BAD_VALUE, "no shape of rank %d was given, or can be", shape.rank)
    for axis in range(shape.rank):
        if shape.dims[axis] < UNKNOWN:
            return fail(
                status, BAD_VALUE, "dimension %d is %lld", axis, <long long>shape.dims[axis]
            )
    return 0


cdef int add_input(
    Graph* graph, const char* name, int dtype, PartialShape shape, TF_Status* status
) noexcept nogil:
    if check_partial_shape(shape, status) < 0:
        return -1
    name = keep_text(graph, name, status)
    cdef int value = -1 if name == NULL else add_value(graph, dtype, status)
    if value < 0 or set_shape(graph, value, shape, status) < 0:
        return -1
    value_at(graph, value).name = name
    return -1 if push_int(&graph.inputs, value, status) < 0 else value


cdef void make_constant(Graph* graph, int value, Handle* tensor) noexcept nogil:
    value_at(graph, value).constant = retain(tensor)
    value_at(graph, value).maker = NULL


cdef int add_constant(Graph* graph, Handle* tensor, TF_Status* status) noexcept nogil:
    if check_on_host(tensor, status) < 0:
        return -1
    cdef int value = add_value(graph, tensor.dtype, status)
    if value < 0 or set_shape(graph, value, shape_of(tensor), status) < 0:
        return -1
    make_constant(graph, value, tensor)
    return value


cdef int check_values(
    const Graph* graph, const int* values, int count, TF_Status* status
) noexcept nogil:
    cdef int index
    for index in range(count):
        if not 0 <= values[index] < graph.values.count:
            return fail(status, BAD_VALUE, "the graph has no value %d", values[index])
    return 0


cdef int set_outputs(Graph* graph, const int* values, int count, TF_Status* status) noexcept nogil:
    cdef int index
    if check_values(graph, values, count, status) < 0:
        return -1
    graph.outputs.count = 0
    for index in range(count):
        if push_int(&graph.outputs, values[index], status) < 0:
            return -1
    return 0


cdef Node* new_node(
    Graph* graph, const char* name, const OpDef* op, int input_count, int output_count,
    TF_Status* status
) noexcept nogil:
    cdef char numbered[160]
    cdef size_t size = sizeof(Node) + op.attr_count * sizeof(AttrValue)
    size += (<size_t>input_count + output_count) * sizeof(int)
    if name == NULL:
        snprintf(numbered, sizeof(numbered), "%.128s_%d", op.name, graph.added_count)
        name = numbered
    name = keep_text(graph, name, status)
    cdef Node* node = NULL if name == NULL else <Node*>arena_array(&graph.arena, 1, size, status)
    if node == NULL:
        return NULL
    node.name = name
    node.op = op
    node.attrs = <AttrValue*>(node + 1)
    node.inputs = <int*>(node.attrs + op.attr_count)
    node.outputs = node.inputs + input_count
    node.input_count = input_count
    node.output_count = output_count
    node.number = graph.added_count
    node.older = graph.newest
    graph.newest = node
    graph.added_count += 1
    return node


cdef int push_node(NodeList* nodes, Node* node, TF_Status* status) noexcept nogil:
    if grow_list(&nodes.items, &nodes.capacity, nodes.count + 1, sizeof(Node*), status) < 0:
        return -1
    nodes.items[nodes.count] = node
    nodes.count += 1
    return 0


cdef void finish_edits(Graph* graph) noexcept nogil:
    cdef int kept = 0
    cdef int index
    for index in range(graph.nodes.count):
        if not graph.nodes.items[index].is_removed:
            graph.nodes.items[kept] = graph.nodes.items[index]
            kept += 1
    graph.nodes.count = kept
    for index in range(graph.outputs.count):
        graph.outputs.items[index] = value_at(graph, graph.outputs.items[index]).replacement
