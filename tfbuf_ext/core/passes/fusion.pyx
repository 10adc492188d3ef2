"""Gathering elementwise nodes of one shape into a node that runs them block by block.

A group stays open, and takes in later nodes, until something outside it reads one of its results.
Nodes whose shapes are known join the open group of their shape. Where sizes are unknown, a node
joins only a group that it reads from, and only if its other inputs cannot widen the result.
"""

from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memset

from tfbuf_ext.core.base.arena cimport Arena, arena_array, clear_arena
from tfbuf_ext.core.base.names cimport Name, Names, add_name, clear_names, look_up_name
from tfbuf_ext.core.graph.building cimport call_of_node
from tfbuf_ext.core.graph.graph cimport Node, NodeList, input_of, is_pure, output_of, push_node
from tfbuf_ext.core.kernels.loops.element_loops cimport MAX_LOOP_INPUTS, ElementLoop
from tfbuf_ext.core.kernels.math.elementwise cimport loop_of_call
from tfbuf_ext.core.ops.flags cimport OP_ELEMENTWISE, OP_UNTYPED
from tfbuf_ext.core.ops.op cimport Call
from tfbuf_ext.core.ops.shape_function cimport (
    UNKNOWN, PartialShape, count_of, is_fully_known, surely_broadcasts_to
)
from tfbuf_ext.core.passes.dead_code cimport count_uses
from tfbuf_ext.core.passes.fused_nodes cimport Candidate, new_fused_node

cdef enum:
    # All the inputs of a group are alive at once, so a group takes only a few large ones.
    LARGE = 1 << 14
    MOST_LARGE_INPUTS = 8

cdef struct Group:
    PartialShape shape
    Candidate* first
    Candidate* last
    int large_inputs
    bint is_open
    bint has_known_shapes

cdef struct Grouping:
    Graph* graph
    NodeList nodes  # the new order
    # For each value:
    int* uses  # less the reads within its own group, as those are found
    int* scratch  # for new_fused_node
    Group** makers  # the open group that makes it, or NULL
    Group** readers  # the last group that took it as an input, or NULL
    # For each node, in the order in which they are needed:
    Candidate* candidates
    Group* groups
    int group_count
    int closed_count  # all the groups before this one are closed
    Names shapes  # from a known shape to an index of `latest`
    Group** latest  # the last group that was opened for each of those shapes
    Arena arena
    TF_Status* status


cdef bint has_known_shapes(const Graph* graph, const Node* node) noexcept nogil:
    cdef int index
    for index in range(node.input_count):
        if not is_fully_known(input_of(graph, node, index).shape):
            return False
    return is_fully_known(output_of(graph, node, 0).shape)


cdef int find_loop(Grouping* grouping, const Node* node, ElementLoop* loop) noexcept nogil:
    """Gives NULL for a node that cannot be fused."""
    cdef Call call
    loop[0] = NULL
    if not is_pure(node) or node.op.flags & OP_UNTYPED:
        return 0
    if node.output_count != 1 or not 0 < node.input_count <= MAX_LOOP_INPUTS:
        return 0
    # Some ops have a loop, but stricter rules on shapes, which only known shapes have passed.
    if not (node.op.flags & OP_ELEMENTWISE or has_known_shapes(grouping.graph, node)):
        return 0
    if call_of_node(grouping.graph, node, &call, grouping.status) < 0:
        return -1
    loop[0] = loop_of_call(&call)
    return 0


cdef int close_group(Grouping* grouping, Group* group) noexcept nogil:
    cdef Candidate* member = group.first
    cdef Node* node = member.node
    if not group.is_open:
        return 0
    group.is_open = False
    while member != NULL:
        grouping.makers[member.node.outputs[0]] = NULL
        member = member.next
    if group.first != group.last:
        node = new_fused_node(
            grouping.graph, group.first, group.has_known_shapes, grouping.uses, grouping.scratch,
            grouping.status
        )
    return -1 if node == NULL else push_node(&grouping.nodes, node, grouping.status)


cdef int close_all(Grouping* grouping) noexcept nogil:
    while grouping.closed_count < grouping.group_count:
        if close_group(grouping, &grouping.groups[grouping.closed_count]) < 0:
            return -1
        grouping.closed_count += 1
    return 0


cdef Group* open_group(Grouping* grouping, const Node* node, bint is_known) noexcept nogil:
    cdef Group* group = &grouping.groups[grouping.group_count]
    grouping.group_count += 1
    group[0] = Group(output_of(grouping.graph, node, 0).shape, NULL, NULL, 0, True, is_known)
    return group


cdef Group* group_of_shape(Grouping* grouping, const Node* node) noexcept nogil:
    cdef PartialShape shape = output_of(grouping.graph, node, 0).shape
    cdef Name key = Name(<const char*>shape.dims, shape.rank * sizeof(int64_t), 0)
    if add_name(&grouping.shapes, key, grouping.shapes.count, grouping.status) < 0:
        return NULL
    cdef Group** latest = &grouping.latest[look_up_name(&grouping.shapes, key)]
    if latest[0] == NULL or not latest[0].is_open:
        latest[0] = open_group(grouping, node, True)
    return latest[0]


cdef bint keeps_shape(
    const Grouping* grouping, const Node* node, const Group* group
) noexcept nogil:
    cdef int index, value
    for index in range(node.input_count):
        value = node.inputs[index]
        if grouping.makers[value] == group or grouping.readers[value] == group:
            continue
        if not surely_broadcasts_to(input_of(grouping.graph, node, index).shape, group.shape):
            return False
    return True


cdef Group* group_for(Grouping* grouping, const Node* node) noexcept nogil:
    cdef Group* group
    cdef int index
    if has_known_shapes(grouping.graph, node):
        return group_of_shape(grouping, node)
    for index in range(node.input_count):
        group = grouping.makers[node.inputs[index]]
        if group != NULL and keeps_shape(grouping, node, group):
            return group
    return open_group(grouping, node, False)


cdef int join(Grouping* grouping, Group* group, Candidate* member) noexcept nogil:
    cdef const Node* node = member.node
    cdef int64_t count
    cdef int index, value
    for index in range(node.input_count):
        value = node.inputs[index]
        if grouping.makers[value] == group:
            grouping.uses[value] -= 1
        elif grouping.readers[value] != group:
            grouping.readers[value] = group
            count = count_of(input_of(grouping.graph, node, index).shape)
            group.large_inputs += count == UNKNOWN or count >= LARGE
    if group.first == NULL:
        group.first = member
    else:
        group.last.next = member
    group.last = member
    grouping.makers[node.outputs[0]] = group
    return close_group(grouping, group) if group.large_inputs >= MOST_LARGE_INPUTS else 0


cdef int place(Grouping* grouping, Candidate* candidate) noexcept nogil:
    cdef Node* node = candidate.node
    cdef Group* group = NULL
    cdef Group* source
    cdef int index
    if find_loop(grouping, node, &candidate.loop) < 0:
        return -1
    if candidate.loop != NULL:
        group = group_for(grouping, node)
        if group == NULL:
            return -1
    for index in range(node.input_count):
        source = grouping.makers[node.inputs[index]]
        if source != NULL and source != group and close_group(grouping, source) < 0:
            return -1
    if group != NULL:
        return join(grouping, group, candidate)
    # What could fail before an effect must still do so.
    if node.has_effects and close_all(grouping) < 0:
        return -1
    return push_node(&grouping.nodes, node, grouping.status)


cdef int make_room(Grouping* grouping) noexcept nogil:
    cdef Arena* arena = &grouping.arena
    cdef TF_Status* status = grouping.status
    cdef size_t values = grouping.graph.values.count
    cdef size_t nodes = grouping.graph.nodes.count
    grouping.uses = count_uses(grouping.graph, status)
    grouping.scratch = <int*>arena_array(arena, values, sizeof(int), status)
    grouping.makers = <Group**>arena_array(arena, 2 * values + nodes, sizeof(Group*), status)
    grouping.candidates = <Candidate*>arena_array(arena, nodes, sizeof(Candidate), status)
    grouping.groups = <Group*>arena_array(arena, nodes, sizeof(Group), status)
    if grouping.uses == NULL or grouping.scratch == NULL or grouping.makers == NULL:
        return -1
    grouping.readers = grouping.makers + values
    grouping.latest = grouping.readers + values
    return -1 if grouping.candidates == NULL or grouping.groups == NULL else 0


cdef int group_nodes(Grouping* grouping) noexcept nogil:
    cdef int position
    if make_room(grouping) < 0:
        return -1
    for position in range(grouping.graph.nodes.count):
        grouping.candidates[position].node = grouping.graph.nodes.items[position]
        if place(grouping, &grouping.candidates[position]) < 0:
            return -1
    return close_all(grouping)


cdef int fuse(Graph* graph, TF_Status* status) noexcept nogil:
    cdef Grouping grouping
    memset(&grouping, 0, sizeof(Grouping))
    grouping.graph = graph
    grouping.status = status
    cdef int outcome = group_nodes(&grouping)
    free(graph.nodes.items)
    graph.nodes = grouping.nodes
    free(grouping.uses)
    clear_names(&grouping.shapes)
    clear_arena(&grouping.arena)
    return outcome
