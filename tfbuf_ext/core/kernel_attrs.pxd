from tfbuf_ext.core.attr cimport AttrValue
from tfbuf_ext.core.op cimport Call
from tfbuf_ext.core.status cimport TF_Status

cdef extern nogil:
    # The call's attr of this name, or NULL if there is none or it is of another kind.
    const AttrValue* typed_attr "tfbuf_typed_attr"(
        const Call* call, const char* name, int kind, bint is_list, TF_Status* status
    ) noexcept
