"""Reading the shapes of a FunctionDef's parameters.

TensorFlow writes them twice: as `_output_shapes` among the attrs of each argument, and as one list,
`_input_shapes`, among the attrs of the function. Either may be missing.
"""

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp, strlen

from tfbuf_ext.core.base.arena cimport arena_array
from tfbuf_ext.core.base.status cimport prefix_failure
from tfbuf_ext.core.graph.function_def cimport (
    ARG_ATTR, FUNCTION_ARG_ATTRS, FUNCTION_ATTR, NUMBERED_KEY
)
from tfbuf_ext.core.ops.attr cimport ATTR_SHAPE, AttrValue, pointer_attr
from tfbuf_ext.core.ops.attr_proto cimport read_attr_proto
from tfbuf_ext.core.proto.wire cimport MAP_KEY, MAP_VALUE, Cursor, Field, last_field, next_field


cdef int read_shapes(
    Function* function, Cursor attrs, unsigned int tag, const char* name, AttrValue* shapes,
    TF_Status* status
) noexcept nogil:
    """Finds the list `name` in a map of attrs. If there is none, `shapes` has no items."""
    cdef Cursor key, value
    cdef Field entry
    shapes.count = 0
    while next_field(&attrs, &entry, status):
        if entry.tag != tag:
            continue
        key = last_field(entry.content, MAP_KEY, status)
        if key.failed:
            return -1
        if key.left != strlen(name) or memcmp(key.next, name, key.left) != 0:
            continue
        value = last_field(entry.content, MAP_VALUE, status)
        if read_attr_proto(value, shapes, &function.store, status) < 0:
            return prefix_failure(status, name)
        if shapes.kind != ATTR_SHAPE or not shapes.is_list:
            shapes.count = 0
    return -1 if attrs.failed else 0


cdef int read_arg_attrs(Function* function, Cursor entry, TF_Status* status) noexcept nogil:
    cdef Cursor attrs = last_field(entry, MAP_VALUE, status)
    cdef uint64_t parameter = 0
    cdef AttrValue shapes
    cdef Field field
    if attrs.failed or read_shapes(function, attrs, ARG_ATTR, "_output_shapes", &shapes, status):
        return -1
    while next_field(&entry, &field, status):
        if field.tag == NUMBERED_KEY:
            parameter = field.number
    if shapes.count == 1 and parameter < <uint64_t>function.signature.input_count:
        function.parameter_shapes[parameter] = shapes.items[0]
    return 0


cdef void refine(AttrValue* shape, const AttrValue* listed) noexcept nogil:
    """Adds what `_input_shapes` knows. Where the two disagree it wins, as in TensorFlow."""
    cdef int64_t axis
    if listed.count >= 0 and listed.count != shape.count:
        shape[0] = listed[0]
    for axis in range(listed.count):
        if listed.ints[axis] >= 0:
            (<int64_t*>shape.ints)[axis] = listed.ints[axis]


cdef int read_parameter_shapes(Function* function, TF_Status* status) noexcept nogil:
    cdef Cursor message = function.serialised
    cdef int count = function.signature.input_count
    cdef AttrValue listed
    cdef Field field
    cdef int index
    function.parameter_shapes = <AttrValue*>arena_array(
        &function.store.arena, count, sizeof(AttrValue), status
    )
    if function.parameter_shapes == NULL:
        return -1
    for index in range(count):
        function.parameter_shapes[index] = pointer_attr(ATTR_SHAPE, NULL, -1)
    if read_shapes(function, message, FUNCTION_ATTR, "_input_shapes", &listed, status) < 0:
        return -1
    while next_field(&message, &field, status):
        if field.tag == FUNCTION_ARG_ATTRS and read_arg_attrs(function, field.content, status) < 0:
            return -1
    if listed.count == count:
        for index in range(count):
            refine(&function.parameter_shapes[index], &listed.items[index])
    return 0
