"""Shapes and devices, to and from Python objects."""

from cpython.number cimport PyIndex_Check, PyNumber_Index
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM

from tfbuf_ext.core.base.types cimport MAX_RANK
from tfbuf_ext.core.tensor.device cimport HOST, device_kind_name

from itertools import islice

from tfbuf_ext.bindings.base.errors import BadType, BadValue, quoted


cdef int64_t read_integer(object value, str what) except? -1:
    try:
        return PyNumber_Index(value)
    except TypeError:
        raise BadType(f"{what}: expected an integer, not {quoted(value)}") from None
    except OverflowError:
        raise BadValue(f"{what}: {quoted(value)} overflows 64 bits") from None


cdef int read_dims(object values, int64_t* dims, str what) except -1:
    """Reads an integer or a sequence of them into room for MAX_RANK, and returns how many."""
    if type(values) is not tuple:
        if PyIndex_Check(values) and getattr(values, "ndim", 0) == 0:
            values = (values,)
        elif hasattr(values, "__iter__"):
            values = tuple(values if type(values) is list else islice(values, MAX_RANK + 1))
        else:
            raise BadType(
                f"{what}: expected an integer or a sequence of them, not {quoted(values)}"
            )
    cdef Py_ssize_t count = len(<tuple>values)
    cdef Py_ssize_t index
    if count > MAX_RANK:
        raise BadValue(f"{what}: the rank is more than the limit of {<int>MAX_RANK}")
    for index in range(count):
        dims[index] = read_integer((<tuple>values)[index], what)
    return count


cdef tuple dims_tuple(const int64_t* dims, int ndim, int64_t scale):
    cdef tuple result = PyTuple_New(ndim)
    cdef object item
    cdef int axis
    for axis in range(ndim):
        item = dims[axis] * scale
        Py_INCREF(item)
        PyTuple_SET_ITEM(result, axis, item)
    return result


cdef str device_text(Device device):
    if device.kind == HOST:
        return "cpu"
    return f"{device_kind_name(device.kind).decode()}:{device.index}"
