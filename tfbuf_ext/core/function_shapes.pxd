from tfbuf_ext.core.function cimport Function
from tfbuf_ext.core.status cimport TF_Status

cdef extern nogil:
    # Sets `function.parameter_shapes`, once the signature has been read.
    int read_parameter_shapes "tfbuf_read_parameter_shapes"(
        Function* function, TF_Status* status
    ) noexcept
