"""Checking the axes and counts that a function is given. Nearly every call pays for this."""

from cpython.number cimport PyNumber_Index

from itertools import islice

from numpy.exceptions import AxisError

from tfbuf_ext.bindings.base.errors import (
    BadType, BadValue, InvalidArgumentError, quoted, with_builtin
)

BadAxis = with_builtin(InvalidArgumentError, AxisError)

cdef extern from "Python.h":
    long long PyLong_AsLongLongAndOverflow(object value, int* overflowed)

cdef enum:
    MOST_BITS = 2048  # Python may refuse to print a longer integer
    MOST_INTEGERS = 4096  # far more than any rank


cpdef object as_integer(str name, str what, object value):
    cdef int overflowed
    try:
        integer = PyNumber_Index(value)
    except TypeError:
        raise BadType(f"{name}: {what} must be an integer, not {quoted(value)}") from None
    PyLong_AsLongLongAndOverflow(integer, &overflowed)
    if overflowed and integer.bit_length() > MOST_BITS:
        raise BadValue(f"{name}: {what} is {quoted(integer)}, and the limit is {<int>MOST_BITS}")
    return integer


cpdef tuple as_integers(str name, str what, object values):
    """Takes an integer or a sequence of them."""
    if type(values) is int:
        return (as_integer(name, what, values),)
    if not isinstance(values, (tuple, list)):
        if not (isinstance(values, range) or getattr(values, "ndim", 0) == 1):
            return (as_integer(name, what, values),)
        values = tuple(islice(values, MOST_INTEGERS + 1))
    if len(values) > MOST_INTEGERS:
        raise BadValue(f"{name}: {what} is given more than {<int>MOST_INTEGERS} times")
    return tuple([as_integer(name, what, value) for value in values])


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
