from tfbuf_ext.core.function cimport Function
from tfbuf_ext.core.status cimport TF_Status

cdef extern nogil:
    # Fills in all but `order` from `function.serialised`.
    int parse_function "tfbuf_parse_function"(Function* function, TF_Status* status) noexcept
