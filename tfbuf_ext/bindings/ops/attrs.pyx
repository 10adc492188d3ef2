"""Attr values, to and from Python objects."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.number cimport PyNumber_Index
from libc.stdint cimport int64_t

from tfbuf_ext.bindings.base.dtypes cimport dtype_code, dtype_object
from tfbuf_ext.bindings.base.shapes cimport dims_tuple
from tfbuf_ext.bindings.exchange.convert cimport as_tensor
from tfbuf_ext.bindings.tensor.export_check cimport check_export
from tfbuf_ext.bindings.tensor.tensor cimport Tensor, wrap
from tfbuf_ext.bindings.tensor.tracing cimport check_readable
from tfbuf_ext.core.ops.attr cimport (
    ATTR_BOOL, ATTR_FLOAT, ATTR_INT, ATTR_SHAPE, ATTR_TENSOR, ATTR_TYPE, attr_kind_name, float_attr,
    integer_attr, is_integer_kind, list_attr, list_item, pointer_attr
)
from tfbuf_ext.core.ops.op cimport AttrDef, OpDef, find_attr
from tfbuf_ext.core.tensor.dtype cimport is_dtype
from tfbuf_ext.core.tensor.handle cimport retain

from itertools import islice

import numpy as np

from tfbuf_ext.bindings.base.errors import BadType, BadValue, quoted

cdef enum:
    MOST_ITEMS = 1 << 20  # of a list attr that is not given as a list or a tuple


cdef void* reserve(size_t nbytes, list memory) except NULL:
    block = PyBytes_FromStringAndSize(NULL, nbytes + 8)  # never one of the shared short strings
    memory.append(block)
    return PyBytes_AS_STRING(block)


cdef tuple items_of(object values):
    if isinstance(values, (list, tuple)):
        return tuple(values)
    cdef tuple items = tuple(islice(values, MOST_ITEMS + 1))
    if len(items) > MOST_ITEMS:
        raise BadValue(f"an attr of more than {<int>MOST_ITEMS} items must be given as a list")
    return items


cdef AttrValue shape_value(object value, list memory) except *:
    if value is None:
        return pointer_attr(ATTR_SHAPE, NULL, -1)
    cdef tuple given = items_of(value)
    cdef int64_t* dims = <int64_t*>reserve(len(given) * sizeof(int64_t), memory)
    cdef Py_ssize_t axis
    for axis in range(len(given)):
        dims[axis] = -1 if given[axis] is None else PyNumber_Index(given[axis])
    return pointer_attr(ATTR_SHAPE, dims, len(given))


cdef AttrValue single_value(int kind, object value, list memory) except *:
    cdef Tensor tensor
    if kind == ATTR_INT:
        return integer_attr(kind, PyNumber_Index(value))
    if kind == ATTR_BOOL:
        if value is not True and value is not False and not isinstance(value, np.bool_):
            raise TypeError
        return integer_attr(kind, bool(value))
    if kind == ATTR_TYPE:
        return integer_attr(kind, dtype_code(value))
    if kind == ATTR_FLOAT:
        return float_attr(value)
    if kind == ATTR_SHAPE:
        return shape_value(value, memory)
    if kind == ATTR_TENSOR:
        tensor = as_tensor(value).compact()
        check_export(tensor, "an attr")
        check_readable(tensor)
        memory.append(tensor)
        return pointer_attr(kind, tensor.handle, 0)
    cdef bytes text = value.encode() if isinstance(value, str) else <bytes?>value
    memory.append(text)
    return pointer_attr(kind, PyBytes_AS_STRING(text), len(text))


cdef AttrValue list_value(int kind, object values, list memory) except *:
    if isinstance(values, (str, bytes)):
        raise TypeError
    cdef tuple given = items_of(values)
    cdef void* items = reserve(len(given) * sizeof(AttrValue), memory)
    cdef AttrValue item
    cdef Py_ssize_t index
    for index in range(len(given)):
        item = single_value(kind, given[index], memory)
        if is_integer_kind(kind):
            (<int64_t*>items)[index] = item.integer
        elif kind == ATTR_FLOAT:
            (<double*>items)[index] = item.real
        else:
            (<AttrValue*>items)[index] = item
    return list_attr(kind, items, len(given))


cdef AttrValue attr_from_python(const OpDef* op, int index, object value, list memory) except *:
    cdef const AttrDef* attr = &op.attrs[index]
    try:
        if attr.is_list:
            return list_value(attr.kind, value, memory)
        return single_value(attr.kind, value, memory)
    except (TypeError, OverflowError, UnicodeError):
        raise BadType(
            f"{op.name.decode()}: attr {attr.name.decode()!r} must be of kind "
            f"{attr_kind_name(attr.kind, attr.is_list).decode()}, but is {quoted(value)}"
        ) from None


cdef bytes c_name(str name):
    """One that C cannot be given, for a NUL or a surrogate, becomes one that nothing has."""
    return name.replace("\0", "?").encode("utf-8", "replace")


cdef int set_attrs(Call* call, dict attrs, list memory) except -1:
    cdef const OpDef* op = call.op
    cdef int index
    if attrs is None:
        return 0
    for name, value in attrs.items():
        index = find_attr(op, c_name(name))
        if index < 0:
            known = ", ".join([op.attrs[i].name.decode() for i in range(op.attr_count)])
            raise BadType(f"{op.name.decode()}: no attr named {quoted(name)}; it has: {known}")
        call.attrs[index] = attr_from_python(op, index, value, memory)
    return 0


cdef object partial_shape_to_python(PartialShape shape):
    if shape.rank < 0:
        return None
    return tuple([None if shape.dims[axis] < 0 else shape.dims[axis] for axis in range(shape.rank)])


cdef object attr_to_python(const AttrValue* value):
    cdef AttrValue item
    cdef int64_t index
    if value.is_list:
        items = []
        for index in range(value.count):
            item = list_item(value, index)
            items.append(attr_to_python(&item))
        return items
    if value.kind == ATTR_INT:
        return value.integer
    if value.kind == ATTR_BOOL:
        return value.integer != 0
    if value.kind == ATTR_TYPE:
        return dtype_object(value.integer) if is_dtype(value.integer) else None
    if value.kind == ATTR_FLOAT:
        return value.real
    if value.kind == ATTR_SHAPE:
        return None if value.count < 0 else dims_tuple(value.ints, value.count, 1)
    if value.kind == ATTR_TENSOR:
        return wrap(retain(value.tensor))
    return PyBytes_FromStringAndSize(value.text, value.count)
