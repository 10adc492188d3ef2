"""One trace of a function, and running it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from tfbuf.graph import backward as backward  # which gives bundles their gradient
from tfbuf.graph.arguments import Arguments, Template
from tfbuf.graph.bundles import Bundle, Part
from tfbuf.graph.compiler import compiled, optimised
from tfbuf.graph.evaluator import Evaluator
from tfbuf.graph.inspection import Trace
from tfbuf.graph.journal import Journal
from tfbuf.graph.state.watcher import Findings, Watcher
from tfbuf.graph.tracer import Tracer
from tfbuf_ext.bindings.graph.cached_calls import CachedTrace, Compiled
from tfbuf_ext.bindings.graph.graph_builder import Type
from tfbuf_ext.bindings.tape.recording import Recording, tracked
from tfbuf_ext.bindings.tensor.tensor import Tensor


def record(
    name: str,
    function: Callable[..., Any],
    arguments: Arguments,
    watched: Sequence[bool],
    journal: Journal | None,
    may_skip_branches: bool,
) -> tuple[Part, Template, Findings]:
    """Runs the function under a new tracer. With no journal, users' ops run on examples."""
    for tensor in arguments.tensors:
        if tensor._symbol is not None:
            tensor._symbol.check_outside(tensor)
    tracer = Tracer(name)
    part = Part(tracer)
    watcher = Watcher(name, function, arguments.objects)

    def run() -> Template:
        examples = []
        for tensor, watch in zip(arguments.tensors, watched, strict=True):
            example, value = tracer.argument(tensor, watch)
            examples.append(example)
            part.inputs.append(value)
        results, template = watcher.run(partial(arguments.run, function, examples))
        for result in results:
            part.add_result(result)
        return template

    evaluator = None
    if journal is not None:
        evaluator = Evaluator(tracer, journal, may_give_up=may_skip_branches)
    try:
        return part, tracer.run_open(run, evaluator), watcher.findings()
    finally:
        watcher.close()


class FunctionTrace(CachedTrace):
    assigned: tuple[Tensor, ...]

    def __init__(self, template: Template, findings: Findings, journal: Journal | None) -> None:
        self.guards = findings.guards
        self.labels, self.settings = findings.labels, findings.settings
        self.full_template = template
        self.has_untraced_branch = journal is not None and journal.has_untraced_branch
        self.result_types: dict[Hashable, list[Type]] = journal.result_types if journal else {}

    def suits(self, tapes: Sequence[Recording]) -> bool:
        """Whether it can serve a call under these tapes, given that its guards hold."""
        return True

    def run(self, tensors: list[Tensor], journal: Journal | None) -> list[Tensor]:
        raise NotImplementedError


class PlainTrace(FunctionTrace):
    """For calls that nothing records. It keeps only the optimised graph."""

    def __init__(
        self,
        template: Template,
        findings: Findings,
        journal: Journal | None,
        name: str,
        bundle: Bundle,
        skipped_passes: frozenset[str],
    ) -> None:
        super().__init__(template, findings, journal)
        self._graph = optimised(bundle.graphs[0], skipped_passes)
        self._captured, self.assigned = bundle.captured, bundle.assigned
        self.trace = Trace(name, self._graph, bundle.captured, len(bundle.assigned))
        self._compiled = self._compile(self.has_untraced_branch)
        if not (self.has_untraced_branch or self.full_template.changes):
            self.compiled, self.template = self._compiled, self.full_template.result

    def _compile(self, journaled: bool) -> Compiled:
        return Compiled(compiled(self._graph, journaled), self._captured, self.assigned)

    def run(self, tensors: list[Tensor], journal: Journal | None) -> list[Tensor]:
        if journal is None:
            return self._compiled.call(tensors)
        journaled = self._compiled if self.has_untraced_branch else self._compile(True)
        return journal.around(partial(journaled.call, tensors))


class RecordedTrace(FunctionTrace):
    """For calls under a tape. It keeps its tracer, to trace gradients with."""

    def __init__(
        self,
        template: Template,
        findings: Findings,
        journal: Journal | None,
        bundle: Bundle,
        tapes: Sequence[Recording],
    ) -> None:
        super().__init__(template, findings, journal)
        self.bundle, self.assigned = bundle, bundle.assigned
        pairs = zip(bundle.captured, tracked(bundle.captured, tapes), strict=True)
        self._constants = [tensor for tensor, is_tracked in pairs if not is_tracked]

    def suits(self, tapes: Sequence[Recording]) -> bool:
        return True not in tracked(self._constants, tapes) and self.bundle.has_current_gradients()

    def run(self, tensors: list[Tensor], journal: Journal | None) -> list[Tensor]:
        return self.bundle.call(None, tensors, journal)
