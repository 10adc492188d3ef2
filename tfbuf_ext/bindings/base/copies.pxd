from tfbuf_ext.core.base.counters cimport CopyReason
from tfbuf_ext.core.tensor.handle cimport Handle

cdef enum:
    # Below this many elements, work is over before handing the GIL on would pay.
    RELEASE_GIL_ELEMENTS = 16384

cpdef object copy_flag(object copy)
cdef int allow_copy(str why, object copy) except -1
cdef Handle* plain_clone(Handle* source) except NULL
cdef Handle* exchange_clone(Handle* source, CopyReason reason, str why, object copy) except NULL
