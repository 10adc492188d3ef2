from tfbuf_ext.core.base.lists cimport IntList
from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.graph.graph cimport Graph

# The part of a graph that computes some values from others. It borrows its lists.
cdef struct Subgraph:
    IntList feeds  # any values
    IntList fetches
    # The nodes from this position on all belong to it. Earlier ones do if they are needed.
    int first_node

cdef extern nogil:
    # A new graph whose inputs are the feeds, and whose outputs are the fetches. Its values are
    # numbered afresh, and fused nodes become their members again. The source does not change.
    Graph* pruned_copy "tfbuf_pruned_copy"(
        const Graph* source, const Subgraph* part, TF_Status* status
    ) noexcept


cdef inline Subgraph whole_of(const Graph* graph) noexcept nogil:
    return Subgraph(graph.inputs, graph.outputs, 0)
