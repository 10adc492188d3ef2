from libc.stdint cimport int64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.graph.graph cimport Graph

cdef enum:
    # A larger result is not kept for the life of the graph, unless it is no larger than an input.
    LARGEST_GROWTH = 1 << 16

cdef extern nogil:
    # Runs, once, the nodes whose inputs are all constants, and those that only measure a shape that
    # is known. What that shows of the other nodes' shapes is kept.
    int fold_constants "tfbuf_fold_constants"(
        Graph* graph, int64_t largest_growth, TF_Status* status
    ) noexcept
