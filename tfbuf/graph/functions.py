"""A traced function: tracing once for each signature, and calling what was traced."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import update_wrapper
from types import MethodType
from typing import Any, NamedTuple

from tfbuf.graph import locks
from tfbuf.graph.bundles import Bundle, Part
from tfbuf.graph.compiler import compiled, optimised
from tfbuf.graph.inspection import Trace
from tfbuf.graph.passes import PASSES
from tfbuf.graph.tracer import Tracer
from tfbuf.tape import trees
from tfbuf_ext.cached_calls import SLOT, CachedCalls, Compiled, fill, is_array, signature
from tfbuf_ext.convert import as_tensor
from tfbuf_ext.errors import BadState, BadType, BadValue
from tfbuf_ext.recorders import unrecorded
from tfbuf_ext.recording import active_tapes
from tfbuf_ext.tensor import Tensor
from tfbuf_ext.tracing import current_tracer
from tfbuf_ext.views import duplicate

Args = tuple[Any, ...]
Kwargs = dict[str, Any]

# In the cache, for a signature whose first trace was not kept.
_TRIED = object()


class _Recorded(NamedTuple):
    """A trace for calls under a tape. `constants` are the captured tensors that no tape knew."""

    bundle: Bundle
    template: Any
    constants: list[Tensor]


class Function(CachedCalls):
    """What `tfbuf.function` returns."""

    def __init__(self, fn: Callable[..., Any], max_traces: int, skip_passes: Iterable[str]) -> None:
        if not callable(fn):
            raise BadType(f"function: {type(fn).__name__} is not callable")
        if not isinstance(max_traces, int) or max_traces < 1:
            raise BadValue(f"function: max_traces must be a positive integer, not {max_traces!r}")
        skipped = frozenset([skip_passes] if isinstance(skip_passes, str) else skip_passes)
        if unknown := skipped.difference(dict(PASSES)):
            raise BadValue(
                f"function: no pass is named {min(unknown, key=str)!r}; "
                f"there are: {', '.join(dict(PASSES))}"
            )
        update_wrapper(self, fn, updated=())
        self._fn = fn
        self._name = getattr(fn, "__name__", type(fn).__name__)
        self._max_traces = max_traces
        self._skipped = skipped

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<tfbuf.function {self._name}>"

    def __reduce__(self) -> str:
        return str(getattr(self, "__qualname__", self._name))  # by name, like any function

    def trace(self, /, *args: Any, **kwargs: Any) -> Trace:
        """The graph that a call with these arguments runs. It does not run it."""
        if current_tracer() is not None:
            raise BadState(f"{self._name}.trace cannot be called from within a traced function")
        tensors: list[Tensor] = []
        key = signature(args, kwargs, tensors)
        with unrecorded():
            entry = self._cache.get(key) or self._compile(key, args, kwargs, tensors)
        trace: Trace = entry.graph
        return trace

    def _compile(self, key: Hashable, args: Args, kwargs: Kwargs, tensors: list[Tensor]) -> Any:
        with unrecorded():
            bundle, template = self._traced(args, kwargs, tensors, [False] * len(tensors))
        graph = optimised(bundle.graphs[0], self._skipped)
        trace = Trace(self._name, graph, bundle.captured, len(bundle.assigned))
        entry = Compiled(compiled(graph), bundle.captured, bundle.assigned, template, trace)
        self._store(key, entry, bundle)
        return entry

    def _call_observed(self, args: Args, kwargs: Kwargs) -> Any:
        tensors: list[Tensor] = []
        key = signature(args, kwargs, tensors)
        if current_tracer() is not None:
            # It becomes part of the outer graph, where copies cost nothing.
            results, template = self._run_python(args, kwargs, tensors)
            return fill(template, map(duplicate, results))
        tapes = active_tapes()

        def is_tracked(tensor: Tensor) -> bool:
            return any(tape.tracks(tensor) for tape in tapes)

        watched = tuple(map(is_tracked, tensors))
        key = (_Recorded, key, watched, bool(tapes))
        entry = self._cache.get(key)
        if entry is None or any(map(is_tracked, entry.constants)):
            bundle, template = self._traced(args, kwargs, tensors, watched)
            entry = _Recorded(bundle, template, [x for x in bundle.captured if not is_tracked(x)])
            self._store(key, entry, bundle)
        return fill(entry.template, iter(entry.bundle.call(None, tensors)))

    def _traced(
        self, args: Args, kwargs: Kwargs, tensors: list[Tensor], watched: Sequence[bool]
    ) -> tuple[Bundle, Any]:
        for tensor in tensors:
            if tensor._symbol is not None:
                tensor._symbol.check_outside(tensor)
        tracer = Tracer(self._name)
        part = Part(tracer)
        with tracer.opened():
            examples = []
            for tensor, watch in zip(tensors, watched, strict=True):
                example, value = tracer.argument(tensor, watch)
                examples.append(example)
                part.inputs.append(value)
            results, template = self._run_python(args, kwargs, examples)
            for result in results:
                part.add_result(result)
        return Bundle([part], self._skipped), template

    def _run_python(
        self, args: Args, kwargs: Kwargs, tensors: list[Tensor]
    ) -> tuple[list[Tensor], Any]:
        """The tensors that it returns, and a template that holds the rest of the result."""
        given = iter(tensors)
        leaves = [next(given) if is_array(x) else x for x in trees.leaves((args, kwargs))]
        args, kwargs = trees.rebuild((args, kwargs), leaves)
        returned = self._fn(*args, **kwargs)
        results = []
        leaves = trees.leaves(returned)
        for position, leaf in enumerate(leaves):
            if isinstance(leaf, Tensor) or is_array(leaf):
                results.append(as_tensor(leaf))
                leaves[position] = SLOT
        return results, trees.rebuild(returned, leaves)

    def _store(self, key: Hashable, entry: object, bundle: Bundle) -> None:
        """A first trace is not kept if a constant that it made has outlived it.

        That may be a weight that is made on first use, which the next trace will capture.
        """
        with locks.storing:
            is_first = self._cache.pop((_TRIED, key), None) is None and key not in self._cache
            if is_first and bundle.parts[0].tracer.scope.live_constants:
                key, entry = (_TRIED, key), _TRIED
            self._cache[key] = entry
            if len(self._cache) > self._max_traces:
                del self._cache[next(iter(self._cache))]
