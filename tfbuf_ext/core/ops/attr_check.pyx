"""Checking attr values against their definitions."""

from libc.stdint cimport int64_t
from libc.stdio cimport snprintf
from libc.string cimport strlen

from tfbuf_ext.core.base.status cimport BAD_TYPE, BAD_VALUE, fail
from tfbuf_ext.core.ops.attr cimport (
    ATTR_INT, ATTR_STRING, ATTR_TYPE, ATTR_UNSET, attr_kind_name, list_item, same_attr
)
from tfbuf_ext.core.ops.op cimport allows_dtype
from tfbuf_ext.core.tensor.dtype cimport DTYPE_LIMIT, dtype_name

cdef enum:
    CHOICES_SIZE = 400


cdef void add_choice(char* choices, const char* name) noexcept nogil:
    cdef size_t used = strlen(choices)
    cdef const char* separator = ", "
    if used == 0:
        separator = ""
    snprintf(choices + used, CHOICES_SIZE - used, "%s%s", separator, name)


cdef int refuse_dtype(const AttrDef* attr, int64_t dtype, TF_Status* status) noexcept nogil:
    cdef char choices[CHOICES_SIZE]
    cdef int other
    choices[0] = 0
    for other in range(DTYPE_LIMIT):
        if allows_dtype(attr, other):
            add_choice(choices, dtype_name(other))
    return fail(
        status, BAD_TYPE, "dtype %s is not supported: %s must be one of %s", dtype_name(dtype),
        attr.name, choices
    )


cdef int check_string(
    const AttrDef* attr, const AttrValue* value, TF_Status* status
) noexcept nogil:
    cdef char choices[CHOICES_SIZE]
    cdef int64_t index
    choices[0] = 0
    for index in range(attr.allowed_strings.count):
        if same_attr(&attr.allowed_strings.items[index], value):
            return 0
        add_choice(choices, attr.allowed_strings.items[index].text)
    return fail(
        status, BAD_VALUE, "%s is '%s', but must be one of %s", attr.name, value.text, choices
    )


cdef inline int check_choice(
    const AttrDef* attr, const AttrValue* value, TF_Status* status
) noexcept nogil:
    if attr.kind == ATTR_TYPE and not allows_dtype(attr, value.integer):
        return refuse_dtype(attr, value.integer, status)
    if attr.kind == ATTR_STRING and attr.allowed_strings.kind != ATTR_UNSET:
        return check_string(attr, value, status)
    return 0


cdef int check_attr(const AttrDef* attr, const AttrValue* value, TF_Status* status) noexcept nogil:
    cdef AttrValue item
    cdef int64_t index
    if value.kind != attr.kind or value.is_list != attr.is_list:
        return fail(
            status, BAD_TYPE, "attr %s must be of kind %s, not %s", attr.name,
            attr_kind_name(attr.kind, attr.is_list), attr_kind_name(value.kind, value.is_list)
        )
    if not attr.is_list:
        if attr.kind == ATTR_INT and value.integer < attr.minimum:
            return fail(
                status, BAD_VALUE, "%s is %lld, but must be at least %lld", attr.name,
                <long long>value.integer, <long long>attr.minimum
            )
        return check_choice(attr, value, status)
    if value.count < attr.minimum:
        return fail(
            status, BAD_VALUE, "%s has %lld items, but needs at least %lld", attr.name,
            <long long>value.count, <long long>attr.minimum
        )
    for index in range(value.count):
        item = list_item(value, index)
        if check_choice(attr, &item, status) < 0:
            return -1
    return 0
