from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.graph.graph cimport Graph

cdef extern nogil:
    int fuse "tfbuf_fuse"(Graph* graph, TF_Status* status) noexcept
