"""Checking the axes and counts that a function is given. Nearly every call pays for this."""

from cpython.number cimport PyNumber_Index

from numpy.exceptions import AxisError

from tfbuf_ext.errors import BadType, BadValue, InvalidArgumentError, with_builtin

BadAxis = with_builtin(InvalidArgumentError, AxisError)


cpdef object as_integer(str name, str what, object value):
    try:
        return PyNumber_Index(value)
    except TypeError:
        raise BadType(f"{name}: {what} must be an integer, not {value!r}") from None


cpdef tuple as_integers(str name, str what, object values):
    """Takes an integer or a sequence of them."""
    if type(values) is int:
        return (values,)
    if isinstance(values, (tuple, list, range)) or getattr(values, "ndim", 0) == 1:
        return tuple([as_integer(name, what, value) for value in values])
    return (as_integer(name, what, values),)


cpdef object normalize_axis(str name, object axis, tuple shape, Py_ssize_t added=0):
    """Counts from the front. `added` is how many more axes the result has, for one of those."""
    axis = as_integer(name, "axis", axis)
    cdef Py_ssize_t ndim = len(shape) + added
    if not -ndim <= axis < ndim:
        raise BadAxis(f"{name}: axis {axis} is out of bounds for shape {shape}")
    return axis + ndim if axis < 0 else axis


def normalize_axes(str name, axes, tuple shape, Py_ssize_t added=0):
    """Distinct axes, in the order given. None stands for all of them."""
    if axes is None:
        return tuple(range(len(shape)))
    given = as_integers(name, "axis", axes)
    result = tuple([normalize_axis(name, axis, shape, added) for axis in given])
    if len(result) > 1 and len(set(result)) != len(result):
        raise BadValue(f"{name}: an axis is repeated in {given}, for shape {shape}")
    return result


def along(axis, entry):
    """The key that applies `entry` to one axis, which counts from the front."""
    return (slice(None),) * axis + (entry,)
