"""`cond`, which runs one branch, or has both traced."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from tfbuf._typing import TensorLike
from tfbuf_ext.bindings.base.errors import BadType, BadValue
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.ops.views import duplicate, unshared
from tfbuf_ext.bindings.tensor import trees
from tfbuf_ext.bindings.tensor.sharing import is_fresh
from tfbuf_ext.bindings.tensor.tensor import Tensor, tick
from tfbuf_ext.bindings.tensor.tracing import current_tracer

__all__ = ["cond"]


def cond(
    pred: TensorLike, true_fn: Callable[..., Any], false_fn: Callable[..., Any], /, *operands: Any
) -> Any:
    """`true_fn(*operands)` if the one element of `pred` is true, and else `false_fn(*operands)`.

    In a traced function both are traced, and one runs at each call. They must then return the same
    structure, dtypes and shapes. The results are tensors with memory of their own.

    Raises `ValueError` unless `pred` has one element. To choose element by element, use `where`.

    Examples:
        >>> def safe_log(x):
        ...     return tfbuf.cond(x > 0, tfbuf.log, tfbuf.zeros_like, x)
        >>> tfbuf.function(safe_log)(tfbuf.asarray(-1.0)).item()
        0.0
    """
    predicate = as_tensor(pred)
    if predicate.size != 1:
        raise BadValue(f"cond: the predicate must have one element, not shape {predicate.shape}")
    if not (callable(true_fn) and callable(false_fn)):
        raise BadType("cond: the branches must be functions; to choose elements, use tfbuf.where")
    tracer = current_tracer()
    if tracer is None or tracer.symbol_of(predicate).is_known:
        return _run_branch(true_fn if predicate else false_fn, operands)
    from tfbuf.graph.branches import trace_branches

    return trace_branches(predicate, partial(true_fn, *operands), partial(false_fn, *operands))


def _run_branch(branch: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
    """Copies what a graph would not share either, so that a later write has the same effect."""
    start = tick()
    returned = branch(*operands)
    results: dict[int, Tensor] = {}
    for leaf in trees.leaves(returned):
        tensor = as_tensor(leaf)
        is_shared = not is_fresh(tensor, start) or id(tensor) in results
        result = duplicate(tensor) if is_shared else unshared(tensor)
        results[id(result)] = result
    return trees.rebuild(returned, results.values())
