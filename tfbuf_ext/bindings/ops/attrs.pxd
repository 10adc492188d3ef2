from tfbuf_ext.core.ops.attr cimport AttrValue
from tfbuf_ext.core.ops.op cimport Call
from tfbuf_ext.core.ops.shape_function cimport PartialShape

# The values borrow from objects that these append to `memory`.
cdef int set_attrs(Call* call, dict attrs, list memory) except -1
cdef AttrValue shape_value(object value, list memory) except *

cdef object attr_to_python(const AttrValue* value)
# With None for what is unknown.
cdef object partial_shape_to_python(PartialShape shape)
cdef bytes c_name(str name)
