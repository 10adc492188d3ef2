"""The public functions. Each imports the tracer when it first needs it, to keep `import` quick."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar, overload

if TYPE_CHECKING:
    from tfbuf.graph.functions import Function
    from tfbuf.graph.loading import LoadedFunction

    P = ParamSpec("P")
    R = TypeVar("R")

    class _Decorator(Protocol):
        def __call__(self, fn: Callable[P, R], /) -> Function[P, R]: ...


__all__ = ["function", "load_function"]


@overload
def function(
    fn: Callable[P, R], /, *, max_traces: int = ..., skip_passes: Iterable[str] = ...
) -> Function[P, R]: ...
@overload
def function(*, max_traces: int = ..., skip_passes: Iterable[str] = ...) -> _Decorator: ...
def function(
    fn: Callable[..., Any] | None = None,
    /,
    *,
    max_traces: int = 128,
    skip_passes: Iterable[str] = (),
) -> Any:
    """Returns `fn` as a function that is traced once for each signature, and then runs natively.

    Tracing records the ops that `fn` runs in a graph, which is optimised and kept. A signature
    counts arrays by dtype and shape, in lists, tuples and dicts too. It counts variables by
    identity, and all other arguments by value.

    Once there are `max_traces` signatures, the oldest is dropped. `skip_passes` names optimisations
    to leave out. Without `fn`, this returns a decorator.

    A call raises `errors.FailedPreconditionError` if `fn` does what a graph cannot hold, such as
    an `if` on a traced tensor.

    Examples:
        >>> @tfbuf.function
        ... def norm(x):
        ...     return tfbuf.sqrt(tfbuf.sum(x * x))
        >>> norm(tfbuf.asarray([3.0, 4.0])).item()
        5.0
    """
    from tfbuf.graph.functions import Function

    if fn is None:
        return partial(function, max_traces=max_traces, skip_passes=skip_passes)
    return Function(fn, max_traces, skip_passes)


def load_function(data: bytes, /, library: Sequence[bytes] = ()) -> LoadedFunction:
    """Returns a serialised FunctionDef as a function of arrays.

    The FunctionDef may come from `Trace.export` or from TensorFlow, and may call those in
    `library`. The result of a call is a tensor, or a tuple if there are several. A tape
    differentiates a call through the gradient rules of its ops.

    Raises `ValueError` if the bytes are malformed, and `errors.NotFoundError` if they name an op
    that tfbuf lacks.

    Examples:
        >>> x = tfbuf.asarray(3.0)
        >>> cube = tfbuf.load_function(tfbuf.function(lambda x: x * x * x).trace(x).export("cube"))
        >>> cube(x).item(), tfbuf.grad(cube)(x).item()
        (27.0, 27.0)
    """
    from tfbuf.graph.loading import LoadedFunction

    return LoadedFunction(data, library)
