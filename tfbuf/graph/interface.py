"""The public functions. Each imports the tracer when it first needs it, to keep `import` quick."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, overload

from tfbuf._typing import TensorLike
from tfbuf.tape import trees
from tfbuf_ext.bindings.base.errors import BadType, BadValue
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.ops.views import duplicate, unshared
from tfbuf_ext.bindings.tensor.sharing import is_fresh
from tfbuf_ext.bindings.tensor.tensor import Tensor, tick
from tfbuf_ext.bindings.tensor.tracing import current_tracer

if TYPE_CHECKING:
    from tfbuf.graph.functions import Function
    from tfbuf.graph.loading import LoadedFunction

__all__ = ["cond", "function", "load_function"]


@overload
def function(
    fn: Callable[..., Any], /, *, max_traces: int = ..., skip_passes: Iterable[str] = ...
) -> Function: ...
@overload
def function(
    *, max_traces: int = ..., skip_passes: Iterable[str] = ...
) -> Callable[[Callable[..., Any]], Function]: ...
def function(
    fn: Callable[..., Any] | None = None,
    /,
    *,
    max_traces: int = 128,
    skip_passes: Iterable[str] = (),
) -> Any:
    """Returns `fn` as a function that is traced once for each signature, and then runs natively.

    Arrays among the arguments, in lists, tuples and dicts too, count by dtype and shape, variables
    by identity, and the rest by value. The oldest trace goes once there are `max_traces`.
    `skip_passes` names optimisations to leave out. Without `fn`, this returns a decorator.
    """
    from tfbuf.graph.functions import Function

    if fn is None:
        return partial(function, max_traces=max_traces, skip_passes=skip_passes)
    return Function(fn, max_traces, skip_passes)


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


def load_function(data: bytes, /, library: Sequence[bytes] = ()) -> LoadedFunction:
    """Returns a serialised FunctionDef as a function of arrays. It may call those in `library`.

    The result of a call is a tensor, or a tuple if there are several.
    """
    from tfbuf.graph.loading import LoadedFunction

    return LoadedFunction(data, library)
