"""`cond`."""

from __future__ import annotations

from collections.abc import Callable
from itertools import repeat
from typing import Any

from tfbuf import _dtypes as dtypes
from tfbuf._typing import TensorLike
from tfbuf.graph.bundles import Bundle, Part
from tfbuf.graph.tracer import Tracer
from tfbuf.ops.promotion import cast
from tfbuf.tape import trees
from tfbuf_ext.convert import as_tensor
from tfbuf_ext.errors import BadType, BadValue
from tfbuf_ext.sharing import stamp_of
from tfbuf_ext.tensor import Tensor, tick
from tfbuf_ext.tracing import current_tracer
from tfbuf_ext.views import duplicate, reshaped, unshared


def cond(
    pred: TensorLike, true_fn: Callable[..., Any], false_fn: Callable[..., Any], /, *operands: Any
) -> Any:
    """`true_fn(*operands)` if the one element of `pred` is true, and else `false_fn(*operands)`.

    In a traced function both are traced, and one runs at each call. They must then return the same
    structure, dtypes and shapes. The results are tensors with memory of their own.
    """
    predicate = as_tensor(pred)
    if predicate.size != 1:
        raise BadValue(f"cond: the predicate must have one element, not shape {predicate.shape}")
    if not (callable(true_fn) and callable(false_fn)):
        raise BadType("cond: the branches must be functions; to choose elements, use tfbuf.where")
    tracer = current_tracer()
    if tracer is None or tracer.symbol_of(predicate).is_known:
        return _run(true_fn if predicate else false_fn, operands)

    predicate = reshaped(cast(predicate, dtypes.bool), ())
    if_true, if_false = Part(Tracer("a branch of cond")), Part(Tracer("a branch of cond"))
    with if_true.tracer.opened():
        structure = true_fn(*operands)
        for leaf in trees.leaves(structure):
            if_true.add_result(as_tensor(leaf))
    with if_false.tracer.opened():
        other = false_fn(*operands)
        if _outline(other) != _outline(structure):
            raise BadType(f"cond: one branch returns {_outline(structure)}, the other {_outline(other)}")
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


def _run(branch: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
    """Copies what a graph would not share either, so that a later write has the same effect."""
    start = tick()
    returned = branch(*operands)
    results: dict[int, Tensor] = {}
    for leaf in trees.leaves(returned):
        tensor = as_tensor(leaf)
        is_shared = stamp_of(tensor) < start or id(tensor) in results
        result = duplicate(tensor) if is_shared else unshared(tensor)
        results[id(result)] = result
    return trees.rebuild(returned, results.values())
