from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.attr cimport AttrValue
from tfbuf_ext.core.ops.op cimport Call

cdef extern nogil:
    # The call's attr of this name, or NULL if there is none or it is of another kind.
    const AttrValue* typed_attr "tfbuf_typed_attr"(
        const Call* call, const char* name, int kind, bint is_list, TF_Status* status
    ) noexcept
