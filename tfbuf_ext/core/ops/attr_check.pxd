from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.ops.attr cimport AttrValue
from tfbuf_ext.core.ops.op cimport AttrDef

cdef extern nogil:
    # Whether a value that is set is of the definition's kind, and within its limits.
    int check_attr "tfbuf_check_attr"(
        const AttrDef* attr, const AttrValue* value, TF_Status* status
    ) noexcept
