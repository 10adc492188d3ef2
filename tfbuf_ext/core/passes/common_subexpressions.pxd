from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.graph.graph cimport Graph

cdef extern nogil:
    int merge_duplicates "tfbuf_merge_duplicates"(Graph* graph, TF_Status* status) noexcept
