"""A traced function: finding the trace for a call, or making one."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property, update_wrapper
from types import MethodType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from tfbuf.graph import cache, pickling, verdicts
from tfbuf.graph.arguments import Arguments, Template
from tfbuf.graph.differentiable_calls import DifferentiableCall
from tfbuf.graph.holdings import drop_examples
from tfbuf.graph.inspection import Trace
from tfbuf.graph.journal import Journal
from tfbuf.graph.retracing import Retracing
from tfbuf.graph.state.watcher import Findings
from tfbuf.graph.traces import FunctionTrace, PlainTrace, RecordedTrace, record
from tfbuf_ext.bindings.base.errors import BadState, BadType, BadValue, escaped, quoted
from tfbuf_ext.bindings.graph.cached_calls import CachedCalls
from tfbuf_ext.bindings.graph.plans import PASS_NAMES, SizesChanged, TraceOutgrown
from tfbuf_ext.bindings.ops.views import duplicate
from tfbuf_ext.bindings.tape.recording import Recording, active_tapes, tracked
from tfbuf_ext.bindings.tensor.races import was_written_since
from tfbuf_ext.bindings.tensor.recorders import is_recording, unrecorded
from tfbuf_ext.bindings.tensor.tensor import Tensor, tick
from tfbuf_ext.bindings.tensor.tracing import current_tracer
from tfbuf_ext.bindings.tensor.updates import updating

# A function may set itself up in the first, and be compared with itself in the next two.
_TRACES_TO_SETTLE = 3


Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned", covariant=True)
Rest = ParamSpec("Rest")
Instance = TypeVar("Instance")


class Function(CachedCalls, Generic[Parameters, Returned]):
    """What `tfbuf.function` returns. Call it as you would the function that it was made from.

    Examples:
        >>> double = tfbuf.function(lambda x: 2 * x)
        >>> double(tfbuf.asarray([1, 2])).tolist()
        [2, 4]
    """

    if TYPE_CHECKING:

        def __call__(self, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Returned: ...

    def __init__(self, fn: Callable[..., Any], max_traces: int, skip_passes: Iterable[str]) -> None:
        if not callable(fn):
            raise BadType(f"function: {type(fn).__name__} is not callable")
        if not isinstance(max_traces, int) or max_traces < 1:
            raise BadValue(
                f"function: max_traces must be a positive integer, not {quoted(max_traces)}"
            )
        skipped = frozenset([skip_passes] if isinstance(skip_passes, str) else skip_passes)
        if unknown := skipped.difference(PASS_NAMES):
            raise BadValue(
                f"function: no pass is named {quoted(min(unknown, key=str))}; "
                f"there are: {', '.join(PASS_NAMES)}"
            )
        update_wrapper(self, fn, updated=())
        self._fn = fn
        self._name = str(getattr(fn, "__name__", type(fn).__name__))
        self._max_traces = max_traces
        self._skipped = skipped
        self._retracing = Retracing(self._name)

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: Function[Concatenate[Instance, Rest], Returned],
        instance: Instance,
        owner: type | None = None,
    ) -> Callable[Rest, Returned]: ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        self._is_method = True
        return MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<tfbuf.function {escaped(self._name)}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        options = {"max_traces": self._max_traces, "skip_passes": sorted(self._skipped)}
        return pickling.reduce_function(self, self._fn, options)

    @cached_property
    def _stand_in(self) -> Callable[..., Any]:
        return pickling.stand_in_for(self._fn)

    def trace(self, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Trace:
        """Returns the optimised graph that a call with these arguments runs, without running it.

        Examples:
            >>> tfbuf.function(lambda x: x * 1 + x).trace(tfbuf.ones(2)).op_names()
            ['AddV2']
        """
        if current_tracer() is not None:
            raise BadState(f"{self._name}.trace cannot be called from within a traced function")
        arguments = Arguments(args, kwargs, self._is_method)
        entry = cache.entry_for(self._cache, arguments.key, arguments.objects, self._max_traces)
        found: PlainTrace | None = entry.find(self._fn, arguments.objects)
        if found is not None and not found.may_be_outgrown:
            return found.trace
        entry.remove(found)
        for _ in range(_TRACES_TO_SETTLE):
            with unrecorded():
                traced = self._make_trace(arguments, entry, None, None, False)
            if entry.attempt is None or entry.attempt.is_chronic:
                break
        assert isinstance(traced, PlainTrace)
        return traced.trace

    def _call_in_python(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        arguments = Arguments(args, kwargs, self._is_method)
        if current_tracer() is not None:
            # It becomes part of the outer graph, where copies cost nothing.
            results, template = arguments.run(self._fn, arguments.tensors)
            return arguments.finish(template, list(map(duplicate, results)))
        tapes = active_tapes() if is_recording() else None
        key: Hashable = arguments.key
        if tapes is not None:
            key = (key, bool(tapes), tracked(arguments.tensors, tapes))
        objects = arguments.objects
        entry = self._cache.get(key) or cache.owned_entry(self, key, objects)
        entry = entry or cache.entry_for(self._cache, key, objects, self._max_traces)
        found: FunctionTrace | None = entry.find(self._fn, objects)
        if found is not None and not found.suits(tapes or ()):
            entry.remove(found)
            found = None
        if found is not None and not found.may_be_outgrown:
            return arguments.finish(found.full_template, found.run(arguments.tensors, None))
        template, results = self._run_or_trace(arguments, entry, found, tapes)
        if tapes and entry.is_new:
            cache.hand_over_if_cyclic(self, key, entry, objects, self._max_traces)
        return arguments.finish(template, results)

    def _run_or_trace(
        self,
        arguments: Arguments,
        entry: cache.SignatureTraces,
        found: FunctionTrace | None,
        tapes: Sequence[Recording] | None,
    ) -> tuple[Template, list[Tensor]]:
        """`found`, if there is one, may lack a branch that this call takes, or have other sizes."""
        journal = Journal()
        if found is not None:
            try:
                return found.full_template, found.run(arguments.tensors, journal)
            except TraceOutgrown as outgrown:
                journal.result_types = found.result_types
                entry.remove(found)
                entry.has_changing_sizes = isinstance(outgrown, SizesChanged)
        for attempt in range(verdicts.MOST_TRACES_IN_A_CALL):
            try:
                return self._trace_and_run(arguments, entry, tapes, journal, attempt == 0)
            except TraceOutgrown:  # the plan rounded a predicate otherwise, or a thread changed it
                entry.traces = ()
        raise verdicts.unsteady_sizes(self._name)

    def _trace_and_run(
        self,
        arguments: Arguments,
        entry: cache.SignatureTraces,
        tapes: Sequence[Recording] | None,
        journal: Journal,
        may_skip_branches: bool,
    ) -> tuple[Template, list[Tensor]]:
        start = tick()
        journal.position, journal.has_untraced_branch = 0, False
        traced = self._make_trace(arguments, entry, tapes, journal, may_skip_branches)
        journal.position = 0
        if not (journal.entries or traced.may_be_outgrown):
            return traced.full_template, traced.run(arguments.tensors, None)
        with updating(traced.assigned):
            if was_written_since(traced.assigned, start):
                journal.entries = []  # or the other thread's update could be lost
            return traced.full_template, traced.run(arguments.tensors, journal)

    def _make_trace(
        self,
        arguments: Arguments,
        entry: cache.SignatureTraces,
        tapes: Sequence[Recording] | None,
        journal: Journal | None,
        may_skip_branches: bool,
    ) -> FunctionTrace:
        """Runs the user's function, and puts the trace in the entry if it can be kept."""
        objects = arguments.objects
        if entry.attempt_count != 1:  # any function may need a second trace to settle
            cause = entry.why_stale(self._fn, objects)
            self._retracing.note(self._call_count, arguments, cause, self._is_method)
        undisturbed = entry.undisturbed_attempt(self._fn, objects)
        watched = tracked(arguments.tensors, tapes or ())
        part, template, findings = record(
            self._name, self._fn, arguments, watched, journal, may_skip_branches
        )
        callee = DifferentiableCall([part], self._skipped)
        traced: FunctionTrace
        if tapes is None:
            traced = PlainTrace(template, findings, journal, callee, self._name)
        else:
            traced = RecordedTrace(template, findings, journal, callee, tapes)
            drop_examples([part.tracer.tape])
        entry.attempt = self._judge(arguments, entry, undisturbed, callee, traced, findings)
        entry.attempt_count = 0 if entry.attempt is None else entry.attempt_count + 1
        if entry.attempt is None:
            entry.add(traced, self._fn, objects)
        return traced

    def _judge(
        self,
        arguments: Arguments,
        entry: cache.SignatureTraces,
        undisturbed: verdicts.Attempt | None,
        callee: DifferentiableCall,
        traced: FunctionTrace,
        findings: Findings,
    ) -> verdicts.Attempt | None:
        verdicts.check_state(self._name, findings, undisturbed)
        # A tensor that it made and stored where no guard looks will be captured by the next trace.
        if callee.parts[0].tracer.scope.live_constants and entry.attempt is None:
            return verdicts.Attempt(findings, None, False)
        if not (findings.changed or findings.unwatchable or findings.needs_second_trace):
            return None
        digest = None
        if not (traced.may_be_outgrown or findings.has_input):
            leaves = arguments.leaves(traced.full_template)
            with unrecorded():
                digest = verdicts.digest_of(callee.graphs[0], callee.captured, leaves)
        return verdicts.judge(self._name, findings, digest, undisturbed)
