"""Copying, comparing and freeing attr values."""

from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memcpy

from tfbuf_ext.core.base.status cimport out_of_memory
from tfbuf_ext.core.base.types cimport TF_STRING, TF_TString
from tfbuf_ext.core.tensor.handle cimport HOST, byte_size, release, retain, same_shape
from tfbuf_ext.core.tensor.tstring cimport TF_StringGetDataPointer, TF_StringGetSize

cdef extern from *:
    """
    static const char* const KIND_NAMES[2][10] = {
        {"unset", "string", "int", "float", "bool", "type", "shape", "tensor", "", "func"},
        {"unset", "list(string)", "list(int)", "list(float)", "list(bool)", "list(type)",
         "list(shape)", "list(tensor)", "", "list(func)"}};
    """
    const char* KIND_NAMES[2][10]


cdef const char* attr_kind_name(int kind, bint is_list) noexcept nogil:
    return KIND_NAMES[is_list != 0][kind]


cdef inline bint has_items(const AttrValue* value) noexcept nogil:
    return value.is_list and not is_number_kind(value.kind)


cdef size_t element_size(const AttrValue* value) noexcept nogil:
    """Of the array that the value points to, or 0 if it has none."""
    if value.kind == ATTR_UNSET:
        return 0
    if has_items(value):
        return sizeof(AttrValue)
    if value.is_list or value.kind == ATTR_SHAPE:
        return sizeof(int64_t)
    return 1 if value.kind == ATTR_STRING or value.kind == ATTR_FUNC else 0


cdef int copy_attr(AttrValue* target, const AttrValue* source, TF_Status* status) noexcept nogil:
    cdef size_t size = element_size(source)
    cdef size_t count = max(source.count, 0)
    cdef size_t index
    target[0] = source[0]
    if size == 0:
        if source.kind == ATTR_TENSOR:
            retain(source.tensor)
        return 0
    # The spare element is a string's NUL.
    cdef void* block = calloc(count + 1, size)
    if block == NULL:
        target.kind = ATTR_UNSET
        return out_of_memory(status, count * size)
    target.text = <char*>block
    if has_items(source):
        for index in range(count):
            if copy_attr(<AttrValue*>block + index, &source.items[index], status) < 0:
                clear_attr(target)
                return -1
    elif count > 0:
        memcpy(block, source.text, count * size)
    return 0


cdef void clear_attr(AttrValue* value) noexcept nogil:
    cdef int64_t index
    if element_size(value) > 0:
        if has_items(value):
            for index in range(value.count):
                clear_attr(<AttrValue*>&value.items[index])
        free(<void*>value.text)
    elif value.kind == ATTR_TENSOR:
        release(value.tensor)
    value.kind = ATTR_UNSET


cdef bint same_strings(
    const TF_TString* first, const TF_TString* second, int64_t count
) noexcept nogil:
    cdef int64_t index
    cdef size_t size
    for index in range(count):
        size = TF_StringGetSize(&first[index])
        if size != TF_StringGetSize(&second[index]):
            return False
        if size > 0 and memcmp(
            TF_StringGetDataPointer(&first[index]), TF_StringGetDataPointer(&second[index]), size
        ) != 0:
            return False
    return True


cdef bint same_tensor(const Handle* first, const Handle* second) noexcept nogil:
    if first == second:
        return True
    if first.dtype != second.dtype or not same_shape(first, second):
        return False
    if not (first.compact and second.compact and first.device.kind == second.device.kind == HOST):
        return False
    if first.dtype == TF_STRING:
        return same_strings(<TF_TString*>first.data, <TF_TString*>second.data, first.count)
    return first.count == 0 or memcmp(first.data, second.data, byte_size(first)) == 0


cdef bint same_attr(const AttrValue* first, const AttrValue* second) noexcept nogil:
    """Numbers compare by their bits. Tensors that are not compact compare by identity."""
    cdef int64_t index
    if first.kind == ATTR_UNSET or first.kind != second.kind:
        return first.kind == second.kind
    if first.is_list != second.is_list or first.count != second.count:
        return False
    cdef size_t size = element_size(first)
    if size == 0 and first.kind == ATTR_TENSOR:
        return same_tensor(first.tensor, second.tensor)
    if size == 0:
        return first.integer == second.integer
    if not has_items(first):
        return first.count <= 0 or memcmp(first.text, second.text, first.count * size) == 0
    for index in range(first.count):
        if not same_attr(&first.items[index], &second.items[index]):
            return False
    return True
