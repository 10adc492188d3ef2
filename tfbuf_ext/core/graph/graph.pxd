# The one graph. A FunctionDef, the unified C API and Python's tracer all build this, the passes
# edit it, and a plan is made from it.
#
# It is a list of nodes in the order in which they run, over numbered values. A value is an input of
# the graph, a constant, or an output of one node. Adding nodes is in building.pxd.

from libc.stdint cimport int64_t

from tfbuf_ext.core.base.arena cimport Arena
from tfbuf_ext.core.base.builtins cimport atomic_add
from tfbuf_ext.core.base.lists cimport IntList
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.base.vector cimport Vector
from tfbuf_ext.core.ops.attr cimport AttrValue
from tfbuf_ext.core.ops.flags cimport OP_FROM_USER
from tfbuf_ext.core.ops.op cimport OpDef
from tfbuf_ext.core.ops.shape_function cimport PartialShape
from tfbuf_ext.core.tensor.handle cimport Handle

cdef enum:
    MAX_VALUES = 1 << 22
    MAX_NODE_OUTPUTS = 1 << 16

cdef struct Value:
    int dtype
    int replacement  # what its readers are to read: itself, unless replace_value said otherwise
    PartialShape shape  # it holds whenever the value is computed
    Node* maker  # or NULL
    Handle* constant  # owned, or NULL
    const char* name  # of an input

cdef struct Node:
    const char* name  # or NULL, for a fused node, whose errors name a member
    const OpDef* op
    AttrValue* attrs  # owned; all are set, unless the node has callees
    void* payload  # borrowed: what an untyped op has in place of attrs
    int* inputs
    int* outputs
    int input_count
    int output_count
    int number  # how many were added before it
    bint has_effects  # it runs in its turn, even if nothing reads its outputs
    # The data decides its outputs' sizes, yet the graph relies on those that it was traced with. A
    # run that finds others stops, with SIZES_CHANGED.
    bint has_fixed_sizes
    bint is_removed
    # Owned: the graph that it calls, or the two that it chooses between by its first input.
    Graph* callees[2]
    int callee_count
    Node** members  # the nodes that a fused one runs
    int member_count
    Node* older  # every node is in this list, so that a failed edit leaks none

cdef struct ValueList:
    Value* items
    int count
    int capacity

cdef struct NodeList:
    Node** items
    int count
    int capacity

cdef struct Graph:
    int64_t references
    const char* name
    ValueList values
    NodeList nodes
    IntList inputs
    IntList outputs
    int depth  # of the graphs within it
    bint frees_early  # a plan releases each value after its last use, and not at the end
    bint has_fixed_sizes  # some node has, here or in a graph within it
    int added_count  # of nodes
    Node* newest
    Vector stand_ins  # for the inputs of the node in hand
    Arena arena

# Those that make a value return its number. All give -1 or NULL on failure.
cdef extern nogil:
    Graph* new_graph "tfbuf_new_graph"(const char* name, TF_Status* status) noexcept
    void release_graph "tfbuf_release_graph"(Graph* graph) noexcept
    # Its shape is unknown, and it has no maker yet.
    int add_value "tfbuf_add_value"(Graph* graph, int dtype, TF_Status* status) noexcept
    int add_input "tfbuf_add_input"(
        Graph* graph, const char* name, int dtype, PartialShape shape, TF_Status* status
    ) noexcept
    # Retains the tensor, which nothing may write to from now on.
    int add_constant "tfbuf_add_constant"(Graph* graph, Handle* tensor, TF_Status* status) noexcept
    # Copies the dimensions.
    int set_shape "tfbuf_set_shape"(
        Graph* graph, int value, PartialShape shape, TF_Status* status
    ) noexcept
    int check_values "tfbuf_check_values"(
        const Graph* graph, const int* values, int count, TF_Status* status
    ) noexcept
    int set_outputs "tfbuf_set_outputs"(
        Graph* graph, const int* values, int count, TF_Status* status
    ) noexcept
    # A node with room for its attrs, inputs and outputs, which is not yet among graph.nodes.
    # With no name it gets one such as "Exp_7".
    Node* new_node "tfbuf_new_node"(
        Graph* graph, const char* name, const OpDef* op, int input_count, int output_count,
        TF_Status* status
    ) noexcept
    int push_node "tfbuf_push_node"(NodeList* nodes, Node* node, TF_Status* status) noexcept

# Editing. A pass walks the nodes in order, calls update_inputs on each before it looks at it, and
# calls finish_edits at the end.
cdef extern nogil:
    # The value keeps its number, and has no maker any more. Retains the tensor.
    void make_constant "tfbuf_make_constant"(Graph* graph, int value, Handle* tensor) noexcept
    void remove_node "tfbuf_remove_node"(Node* node) noexcept
    void finish_edits "tfbuf_finish_edits"(Graph* graph) noexcept


cdef inline Graph* retain_graph(Graph* graph) noexcept nogil:
    atomic_add(&graph.references, 1)
    return graph


cdef inline Value* value_at(const Graph* graph, int value) noexcept nogil:
    return &graph.values.items[value]


cdef inline Value* input_of(const Graph* graph, const Node* node, int index) noexcept nogil:
    return value_at(graph, node.inputs[index])


cdef inline Value* output_of(const Graph* graph, const Node* node, int index) noexcept nogil:
    return value_at(graph, node.outputs[index])


cdef inline void add_callee(Graph* graph, Node* node, Graph* callee) noexcept nogil:
    node.callees[node.callee_count] = retain_graph(callee)
    node.callee_count += 1
    graph.depth = max(graph.depth, callee.depth + 1)
    graph.has_fixed_sizes |= callee.has_fixed_sizes


cdef inline void fix_sizes(Graph* graph, Node* node) noexcept nogil:
    node.has_fixed_sizes = node.has_effects = graph.has_fixed_sizes = True


cdef inline void replace_value(Graph* graph, int old, int new) noexcept nogil:
    value_at(graph, old).replacement = new


cdef inline void update_inputs(const Graph* graph, Node* node) noexcept nogil:
    cdef int index
    for index in range(node.input_count):
        node.inputs[index] = input_of(graph, node, index).replacement


cdef inline bint is_pure(const Node* node) noexcept nogil:
    """Whether a pass may run it early, or once for two uses."""
    return not (node.has_effects or node.callee_count > 0 or node.op.flags & OP_FROM_USER)
