"""Reading the elements of other libraries' arrays, for guards to compare."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from weakref import ProxyTypes

import numpy as np

from tfbuf._lazy import package_of
from tfbuf.graph.state.origins import role_of_module
from tfbuf_ext.bindings.exchange.convert import share_or_defer_copy
from tfbuf_ext.bindings.graph.call_hook import Role
from tfbuf_ext.bindings.graph.graph_builder import contents
from tfbuf_ext.bindings.tensor.tensor import Tensor

Reader = Callable[[Any], Any]


def reader_for(value: object) -> Reader | None:
    """A function that gives the elements as a NumPy array, or as something to compare with `==`.

    None if the value is no array, or is one that cannot change.
    """
    kind = type(value)
    if issubclass(kind, (np.ndarray, np.void)):
        return _distinct_elements
    if issubclass(kind, (Tensor, type, np.generic, bytes, *ProxyTypes)):
        return None  # a tensor needs no guard, as the graph reads its elements at each call
    if _is_buffer(value):
        return _bytes
    for base in kind.__mro__:
        # A user's own `__array__` runs in the trace, where what it reads is noted.
        if role_of_module(base.__module__) == Role.LIBRARY and "__array__" in vars(base):
            return None if _is_immutable(kind) else _foreign_elements
    return None


def _is_immutable(kind: type) -> bool:
    return package_of(kind.__module__) in ("jax", "jaxlib") or kind.__name__ == "EagerTensor"


def _is_buffer(value: Any) -> bool:
    try:
        memoryview(value).release()
    except Exception:
        return False
    return True


def _bytes(buffer: Any) -> Any:
    with memoryview(buffer) as view:
        return np.frombuffer(view.tobytes(), np.uint8)


def without_repeats(array: Any) -> Any:
    """One element along each broadcast axis, since the whole may be more than memory holds."""
    if 0 not in array.strides:
        return array
    return array[tuple([slice(None if stride else 1) for stride in array.strides])]


def _distinct_elements(array: Any) -> Any:
    array = without_repeats(np.asarray(array))
    if array.dtype.hasobject:
        return array.ravel().tolist()
    return array


def _foreign_elements(array: Any) -> Any:
    found = share_or_defer_copy(array.detach() if hasattr(array, "detach") else array)
    if isinstance(found, Tensor) and found.device == "cpu":
        return contents(found)
    return _distinct_elements(np.array(array))
