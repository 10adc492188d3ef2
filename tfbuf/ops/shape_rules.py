"""Shape functions for the ops that NumPy computes and that can fail on example values.

Each asks NumPy itself, on arrays that have the right shapes and take no memory.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from tfbuf_ext.bindings.graph.value_types import Type
    from tfbuf_ext.bindings.ops.dispatch import ShapeRule


def like_first(x: Type, *_: Type, **__: Any) -> list[Type]:
    return [x]


def hollow(shape: tuple[int, ...], dtype: Any) -> Any:
    """Zeros that take no memory. Those of a dtype with no bytes can be copied at no cost, too."""
    return np.broadcast_to(np.zeros((), dtype), shape)


def for_each_matrix(forward: Callable[..., Any]) -> ShapeRule:
    """For an op on stacks of matrices. It is given a stack of none of those stacks."""

    def shapes(*inputs: Type, **attrs: Any) -> list[tuple[Any, tuple[int, ...]]]:
        rank = max(len(x.shape) for x in inputs)
        empty = [np.empty((0, *[1] * (rank - len(x.shape)), *x.shape), x.dtype) for x in inputs]
        results = forward(*empty, **attrs)
        parts = results if isinstance(results, tuple) else [results]
        return [(part.dtype, part.shape[1:]) for part in parts]

    return shapes
