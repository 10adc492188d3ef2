# Adding nodes to the end of a graph. For an op with specs:
#
#     if begin_node(graph, &call, op, inputs, count, status) == 0:
#         call.attrs[index] = value    # any that are neither inferred nor left at their defaults
#         first = add_node(graph, name, &call, inputs, has_effects)
#     end_call(&call)
#
# The outputs of a new node are consecutive values, whose shapes are unknown until set_shape or
# infer_node_shapes. Each `add_` function returns the first of them, or -1. `name` may be NULL.

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.graph.graph cimport Graph, Node
from tfbuf_ext.core.ops.op cimport Call, OpDef
from tfbuf_ext.core.tensor.handle cimport Handle

cdef extern nogil:
    int begin_node "tfbuf_begin_node"(
        Graph* graph, Call* call, const OpDef* op, const int* inputs, int count, TF_Status* status
    ) noexcept
    # prepare_call, with a bound on the outputs that a few bytes of attrs can ask for.
    int prepare_node "tfbuf_prepare_node"(Call* call) noexcept
    # The node of a stateful op has effects in any case. A Const adds a constant, and no node.
    int add_node "tfbuf_add_node"(
        Graph* graph, const char* name, Call* call, const int* inputs, bint has_effects
    ) noexcept
    int add_untyped_node "tfbuf_add_untyped_node"(
        Graph* graph, const OpDef* op, void* payload, const int* inputs, int input_count,
        const int* dtypes, int output_count, TF_Status* status
    ) noexcept
    # Calls one graph, or chooses between two by the first input. It retains them, and they must
    # not change from now on. The outputs have the shapes that the callees agree on.
    int add_calling_node "tfbuf_add_calling_node"(
        Graph* graph, const char* name, Graph** callees, int callee_count, const int* inputs,
        int count, bint has_effects, TF_Status* status
    ) noexcept

cdef extern nogil:
    # A prepared call of a node, on its constants and on stand-ins for its other inputs. It has no
    # room for outputs, needs no end_call, and lasts until the next call for this graph.
    int call_of_node "tfbuf_call_of_node"(
        Graph* graph, const Node* node, Call* call, TF_Status* status
    ) noexcept
    # Adds what the op's shape function can tell. If that finds the inputs invalid, the results'
    # shapes become unknown, and the kernel says what is wrong if the node is ever reached.
    int infer_node_shapes "tfbuf_infer_node_shapes"(
        Graph* graph, const Node* node, TF_Status* status
    ) noexcept
    # Whether a graph can be called with so many arguments, and with this as one of them.
    int check_argument_count "tfbuf_check_argument_count"(
        const Graph* graph, int count, TF_Status* status
    ) noexcept
    int check_argument "tfbuf_check_argument"(
        const Graph* graph, int index, int dtype, TF_Status* status
    ) noexcept
    int check_argument_shape "tfbuf_check_argument_shape"(
        const Graph* graph, int index, const Handle* argument, TF_Status* status
    ) noexcept
    int fail_too_deep "tfbuf_fail_too_deep"(TF_Status* status) noexcept
