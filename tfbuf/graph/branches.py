"""Tracing both branches of a `cond`."""

from __future__ import annotations

from collections.abc import Callable
from itertools import repeat
from typing import Any

from tfbuf import _dtypes as dtypes
from tfbuf.graph.bundles import Bundle, Part
from tfbuf.graph.tracer import Tracer
from tfbuf.ops.promotion import cast
from tfbuf.tape import trees
from tfbuf_ext.convert import as_tensor
from tfbuf_ext.errors import BadType
from tfbuf_ext.tensor import Tensor
from tfbuf_ext.views import reshaped


def trace_branches(
    predicate: Tensor, true_fn: Callable[[], Any], false_fn: Callable[[], Any]
) -> Any:
    """Each is traced like a function that captures what it reads from the trace around it."""
    predicate = reshaped(cast(predicate, dtypes.bool), ())
    if_true, if_false = Part(Tracer("a branch of cond")), Part(Tracer("a branch of cond"))
    with if_true.tracer.opened():
        structure = true_fn()
        for leaf in trees.leaves(structure):
            if_true.add_result(as_tensor(leaf))
    with if_false.tracer.opened():
        other = false_fn()
        if _outline(other) != _outline(structure):
            raise BadType(
                f"cond: one branch returns {_outline(structure)}, the other {_outline(other)}"
            )
        for leaf in trees.matching_leaves(structure, other, "the result"):
            if_false.add_result(as_tensor(leaf))
    for position, (first, second) in enumerate(zip(if_true.results, if_false.results, strict=True)):
        kinds = if_true.tracer.types[first], if_false.tracer.types[second]
        if kinds[0] != kinds[1]:
            raise BadType(
                f"cond: result {position} is {kinds[0]} in one branch and {kinds[1]} in the other"
            )
    return trees.rebuild(structure, Bundle([if_true, if_false], frozenset()).call(predicate, ()))


def _outline(returned: Any) -> Any:
    return trees.rebuild(returned, repeat("tensor"))
