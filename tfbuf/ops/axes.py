"""Checking the axes that a function is given, and making them count from the front."""

from __future__ import annotations

from collections.abc import Sequence
from operator import index
from typing import Any

from numpy.exceptions import AxisError

from tfbuf._typing import Shape
from tfbuf_ext.errors import BadType, BadValue, InvalidArgumentError, with_builtin

BadAxis = with_builtin(InvalidArgumentError, AxisError)


def as_integer(name: str, what: str, value: Any) -> int:
    try:
        return index(value)
    except TypeError:
        raise BadType(f"{name}: {what} must be an integer, not {value!r}") from None


def as_integers(name: str, what: str, values: Any) -> tuple[int, ...]:
    """Takes an integer or a sequence of them."""
    if type(values) is int:
        return (values,)
    several = isinstance(values, (tuple, list, range)) or getattr(values, "ndim", 0) == 1
    return tuple([as_integer(name, what, value) for value in (values if several else [values])])


def normalize_axis(name: str, axis: int, shape: Shape, added: int = 0) -> int:
    """`added` is how many more axes the result has, if `axis` is one of the result's."""
    if type(axis) is not int:
        axis = as_integer(name, "axis", axis)
    ndim = len(shape) + added
    if not -ndim <= axis < ndim:
        raise BadAxis(f"{name}: axis {axis} is out of bounds for shape {shape}")
    return axis + ndim if axis < 0 else axis


def normalize_axes(
    name: str, axes: int | Sequence[int] | None, shape: Shape, added: int = 0
) -> tuple[int, ...]:
    """Distinct axes, in the order given. None stands for all of them."""
    if axes is None:
        return tuple(range(len(shape)))
    if type(axes) is int:
        return (normalize_axis(name, axes, shape, added),)
    given = as_integers(name, "axis", axes)
    result = tuple([normalize_axis(name, axis, shape, added) for axis in given])
    if len(set(result)) != len(result):
        raise BadValue(f"{name}: an axis is repeated in {given}, for shape {shape}")
    return result


def along(axis: int, entry: object) -> tuple[Any, ...]:
    """The key that applies `entry` to one axis, which counts from the front."""
    return (slice(None),) * axis + (entry,)
