from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.tensor.handle cimport Handle


cdef int raise_status(TF_Status* status) except -1


cdef inline Handle* checked(Handle* handle, TF_Status* status) except NULL:
    if handle == NULL:
        raise_status(status)
    return handle
