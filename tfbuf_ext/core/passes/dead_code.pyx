"""Dropping what nothing reads."""

from libc.stdlib cimport free

from tfbuf_ext.core.base.status cimport new_zeroed
from tfbuf_ext.core.graph.graph cimport Node, finish_edits, remove_node, value_at
from tfbuf_ext.core.tensor.handle cimport release


cdef int* count_uses(const Graph* graph, TF_Status* status) noexcept nogil:
    cdef int* uses = <int*>new_zeroed(graph.values.count * sizeof(int), status)
    cdef const Node* node
    cdef int position, index
    if uses == NULL:
        return NULL
    for index in range(graph.outputs.count):
        uses[graph.outputs.items[index]] += 1
    for position in range(graph.nodes.count):
        node = graph.nodes.items[position]
        for index in range(node.input_count):
            uses[node.inputs[index]] += 1
    return uses


cdef bint is_dead(const Node* node, const int* uses) noexcept nogil:
    cdef int index
    for index in range(node.output_count):
        if uses[node.outputs[index]] > 0:
            return False
    return not node.has_effects


cdef int remove_dead_code(Graph* graph, TF_Status* status) noexcept nogil:
    cdef int* uses = count_uses(graph, status)
    cdef Node* node
    cdef int position, index
    if uses == NULL:
        return -1
    for position in range(graph.nodes.count - 1, -1, -1):
        node = graph.nodes.items[position]
        if is_dead(node, uses):
            for index in range(node.input_count):
                uses[node.inputs[index]] -= 1
            remove_node(node)
    finish_edits(graph)
    free(uses)
    return 0


cdef void drop_constant(Graph* graph, int value) noexcept nogil:
    release(value_at(graph, value).constant)
    value_at(graph, value).constant = NULL


cdef int drop_unused_constants(Graph* graph, TF_Status* status) noexcept nogil:
    cdef int* uses = count_uses(graph, status)
    cdef int value
    if uses == NULL:
        return -1
    for value in range(graph.values.count):
        if uses[value] == 0:
            drop_constant(graph, value)
    free(uses)
    return 0
