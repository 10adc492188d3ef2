from tfbuf_ext.core.attr cimport AttrValue
from tfbuf_ext.core.op cimport AttrDef
from tfbuf_ext.core.status cimport TF_Status

cdef extern nogil:
    # Whether a value that is set is of the definition's kind, and within its limits.
    int check_attr "tfbuf_check_attr"(
        const AttrDef* attr, const AttrValue* value, TF_Status* status
    ) noexcept
