from tfbuf_ext.core.graph.graph cimport Graph

cdef extern nogil:
    void simplify "tfbuf_simplify"(Graph* graph) noexcept
