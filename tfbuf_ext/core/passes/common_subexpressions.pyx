"""Keeping one of each set of nodes that compute the same, and one of each small constant."""

from libc.stdint cimport uint64_t, uintptr_t
from libc.stdlib cimport free
from libc.string cimport memcmp, memset

from tfbuf_ext.core.base.hash_table cimport (
    HashTable, Link, first_in_bucket, insert_link, mix_bytes, mix_word, take_links
)
from tfbuf_ext.core.base.status cimport new_zeroed
from tfbuf_ext.core.graph.graph cimport (
    Node, finish_edits, is_pure, remove_node, replace_value, update_inputs, value_at
)
from tfbuf_ext.core.ops.attr cimport ATTR_TENSOR, AttrValue, pointer_attr, same_attr
from tfbuf_ext.core.ops.attr_hash cimport mix_attr
from tfbuf_ext.core.passes.patterns cimport is_uniform
from tfbuf_ext.core.tensor.handle cimport Handle, same_shape

cdef enum:
    LARGEST_COMPARED = 256  # elements

# The first constant or node of its kind.
cdef struct Original:
    Link link
    int number  # of the value, or the position of the node


cdef AttrValue compared_part(const Handle* constant, Handle* element) noexcept nogil:
    """The tensor as an attr, so that it can be hashed. One element stands for a uniform one."""
    if not is_uniform(constant):
        return pointer_attr(ATTR_TENSOR, constant, 0)
    element[0] = constant[0]
    element.ndim = 0
    element.count = 1
    element.compact = True
    return pointer_attr(ATTR_TENSOR, element, 0)


cdef bint same_constant(const Handle* first, const Handle* second) noexcept nogil:
    cdef Handle elements[2]
    cdef AttrValue one = compared_part(first, &elements[0])
    cdef AttrValue other = compared_part(second, &elements[1])
    return same_shape(first, second) and same_attr(&one, &other)


cdef void merge_constant(Graph* graph, HashTable* table, Original* spare, int value) noexcept nogil:
    cdef const Handle* constant = value_at(graph, value).constant
    cdef Handle element
    if constant == NULL:
        return
    if not (is_uniform(constant) or (constant.compact and constant.count <= LARGEST_COMPARED)):
        return
    cdef AttrValue part = compared_part(constant, &element)
    cdef uint64_t hash = mix_bytes(constant.dtype, constant.shape, 8 * constant.ndim)
    hash = mix_word(mix_attr(hash, &part), 0)
    cdef const Link* link = first_in_bucket(table, hash)
    cdef int original
    while link != NULL:
        original = (<const Original*>link).number
        if link.hash == hash and same_constant(value_at(graph, original).constant, constant):
            replace_value(graph, value, original)
            return
        link = link.next
    spare.number = value
    insert_link(table, &spare.link, hash)


cdef uint64_t hash_node(const Node* node) noexcept nogil:
    cdef uint64_t hash = mix_word(<uintptr_t>node.op, <uintptr_t>node.payload)
    cdef int index
    for index in range(node.op.attr_count):
        hash = mix_attr(hash, &node.attrs[index])
    return mix_word(mix_bytes(hash, node.inputs, node.input_count * sizeof(int)), 0)


cdef bint same_node(const Node* first, const Node* second) noexcept nogil:
    cdef int index
    if first.op != second.op or first.payload != second.payload:
        return False
    if first.input_count != second.input_count or first.output_count != second.output_count:
        return False
    for index in range(first.op.attr_count):
        if not same_attr(&first.attrs[index], &second.attrs[index]):
            return False
    return memcmp(first.inputs, second.inputs, first.input_count * sizeof(int)) == 0


cdef void merge_node(Graph* graph, HashTable* table, Original* spare, int position) noexcept nogil:
    cdef Node* node = graph.nodes.items[position]
    cdef const Node* original
    cdef int index
    update_inputs(graph, node)
    if not is_pure(node):
        return
    cdef uint64_t hash = hash_node(node)
    cdef const Link* link = first_in_bucket(table, hash)
    while link != NULL:
        original = graph.nodes.items[(<const Original*>link).number]
        if link.hash == hash and same_node(original, node):
            for index in range(node.output_count):
                replace_value(graph, node.outputs[index], original.outputs[index])
            remove_node(node)
            return
        link = link.next
    spare.number = position
    insert_link(table, &spare.link, hash)


cdef int merge_duplicates(Graph* graph, TF_Status* status) noexcept nogil:
    cdef int most = max(graph.values.count, graph.nodes.count)
    cdef Original* originals = <Original*>new_zeroed(most * sizeof(Original), status)
    cdef HashTable table
    cdef int index
    if originals == NULL:
        return -1
    memset(&table, 0, sizeof(HashTable))
    for index in range(graph.values.count):
        merge_constant(graph, &table, &originals[index], index)
    take_links(&table)
    for index in range(graph.nodes.count):
        merge_node(graph, &table, &originals[index], index)
    take_links(&table)
    free(originals)
    finish_edits(graph)
    return 0
