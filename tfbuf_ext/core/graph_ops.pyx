"""The definitions of Const, NoOp, If and PartitionedCall."""

from libc.string cimport strcmp

from tfbuf_ext.core.op cimport find_op
from tfbuf_ext.core.op_spec cimport parse_op
from tfbuf_ext.core.pthread cimport pthread_once, pthread_once_t

cdef OpDef* graph_ops
cdef pthread_once_t graph_ops_once


cdef void define(
    const char* name, const char* inputs, const char* outputs, const char* attrs, GraphOp variant,
    bint is_stateful
) noexcept nogil:
    global graph_ops
    cdef OpDef* op = parse_op(name, inputs, outputs, attrs, NULL)
    if op != NULL:
        op.variant = variant
        op.is_stateful = is_stateful
        op.next_in_order = graph_ops
        graph_ops = op


cdef void define_graph_ops() noexcept nogil:
    cdef const char* branching = (
        "Tout: list(type) >= 0; then_branch: func; else_branch: func; Tcond: type; "
        "Tin: list(type) >= 0; output_shapes: list(shape) = []"
    )
    cdef const char* calling = (
        "Tout: list(type) >= 0; f: func; Tin: list(type) >= 0; config: string = ''; "
        "config_proto: string = ''; executor_type: string = ''"
    )
    define("Const", "", "output: dtype", "value: tensor; dtype: type", GRAPH_CONST, False)
    define("NoOp", "", "", "", GRAPH_NO_OP, False)
    define("If", "cond: Tcond; input: Tin", "output: Tout", branching, GRAPH_IF, True)
    define("StatelessIf", "cond: Tcond; input: Tin", "output: Tout", branching, GRAPH_IF, False)
    define("PartitionedCall", "args: Tin", "output: Tout", calling, GRAPH_CALL, False)
    define("StatefulPartitionedCall", "args: Tin", "output: Tout", calling, GRAPH_CALL, True)


cdef const OpDef* find_node_op(const char* name, TF_Status* status) noexcept nogil:
    pthread_once(&graph_ops_once, define_graph_ops)
    cdef const OpDef* op = graph_ops
    while op != NULL and strcmp(op.name, name) != 0:
        op = op.next_in_order
    return op if op != NULL else find_op(name, status)
