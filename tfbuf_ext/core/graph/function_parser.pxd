from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.graph.function_def cimport Function

cdef extern nogil:
    # Fills in all but `order` from `function.serialised`.
    int parse_function "tfbuf_parse_function"(Function* function, TF_Status* status) noexcept
