"""The AttrValue message."""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from tfbuf_ext.core.base.arena cimport arena_array, arena_copy, clear_arena
from tfbuf_ext.core.base.float_mode cimport double_to_float, float_to_double
from tfbuf_ext.core.base.status cimport BAD_VALUE, fail
from tfbuf_ext.core.base.types cimport TF_STRING, TF_UNIMPLEMENTED, TF_TString
from tfbuf_ext.core.base.vector cimport append, clear_vector
from tfbuf_ext.core.ops.attr cimport (
    ATTR_BOOL, ATTR_FLOAT, ATTR_FUNC, ATTR_SHAPE, ATTR_STRING, ATTR_TENSOR, ATTR_UNSET, float_attr,
    integer_attr, is_integer_kind, is_number_kind, list_attr, list_item, pointer_attr
)
from tfbuf_ext.core.proto.shape_proto cimport PartialShape, read_shape_proto, write_shape_proto
from tfbuf_ext.core.proto.tensor_proto_reader cimport MAX_PROTO_TENSOR_BYTES, read_tensor_proto
from tfbuf_ext.core.proto.tensor_proto_writer cimport write_tensor_proto
from tfbuf_ext.core.proto.wire cimport (
    DELIMITED, FIXED32, MAP_KEY, MAP_VALUE, VARINT, Field, begin_message, end_message,
    fail_malformed, holds_items, last_field, next_field, read_fixed, read_varint, write_bytes,
    write_number, write_text
)
from tfbuf_ext.core.tensor.handle cimport Handle, release
from tfbuf_ext.core.tensor.tstring cimport TF_StringGetSize

cdef enum:
    LIST = DELIMITED + 8 * 1
    PLACEHOLDER = DELIMITED + 8 * 9
    LISTED_FUNC = DELIMITED + 8 * 9
    FUNC_NAME = DELIMITED + 8 * 1


cdef uint32_t tag_of(int kind, bint in_list) noexcept nogil:
    """The kinds are in the order of their fields."""
    if kind == ATTR_FUNC and in_list:
        return LISTED_FUNC
    cdef int wire_type = VARINT if is_integer_kind(kind) else DELIMITED
    return (FIXED32 if kind == ATTR_FLOAT else wire_type) + 8 * (kind + 1)


cdef int kind_of(const Field* field, bint in_list) noexcept nogil:
    cdef int kind
    for kind in range(ATTR_STRING, <int>ATTR_FUNC + 1):
        if ATTR_TENSOR < kind < ATTR_FUNC:
            continue
        if field.tag == tag_of(kind, in_list):
            return kind
        if in_list and holds_items(field, tag_of(kind, in_list)):
            return kind
    return ATTR_UNSET


cdef int64_t memory_of(const Handle* tensor) noexcept nogil:
    cdef int64_t total = tensor.length
    cdef int64_t index
    if tensor.dtype == TF_STRING:
        for index in range(tensor.count):
            total += TF_StringGetSize(<TF_TString*>tensor.data + index)
    return total


cdef int read_tensor(
    Cursor message, AttrValue* value, AttrStore* store, TF_Status* status
) noexcept nogil:
    cdef int64_t room = MAX_PROTO_TENSOR_BYTES - store.tensor_bytes
    cdef Handle* tensor = read_tensor_proto(message, room, status)
    if tensor == NULL or append(&store.tensors, &tensor, sizeof(Handle*), status) < 0:
        release(tensor)
        return -1
    store.tensor_bytes += memory_of(tensor)
    value[0] = pointer_attr(ATTR_TENSOR, tensor, 0)
    return 0


cdef int read_shape(
    Cursor message, AttrValue* value, Arena* arena, TF_Status* status
) noexcept nogil:
    cdef PartialShape shape
    cdef int axis
    shape.ndim = 0
    if read_shape_proto(message, &shape, status) < 0:
        return -1
    for axis in range(shape.ndim):
        if shape.dims[axis] < -1:
            return fail(status, BAD_VALUE, "a shape has the size %lld", <long long>shape.dims[axis])
    cdef size_t nbytes = max(shape.ndim, 0) * sizeof(int64_t)
    value[0] = pointer_attr(ATTR_SHAPE, arena_copy(arena, shape.dims, nbytes, status), shape.ndim)
    return -1 if value.ints == NULL else 0


cdef AttrValue read_number(Cursor* content, int kind) noexcept nogil:
    cdef uint32_t bits
    cdef float real
    if kind == ATTR_FLOAT:
        bits = read_fixed(content, 4)
        memcpy(&real, &bits, 4)
        return float_attr(float_to_double(real))
    cdef uint64_t number = read_varint(content)
    return integer_attr(kind, number != 0 if kind == ATTR_BOOL else <int64_t>number)


cdef int read_item(
    Cursor content, int kind, AttrValue* value, AttrStore* store, TF_Status* status
) noexcept nogil:
    if is_number_kind(kind):
        value[0] = read_number(&content, kind)
        return 0
    if kind == ATTR_TENSOR:
        return read_tensor(content, value, store, status)
    if kind == ATTR_SHAPE:
        return read_shape(content, value, &store.arena, status)
    if kind == ATTR_FUNC:
        content = last_field(content, FUNC_NAME, status)
        if content.failed:
            return -1
    cdef const char* text = arena_copy(&store.arena, content.next, content.left, status)
    value[0] = pointer_attr(kind, text, content.left)
    return -1 if text == NULL else 0


cdef int scan_list(
    Cursor message, AttrValue* values, AttrStore* store, TF_Status* status
) noexcept nogil:
    """Counts the items, and stores them too if `values` points to room for them."""
    cdef AttrValue item
    cdef Field field
    cdef int kind
    values.count = 0
    while next_field(&message, &field, status):
        kind = kind_of(&field, True)
        if kind == ATTR_UNSET:
            continue
        if values.kind != kind and values.kind != ATTR_UNSET:
            return fail_malformed(status, "a list holds values of two kinds")
        values.kind = kind
        while is_number_kind(kind) and field.content.left > 0:
            item = read_number(&field.content, kind)
            if field.content.failed:
                return fail_malformed(status, "a list ends within a value")
            if values.ints != NULL:
                (<int64_t*>values.ints)[values.count] = item.integer  # a float's bits too
            values.count += 1
        if is_number_kind(kind):
            continue
        if values.items != NULL:
            if read_item(field.content, kind, &item, store, status) < 0:
                return -1
            (<AttrValue*>values.items)[values.count] = item
        values.count += 1
    return -1 if message.failed else 0


cdef int read_list(
    Cursor message, AttrValue* values, AttrStore* store, TF_Status* status
) noexcept nogil:
    values[0] = list_attr(ATTR_UNSET, NULL, 0)
    if scan_list(message, values, store, status) < 0:
        return -1
    cdef size_t size = sizeof(int64_t) if is_number_kind(values.kind) else sizeof(AttrValue)
    values.items = <AttrValue*>arena_array(&store.arena, values.count, size, status)
    return -1 if values.items == NULL else scan_list(message, values, store, status)


cdef int read_attr_proto(
    Cursor message, AttrValue* value, AttrStore* store, TF_Status* status
) noexcept nogil:
    cdef Field field, chosen
    chosen.tag = 0
    while next_field(&message, &field, status):
        if field.tag == LIST or field.tag == PLACEHOLDER or kind_of(&field, False) != ATTR_UNSET:
            chosen = field
    if message.failed:
        return -1
    if chosen.tag == PLACEHOLDER:
        return fail(status, TF_UNIMPLEMENTED, "functions that take attrs are not supported")
    if chosen.tag == 0:  # how early versions wrote an empty list
        value[0] = list_attr(ATTR_UNSET, NULL, 0)
        return 0
    if chosen.tag == LIST:
        return read_list(chosen.content, value, store, status)
    return read_item(chosen.content, kind_of(&chosen, False), value, store, status)


cdef void clear_attr_store(AttrStore* store) noexcept nogil:
    cdef size_t index
    for index in range(store.tensors.size // sizeof(Handle*)):
        release((<Handle**>store.tensors.data)[index])
    clear_vector(&store.tensors)
    clear_arena(&store.arena)


cdef void write_item(Writer* writer, const AttrValue* value, bint in_list) noexcept nogil:
    cdef uint32_t tag = tag_of(value.kind, in_list)
    cdef size_t start
    cdef uint32_t bits
    cdef float real
    if is_integer_kind(value.kind):
        write_number(writer, tag, value.integer)
    elif value.kind == ATTR_FLOAT:
        real = double_to_float(value.real)
        memcpy(&bits, &real, 4)
        write_number(writer, tag, bits)
    elif value.kind == ATTR_STRING:
        write_bytes(writer, tag, value.text, value.count)
    elif value.kind == ATTR_SHAPE:
        write_shape_proto(writer, tag, value.ints, value.count)
    else:
        start = begin_message(writer, tag)
        if value.kind == ATTR_TENSOR:
            write_tensor_proto(writer, value.tensor)
        else:
            write_bytes(writer, FUNC_NAME, value.text, value.count)
        end_message(writer, start)


cdef void write_attr_entry(
    Writer* writer, int tag, const char* name, const AttrValue* value
) noexcept nogil:
    cdef size_t entry = begin_message(writer, tag)
    write_text(writer, MAP_KEY, name)
    cdef size_t message = begin_message(writer, MAP_VALUE)
    cdef size_t items
    cdef AttrValue item
    cdef int64_t index
    if value.is_list:
        items = begin_message(writer, LIST)
        for index in range(value.count):
            item = list_item(value, index)
            write_item(writer, &item, True)
        end_message(writer, items)
    else:
        write_item(writer, value, False)
    end_message(writer, message)
    end_message(writer, entry)
