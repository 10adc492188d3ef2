from tfbuf_ext.core.handle cimport Handle
from tfbuf_ext.core.status cimport TF_Status


cdef int raise_status(TF_Status* status) except -1


cdef inline Handle* checked(Handle* handle, TF_Status* status) except NULL:
    if handle == NULL:
        raise_status(status)
    return handle
