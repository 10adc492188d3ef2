"""One trace of a function, and running it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from tfbuf.graph import backward as backward  # which gives differentiable calls their gradient
from tfbuf.graph.arguments import Arguments, Template
from tfbuf.graph.differentiable_calls import DifferentiableCall, Part
from tfbuf.graph.evaluator import Evaluator
from tfbuf.graph.inspection import Trace
from tfbuf.graph.journal import Journal
from tfbuf.graph.state.watcher import Findings, Watcher
from tfbuf.graph.tracer import Tracer
from tfbuf_ext.bindings.graph.cached_calls import CachedTrace, PlannedCall
from tfbuf_ext.bindings.graph.tracer_blocks import untraced
from tfbuf_ext.bindings.graph.value_types import Type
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
    """What a function keeps of one trace."""

    run: Callable[[list[Tensor], Journal | None], list[Tensor]]

    def __init__(
        self,
        template: Template,
        findings: Findings,
        journal: Journal | None,
        callee: DifferentiableCall,
    ) -> None:
        self.guards = findings.guards
        self.labels, self.settings = findings.labels, findings.settings
        self.full_template = template
        self.assigned = callee.assigned
        self.has_untraced_branch = journal is not None and journal.has_untraced_branch
        # Whether a run may stop half way, for the call to be traced again.
        self.may_be_outgrown = self.has_untraced_branch or callee.graphs[0].has_fixed_sizes
        self.result_types: dict[Hashable, list[Type]] = journal.result_types if journal else {}

    def suits(self, tapes: Sequence[Recording]) -> bool:
        """Whether it can serve a call under these tapes, given that its guards hold."""
        return True


class PlainTrace(FunctionTrace):
    """For calls that nothing records. It keeps only the plan."""

    def __init__(
        self,
        template: Template,
        findings: Findings,
        journal: Journal | None,
        callee: DifferentiableCall,
        name: str,
    ) -> None:
        super().__init__(template, findings, journal, callee)
        with untraced():
            plan = callee.plan()
        self.trace = Trace(name, plan.graph, callee.captured, len(callee.assigned))
        planned = PlannedCall(plan, callee.captured, callee.assigned)
        self.run = planned.call
        if not (self.may_be_outgrown or self.full_template.changes):
            self.compiled, self.template = planned, self.full_template.result


class RecordedTrace(FunctionTrace):
    """For calls under a tape. It keeps its tracer, to trace gradients with."""

    def __init__(
        self,
        template: Template,
        findings: Findings,
        journal: Journal | None,
        callee: DifferentiableCall,
        tapes: Sequence[Recording],
    ) -> None:
        super().__init__(template, findings, journal, callee)
        self.callee = callee
        self.run = partial(callee.call, None)
        pairs = zip(callee.captured, tracked(callee.captured, tapes), strict=True)
        self._constants = [tensor for tensor, is_tracked in pairs if not is_tracked]

    def suits(self, tapes: Sequence[Recording]) -> bool:
        return True not in tracked(self._constants, tapes) and self.callee.has_current_gradients()
