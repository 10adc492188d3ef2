"""Remembering which ops a context's functions have run."""

from libc.string cimport strlen

from tfbuf_ext.core.base.names cimport add_name, clear_names, look_up_name, name_of
from tfbuf_ext.core.base.vector cimport append, clear_vector, reserve
from tfbuf_ext.core.graph.graph cimport Node
from tfbuf_ext.core.proto.wire cimport write_raw

cdef struct ListedOp:
    const char* name  # the registry's, which never dies
    bint has_run


cdef inline int listed_count(const ExecutedOps* executed) noexcept nogil:
    return executed.ops.size // sizeof(ListedOp)


cdef int list_ops(ExecutedOps* executed, const Graph* graph, TF_Status* status) noexcept nogil:
    cdef ListedOp op
    cdef int position, is_new
    for position in range(graph.nodes.count):
        if graph.nodes.items[position].callee_count > 0:
            continue
        op = ListedOp(graph.nodes.items[position].op.name, False)
        # Room first, or a name could be left with no place.
        if reserve(&executed.ops, sizeof(ListedOp), status) < 0:
            return -1
        is_new = add_name(&executed.places, name_of(op.name, 0), listed_count(executed), status)
        if is_new < 0:
            return -1
        if is_new:
            append(&executed.ops, &op, sizeof(ListedOp), status)
    return 0


cdef void mark_executed_ops(ExecutedOps* executed, const Graph* graph) noexcept nogil:
    cdef ListedOp* ops = <ListedOp*>executed.ops.data
    cdef const Node* node
    cdef int position
    for position in range(graph.nodes.count):
        node = graph.nodes.items[position]
        if node.callee_count == 0:
            ops[look_up_name(&executed.places, name_of(node.op.name, 0))].has_run = True


cdef void write_marked_ops(const ExecutedOps* executed, Writer* writer) noexcept nogil:
    cdef const ListedOp* ops = <ListedOp*>executed.ops.data
    cdef size_t comma_bytes = 0
    cdef int index
    for index in range(listed_count(executed)):
        if ops[index].has_run:
            write_raw(writer, b",", comma_bytes)
            write_raw(writer, ops[index].name, strlen(ops[index].name))
            comma_bytes = 1


cdef void clear_executed_ops(ExecutedOps* executed) noexcept nogil:
    clear_names(&executed.places)
    clear_vector(&executed.ops)
