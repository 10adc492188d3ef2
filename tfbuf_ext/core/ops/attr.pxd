from libc.stdint cimport int64_t

from tfbuf_ext.core.base.status cimport TF_Status
from tfbuf_ext.core.tensor.handle cimport Handle

# One more than the matching TF_AttrType, so that zeroed memory is an unset value.
cdef enum AttrKind:
    ATTR_UNSET = 0
    ATTR_STRING = 1
    ATTR_INT = 2
    ATTR_FLOAT = 3
    ATTR_BOOL = 4
    ATTR_TYPE = 5
    ATTR_SHAPE = 6
    ATTR_TENSOR = 7
    ATTR_FUNC = 9

cdef extern from "core/ops/attr_value.h":
    # A value borrows what it points to, unless copy_attr made it.
    ctypedef struct AttrValue:
        int kind  # of the value, or of a list's items
        bint is_list
        int64_t count  # items in a list, bytes in `text`, or a shape's rank (-1 if unknown)
        # The rest is a union.
        int64_t integer  # int, bool or type
        double real
        const char* text  # a string, or a func's name; a NUL follows the `count` bytes
        const int64_t* ints  # a shape, or a list of int, bool or type
        const double* reals  # a list of float
        Handle* tensor
        const AttrValue* items  # a list of string, shape, tensor or func

cdef extern nogil:
    # A deep copy, which clear_attr frees. On failure the target is unset.
    int copy_attr "tfbuf_copy_attr"(
        AttrValue* target, const AttrValue* source, TF_Status* status
    ) noexcept
    void clear_attr "tfbuf_clear_attr"(AttrValue* value) noexcept
    bint same_attr "tfbuf_same_attr"(const AttrValue* first, const AttrValue* second) noexcept
    # As in specs: "int", "list(type)".
    const char* attr_kind_name "tfbuf_attr_kind_name"(int kind, bint is_list) noexcept


cdef inline bint is_integer_kind(int kind) noexcept nogil:
    return kind == ATTR_INT or kind == ATTR_BOOL or kind == ATTR_TYPE


cdef inline bint is_number_kind(int kind) noexcept nogil:
    return is_integer_kind(kind) or kind == ATTR_FLOAT


cdef inline AttrValue integer_attr(int kind, int64_t integer) noexcept nogil:
    """An int, bool or type."""
    cdef AttrValue value
    value.kind = kind
    value.is_list = False
    value.count = 0
    value.integer = integer
    return value


cdef inline AttrValue float_attr(double real) noexcept nogil:
    cdef AttrValue value = integer_attr(ATTR_FLOAT, 0)
    value.real = real
    return value


cdef inline AttrValue pointer_attr(int kind, const void* data, int64_t count) noexcept nogil:
    """A string, func, shape or tensor."""
    cdef AttrValue value = integer_attr(kind, 0)
    value.count = count
    value.text = <const char*>data
    return value


cdef inline AttrValue list_attr(int kind, const void* items, int64_t count) noexcept nogil:
    cdef AttrValue value = pointer_attr(kind, items, count)
    value.is_list = True
    return value


cdef inline AttrValue list_item(const AttrValue* values, int64_t index) noexcept nogil:
    if is_integer_kind(values.kind):
        return integer_attr(values.kind, values.ints[index])
    if values.kind == ATTR_FLOAT:
        return float_attr(values.reals[index])
    return values.items[index]
