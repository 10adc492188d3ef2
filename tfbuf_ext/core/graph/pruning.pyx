"""Copying a part of a graph, in time that grows with the part and not with the whole."""

from libc.stdlib cimport free, qsort

from tfbuf_ext.core.base.lists cimport push_int
from tfbuf_ext.core.base.names cimport Name, Names, add_name, clear_names, look_up_name
from tfbuf_ext.core.base.status cimport BAD_VALUE, fail
from tfbuf_ext.core.graph.graph cimport (
    Node, NodeList, Value, add_callee, add_constant, add_input, add_value, check_values, fix_sizes,
    new_graph, new_node, push_node, release_graph, set_shape, value_at
)
from tfbuf_ext.core.ops.attr cimport copy_attr

cdef struct Copier:
    const Graph* source
    Graph* copy
    int first_node
    Names values  # from the source's numbers to the copy's
    Names taken  # the numbers of the earlier nodes that are in `nodes`
    NodeList nodes
    TF_Status* status


cdef inline Name key_for(int number) noexcept nogil:
    return Name("k", 1, number)


cdef int take_maker(Copier* copier, int value) noexcept nogil:
    """Adds the earlier node that the value needs, if there is one."""
    cdef Node* maker = value_at(copier.source, value).maker
    if maker == NULL or maker.number >= copier.first_node:
        return 0
    if look_up_name(&copier.values, key_for(value)) >= 0:  # it is fed
        return 0
    cdef int is_new = add_name(&copier.taken, key_for(maker.number), 0, copier.status)
    return push_node(&copier.nodes, maker, copier.status) if is_new == 1 else is_new


cdef int compare_numbers(const void* first, const void* second) noexcept nogil:
    return (<const Node**>first)[0].number - (<const Node**>second)[0].number


cdef int choose_nodes(Copier* copier, const IntList* fetches) noexcept nogil:
    cdef const NodeList* all_nodes = &copier.source.nodes
    cdef const Node* node
    cdef int index, position
    for position in range(copier.first_node, all_nodes.count):
        if push_node(&copier.nodes, all_nodes.items[position], copier.status) < 0:
            return -1
    if copier.first_node == 0:
        return 0
    for index in range(fetches.count):
        if take_maker(copier, fetches.items[index]) < 0:
            return -1
    position = 0
    while position < copier.nodes.count:  # which grows meanwhile
        node = copier.nodes.items[position]
        for index in range(node.input_count):
            if take_maker(copier, node.inputs[index]) < 0:
                return -1
        position += 1
    if copier.nodes.count > 0:
        qsort(copier.nodes.items, copier.nodes.count, sizeof(Node*), compare_numbers)
    return 0


cdef int note_copy(Copier* copier, int value, int copy) noexcept nogil:
    """A value that is fed keeps its first copy, though its maker runs for another output."""
    if copy < 0 or add_name(&copier.values, key_for(value), copy, copier.status) < 0:
        return -1
    return copy


cdef int copy_of(Copier* copier, int value) noexcept nogil:
    cdef int copy = look_up_name(&copier.values, key_for(value))
    if copy >= 0:
        return copy
    cdef const Value* original = value_at(copier.source, value)
    if original.constant == NULL:
        return fail(copier.status, BAD_VALUE, "value %d is needed, but is not fed", value)
    return note_copy(copier, value, add_constant(copier.copy, original.constant, copier.status))


cdef int copy_output(Copier* copier, int value, Node* maker) noexcept nogil:
    cdef const Value* original = value_at(copier.source, value)
    cdef int copy = add_value(copier.copy, original.dtype, copier.status)
    if copy < 0 or set_shape(copier.copy, copy, original.shape, copier.status) < 0:
        return -1
    value_at(copier.copy, copy).maker = maker
    return note_copy(copier, value, copy)


cdef int copy_node(Copier* copier, const Node* node) noexcept nogil:
    cdef Graph* graph = copier.copy
    cdef int index
    cdef Node* copy = new_node(
        graph, node.name, node.op, node.input_count, node.output_count, copier.status
    )
    if copy == NULL:
        return -1
    copy.payload = node.payload
    copy.has_effects = node.has_effects
    for index in range(node.callee_count):
        add_callee(graph, copy, node.callees[index])
    if node.has_fixed_sizes:
        fix_sizes(graph, copy)
    for index in range(node.op.attr_count):
        if copy_attr(&copy.attrs[index], &node.attrs[index], copier.status) < 0:
            return -1
    for index in range(node.input_count):
        copy.inputs[index] = copy_of(copier, node.inputs[index])
        if copy.inputs[index] < 0:
            return -1
    for index in range(node.output_count):
        copy.outputs[index] = copy_output(copier, node.outputs[index], copy)
        if copy.outputs[index] < 0:
            return -1
    return push_node(&graph.nodes, copy, copier.status)


cdef int copy_feed(Copier* copier, int value) noexcept nogil:
    cdef const Value* fed = value_at(copier.source, value)
    cdef const char* name = fed.name
    if name == NULL:
        name = "feed"
    cdef int copy = add_input(copier.copy, name, fed.dtype, fed.shape, copier.status)
    return note_copy(copier, value, copy)


cdef int copy_part(Copier* copier, const Subgraph* part) noexcept nogil:
    cdef const Node* node
    cdef int index, member, output
    for index in range(part.feeds.count):
        if copy_feed(copier, part.feeds.items[index]) < 0:
            return -1
    if choose_nodes(copier, &part.fetches) < 0:
        return -1
    for index in range(copier.nodes.count):
        node = copier.nodes.items[index]
        if node.member_count == 0 and copy_node(copier, node) < 0:
            return -1
        for member in range(node.member_count):
            if copy_node(copier, node.members[member]) < 0:
                return -1
    for index in range(part.fetches.count):
        output = copy_of(copier, part.fetches.items[index])
        if output < 0 or push_int(&copier.copy.outputs, output, copier.status) < 0:
            return -1
    return 0


cdef Graph* pruned_copy(
    const Graph* source, const Subgraph* part, TF_Status* status
) noexcept nogil:
    if check_values(source, part.feeds.items, part.feeds.count, status) < 0:
        return NULL
    if check_values(source, part.fetches.items, part.fetches.count, status) < 0:
        return NULL
    cdef Copier copier = Copier(
        source, new_graph(source.name, status), max(part.first_node, 0), Names(NULL, 0, 0),
        Names(NULL, 0, 0), NodeList(NULL, 0, 0), status
    )
    if copier.copy != NULL and copy_part(&copier, part) < 0:
        release_graph(copier.copy)
        copier.copy = NULL
    clear_names(&copier.values)
    clear_names(&copier.taken)
    free(copier.nodes.items)
    return copier.copy
