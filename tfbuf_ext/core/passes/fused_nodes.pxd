from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.graph.graph cimport Graph, Node
from tfbuf_ext.core.kernels.loops.element_loops cimport ElementLoop

# A node that may become a member of a fused one.
cdef struct Candidate:
    Node* node
    ElementLoop loop
    Candidate* next  # in its group

cdef extern nogil:
    # One node for the list of candidates from `first` on. Its outputs are the results that still
    # have `uses`. `scratch` has a zero for each value of the graph, and is left so.
    Node* new_fused_node "tfbuf_new_fused_node"(
        Graph* graph, const Candidate* first, bint has_known_shapes, const int* uses, int* scratch,
        TF_Status* status
    ) noexcept
