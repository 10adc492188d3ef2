from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.graph.graph cimport Graph

cdef extern nogil:
    # For each value, how often nodes and the graph's outputs read it. For free() to release.
    int* count_uses "tfbuf_count_uses"(const Graph* graph, TF_Status* status) noexcept
    # Drops the nodes that no output depends on, unless they have effects.
    int remove_dead_code "tfbuf_remove_dead_code"(Graph* graph, TF_Status* status) noexcept
    int drop_unused_constants "tfbuf_drop_unused_constants"(
        Graph* graph, TF_Status* status
    ) noexcept
    void drop_constant "tfbuf_drop_constant"(Graph* graph, int value) noexcept
