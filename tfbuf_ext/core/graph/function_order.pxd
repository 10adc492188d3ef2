from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.graph.function_def cimport Function

cdef extern nogil:
    # Sets `function.order`, or refuses a cycle.
    int order_nodes "tfbuf_order_nodes"(Function* function, TF_Status* status) noexcept
