from tfbuf_ext.core.ops.attr cimport AttrValue
from tfbuf_ext.core.ops.op cimport OpDef

# The value borrows from objects that this appends to `memory`.
cdef AttrValue attr_from_python(const OpDef* op, int index, object value, list memory) except *
cdef object attr_to_python(const AttrValue* value)
