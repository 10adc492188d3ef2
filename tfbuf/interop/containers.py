"""The arrays in nested dicts, dataclasses, tuples and lists, for `to` and `explain`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfbuf_ext.bindings.tensor import trees

_PYTHON_VALUES = (bool, int, float, complex, str, bytes)


def is_container(value: Any) -> bool:
    """Plain numbers, and lists of arrays, are the rows of one array."""
    if isinstance(value, (list, tuple)):
        return hasattr(value, "_fields") or _holds_separate_arrays(value)
    return trees.branches(value) is not None and not _is_leaf(value)


def _holds_separate_arrays(outermost: list[Any] | tuple[Any, ...]) -> bool:
    pending, seen = [outermost], {id(outermost)}
    while pending:
        sequence = pending.pop()
        kinds = {
            kind
            for kind in set(map(type, sequence))
            if not issubclass(kind, (*_PYTHON_VALUES, np.generic, range))
        }
        for kind in kinds:
            if issubclass(kind, dict) or kind is type(None) or _is_record(kind):
                return True
            if isinstance(sequence, tuple) and not issubclass(kind, (list, tuple)):
                return True
        if any(issubclass(kind, (list, tuple)) for kind in kinds):
            for item in sequence:
                if isinstance(item, (list, tuple)) and id(item) not in seen:
                    seen.add(id(item))
                    pending.append(item)
    return False


def _is_record(kind: type) -> bool:
    return hasattr(kind, "__dataclass_fields__") and not _is_array(kind)


def _is_array(kind: type) -> bool:
    """A dataclass may be an array itself."""
    return any(hasattr(kind, name) for name in ("__array__", "__dlpack__", "__array_interface__"))


def _is_leaf(value: object) -> bool:
    return _is_array(type(value))


def _is_python_value(leaf: object) -> bool:
    return isinstance(leaf, _PYTHON_VALUES) and not isinstance(leaf, np.generic)


def arrays_in(container: Any) -> list[Any]:
    """Each once, however often it occurs."""
    leaves = trees.leaves(container, is_leaf=_is_leaf)
    return list({id(leaf): leaf for leaf in leaves if not _is_python_value(leaf)}.values())


def with_arrays_converted(container: Any, convert: Callable[[Any], Any]) -> Any:
    converted = {id(array): convert(array) for array in arrays_in(container)}
    leaves = trees.leaves(container, is_leaf=_is_leaf)
    return trees.rebuild(container, [converted.get(id(leaf), leaf) for leaf in leaves], _is_leaf)
