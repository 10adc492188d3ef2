from tfbuf_ext.core.function cimport Function
from tfbuf_ext.core.status cimport TF_Status

cdef extern nogil:
    # Sets `function.order`, or refuses a cycle.
    int order_nodes "tfbuf_order_nodes"(Function* function, TF_Status* status) noexcept
