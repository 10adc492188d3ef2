from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.graph.function_def cimport Function

cdef extern nogil:
    # Sets `function.parameter_shapes`, once the signature has been read.
    int read_parameter_shapes "tfbuf_read_parameter_shapes"(
        Function* function, TF_Status* status
    ) noexcept
