"""Running, once, the nodes whose results are the same at every run."""

from libc.stdlib cimport free

from tfbuf_ext.core.base.status cimport clear_status, init_status, move_status, new_zeroed
from tfbuf_ext.core.base.types cimport TF_CANCELLED
from tfbuf_ext.core.graph.building cimport call_of_node, infer_node_shapes
from tfbuf_ext.core.graph.graph cimport (
    Node, finish_edits, input_of, is_pure, make_constant, output_of, remove_node
)
from tfbuf_ext.core.ops.flags cimport OP_MEASURES, OP_SPREADS, OP_VIEW
from tfbuf_ext.core.ops.op cimport Call, OpDef
from tfbuf_ext.core.ops.runner cimport release_outputs, run_kernel
from tfbuf_ext.core.ops.shape_function cimport (
    UNKNOWN, PartialShape, count_of, fits_shape, is_fully_known
)
from tfbuf_ext.core.passes.dead_code cimport count_uses, drop_constant
from tfbuf_ext.core.tensor.handle cimport Handle
from tfbuf_ext.core.tensor.views cimport broadcast_view

cdef enum:
    # A broadcast constant takes no room, but reading it takes time, and its node may never be run.
    WORK_FOR_EACH_ELEMENT_HELD = 256


cdef bint has_known_outputs(const Graph* graph, const Node* node) noexcept nogil:
    cdef int index
    for index in range(node.output_count):
        if not is_fully_known(output_of(graph, node, index).shape):
            return False
    return True


cdef bint is_broadcast(const Handle* tensor) noexcept nogil:
    cdef int axis
    for axis in range(tensor.ndim):
        if tensor.strides[axis] == 0 and tensor.shape[axis] > 1:
            return True
    return False


cdef bint is_small_enough(const Graph* graph, const Node* node, int64_t limit) noexcept nogil:
    cdef const Handle* input
    cdef int64_t count
    cdef int index
    for index in range(node.input_count):
        input = input_of(graph, node, index).constant
        if not is_broadcast(input):
            limit = max(limit, input.count)
    for index in range(node.input_count):
        if input_of(graph, node, index).constant.count // WORK_FOR_EACH_ELEMENT_HELD > limit:
            return False
    for index in range(node.output_count):
        count = count_of(output_of(graph, node, index).shape)
        if count == UNKNOWN or count > limit:
            return False
        limit -= count
    return True


cdef bint can_fold(const Graph* graph, const Node* node, int64_t largest_growth) noexcept nogil:
    cdef int index
    if not is_pure(node) or node.output_count == 0 or not has_known_outputs(graph, node):
        return False
    if node.op.flags & OP_MEASURES:
        return count_of(input_of(graph, node, 0).shape) != UNKNOWN
    for index in range(node.input_count):
        if input_of(graph, node, index).constant == NULL:
            return False
    return node.op.flags & OP_SPREADS or is_small_enough(graph, node, largest_growth)


cdef int spread_as_view(Call* call, PartialShape shape) noexcept nogil:
    """For an op that would fill new memory with one input."""
    cdef const OpDef* op = call.op
    cdef int spread = 0
    while op.inputs[spread].type_attr != op.outputs[0].type_attr:
        spread += 1
    if call.inputs[spread].ndim != 0:
        return -1  # only the kernel knows whether that is allowed
    call.outputs[0] = broadcast_view(call.inputs[spread], shape.dims, shape.rank, call.status)
    return -1 if call.outputs[0] == NULL else 0


cdef bint compute(const Graph* graph, const Node* node, Call* call) noexcept nogil:
    cdef int outcome, index
    if node.op.flags & OP_SPREADS and not node.op.flags & OP_VIEW:
        outcome = spread_as_view(call, output_of(graph, node, 0).shape)
    else:
        outcome = run_kernel(call)
    if outcome < 0:
        return False
    for index in range(node.output_count):
        if call.outputs[index].dtype != output_of(graph, node, index).dtype:
            return False
        if not fits_shape(call.outputs[index], output_of(graph, node, index).shape):
            return False
    return True


cdef int fold(Graph* graph, Node* node, TF_Status* status) noexcept nogil:
    """A node that fails is left in the graph, to fail if and when it is reached."""
    cdef TF_Status verdict
    cdef Call call
    cdef int index
    if call_of_node(graph, node, &call, status) < 0:
        return -1
    call.outputs = <Handle**>new_zeroed(node.output_count * sizeof(Handle*), status)
    if call.outputs == NULL:
        return -1
    init_status(&verdict)
    call.status = &verdict
    if compute(graph, node, &call):
        for index in range(node.output_count):
            make_constant(graph, node.outputs[index], call.outputs[index])
        remove_node(node)
    release_outputs(&call)
    free(call.outputs)
    if verdict.code == TF_CANCELLED:
        move_status(status, &verdict)
        return -1
    clear_status(&verdict)
    return 0


cdef int fold_each(Graph* graph, int64_t growth, int* uses, TF_Status* status) noexcept nogil:
    cdef Node* node
    cdef int position, index
    for position in range(graph.nodes.count):
        node = graph.nodes.items[position]
        # Even if its results' shapes are known, since it may refuse what folding has found.
        if infer_node_shapes(graph, node, status) < 0:
            return -1
        if can_fold(graph, node, growth) and fold(graph, node, status) < 0:
            return -1
        if not node.is_removed:
            continue
        # At once, so that a long chain holds one link at a time.
        for index in range(node.input_count):
            uses[node.inputs[index]] -= 1
            if uses[node.inputs[index]] == 0:
                drop_constant(graph, node.inputs[index])
    return 0


cdef int fold_constants(Graph* graph, int64_t largest_growth, TF_Status* status) noexcept nogil:
    cdef int* uses = count_uses(graph, status)
    cdef int outcome = -1 if uses == NULL else fold_each(graph, largest_growth, uses, status)
    free(uses)
    finish_edits(graph)
    return outcome
