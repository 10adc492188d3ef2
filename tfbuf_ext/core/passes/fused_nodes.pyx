"""Making the node, and its recipe, that runs a group of elementwise nodes."""

from tfbuf_ext.core.base.arena cimport arena_array
from tfbuf_ext.core.graph.graph cimport Value, new_node, output_of
from tfbuf_ext.core.kernels.math.fused cimport Member, Recipe
from tfbuf_ext.core.kernels.math.fused_op cimport fused_op
from tfbuf_ext.core.ops.shape_function cimport UNKNOWN, PartialShape, make_stand_in

# `places` has, for each value of the group, its place among the inputs counted from 1, or its place
# among the members counted down from -1.

cdef struct Counts:
    int inputs
    int members
    int outputs


cdef inline bint is_output(const Candidate* member, const int* uses) noexcept nogil:
    """The last always is, so that a group has an output even if dead code is kept."""
    return uses[member.node.outputs[0]] > 0 or member.next == NULL


cdef Counts find_places(const Candidate* member, const int* uses, int* places) noexcept nogil:
    cdef Counts counts = Counts(0, 0, 0)
    cdef int index
    while member != NULL:
        for index in range(member.node.input_count):
            if places[member.node.inputs[index]] == 0:
                counts.inputs += 1
                places[member.node.inputs[index]] = counts.inputs
        counts.members += 1
        places[member.node.outputs[0]] = -counts.members
        counts.outputs += is_output(member, uses)
        member = member.next
    return counts


cdef void forget_places(const Candidate* member, int* places) noexcept nogil:
    cdef int index
    while member != NULL:
        for index in range(member.node.input_count):
            places[member.node.inputs[index]] = 0
        places[member.node.outputs[0]] = 0
        member = member.next


cdef void add_member(
    const Graph* graph, Node* fused, const Candidate* candidate, const int* places
) noexcept nogil:
    cdef Node* node = candidate.node
    cdef Member* member = &(<Recipe*>fused.payload).members[fused.member_count]
    cdef int index, place
    member.node_name = node.name
    member.op = node.op
    member.loop = candidate.loop
    member.dtype = output_of(graph, node, 0).dtype
    member.operand_count = node.input_count
    for index in range(node.input_count):
        place = places[node.inputs[index]]
        if place > 0:
            fused.inputs[place - 1] = node.inputs[index]
            member.operands[index] = place - 1
        else:
            member.operands[index] = fused.input_count - place - 1
    fused.members[fused.member_count] = node
    fused.member_count += 1


cdef Node* new_empty_node(Graph* graph, Counts counts, TF_Status* status) noexcept nogil:
    cdef Node* fused = new_node(graph, "", fused_op(), counts.inputs, counts.outputs, status)
    cdef Recipe* recipe = <Recipe*>arena_array(&graph.arena, 1, sizeof(Recipe), status)
    if fused == NULL or recipe == NULL:
        return NULL
    fused.name = NULL
    fused.payload = recipe
    fused.members = <Node**>arena_array(&graph.arena, counts.members, sizeof(Node*), status)
    recipe.members = <Member*>arena_array(&graph.arena, counts.members, sizeof(Member), status)
    recipe.member_count = counts.members
    recipe.writers = <int*>arena_array(&graph.arena, counts.outputs, sizeof(int), status)
    if fused.members == NULL or recipe.members == NULL or recipe.writers == NULL:
        return NULL
    return fused


cdef void fill_node(
    const Graph* graph, Node* fused, const Candidate* member, const int* uses, const int* places
) noexcept nogil:
    cdef Recipe* recipe = <Recipe*>fused.payload
    cdef int output = 0
    while member != NULL:
        if is_output(member, uses):
            fused.outputs[output] = member.node.outputs[0]
            recipe.writers[output] = fused.member_count
            output += 1
        add_member(graph, fused, member, places)
        member = member.next


cdef Node* new_fused_node(
    Graph* graph, const Candidate* first, bint has_known_shapes, const int* uses, int* scratch,
    TF_Status* status
) noexcept nogil:
    cdef const Value* result = output_of(graph, first.node, 0)
    cdef PartialShape shape = result.shape if has_known_shapes else PartialShape(UNKNOWN, NULL)
    cdef Node* fused = new_empty_node(graph, find_places(first, uses, scratch), status)
    if fused != NULL:
        fill_node(graph, fused, first, uses, scratch)
        make_stand_in(&(<Recipe*>fused.payload).space, result.dtype, shape)
    forget_places(first, scratch)
    return fused
