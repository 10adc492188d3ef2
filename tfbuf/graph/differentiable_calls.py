"""Calls that a tape can differentiate: of a function, or of one of a `cond`'s two branches.

A tape sees such a call as a single op, whose gradient is another such call. Each is made of one
stretch of a tracer's graph, or of a stretch of each branch's, with the same inputs and outputs.

A backward graph computes again what it needs of the forward one, except for the residuals: results
that are costly, or that may differ the second time. The forward call hands those over.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

from tfbuf.graph.journal import Journal
from tfbuf.graph.tracer import Tracer
from tfbuf_ext.bindings.exchange.convert import asarray
from tfbuf_ext.bindings.graph.cached_calls import check_apart, run_plan
from tfbuf_ext.bindings.graph.graph import Graph, Node
from tfbuf_ext.bindings.graph.guards import Guards
from tfbuf_ext.bindings.graph.plans import Plan, Planner
from tfbuf_ext.bindings.ops.interception import tell_recorders
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.tape.recording import Recording, active_tapes, tracked
from tfbuf_ext.bindings.tensor.races import run_on_saved
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.sharing import save
from tfbuf_ext.bindings.tensor.tensor import Tensor
from tfbuf_ext.bindings.tensor.tracing import current_tracer
from tfbuf_ext.bindings.tensor.updates import updating
from tfbuf_ext.bindings.tensor.writes import require_writable, write


class Part:
    """One tracer's share of a call: its nodes from here on, and the older ones that they need."""

    def __init__(self, tracer: Tracer, inputs: Sequence[int] = ()) -> None:
        self.tracer = tracer
        self.first_node = tracer.graph.node_count
        self.inputs = list(inputs)
        self.results: list[int] = []
        self.slots: list[int | None] = []
        self.residuals: list[int] = []

    def add_result(self, tensor: Tensor) -> None:
        tape = self.tracer.tape
        self.results.append(self.tracer.value_of(tensor))
        self.slots.append(None if tape is None else tape.slot_of(tensor))

    def graph(self, outputs: list[int]) -> Graph:
        return self.tracer.graph.part(self.inputs, outputs, self.first_node)


class DifferentiableCall:
    """Its graphs take the parts' inputs and then `captured`.

    They give the results, then the residuals, and then the new value of each of `assigned`.
    """

    def __init__(
        self, parts: Sequence[Part], skipped_passes: frozenset[str], is_gradient: bool = False
    ) -> None:
        self.parts = parts
        self.result_count = len(parts[0].results)
        self.captured = self._share_captures()
        assigned = {id(v): v for part in parts for v in part.tracer.assigned_variables()}
        self.assigned = () if is_gradient else tuple(assigned.values())
        check_apart(self.assigned, self.captured)
        self._share_residuals()
        self.graphs = []
        for part in parts:
            finals = [part.tracer.captured[id(variable)][2].value for variable in self.assigned]
            self.graphs.append(part.graph(part.results + part.residuals + finals))
        self.skipped_passes = skipped_passes
        self._plan: Plan | None = None
        self.gradients: dict[Hashable, CallGradient] = {}

    def _share_captures(self) -> list[Tensor]:
        """Makes what any part has newly captured an input of all."""
        found = {}
        for part in self.parts:
            known = set(part.inputs)
            for key, (tensor, value, _) in part.tracer.captured.items():
                if value not in known:
                    found[key] = tensor
        for part in self.parts:
            part.inputs += map(part.tracer.input_for, found.values())
        return list(found.values())

    def _share_residuals(self) -> None:
        """Each part gives zeros for the others' residuals."""
        for owner in self.parts:
            tracer = owner.tracer
            if tracer.tape is None:
                continue
            kept = filter(self._is_kept, tracer.graph.nodes(owner.first_node))
            for value in [value for node in kept for value in node.outputs]:
                kind = tracer.graph.type_of(value)
                for part in self.parts:
                    part.residuals.append(value if part is owner else part.tracer.zeros(kind))

    def _is_kept(self, node: Node) -> bool:
        # Only effects matter in a branch, whose stand-ins would cost as much as the work saved.
        return node.has_effects or (len(self.parts) == 1 and node.op.is_costly)

    def call(
        self, predicate: Tensor | None, given: Sequence[Tensor], journal: Journal | None = None
    ) -> list[Tensor]:
        """Runs the graph, or adds it to the open trace, and tells the tapes."""
        check_apart(self.assigned, given)
        for variable in self.assigned:
            require_writable(variable)
        with updating(self.assigned):
            inputs = [*given, *self.captured]
            tapes = active_tapes()
            wanted = tracked(inputs, tapes)
            # The run reads what is saved for the gradient, so no thread can write in between.
            saved = _saved(inputs, tapes) if True in wanted else inputs
            tracer = current_tracer()
            if tracer is None:
                outputs = run_on_saved(partial(self._run, saved, journal), saved)
            else:
                outputs = self._add_to(tracer, predicate, inputs)
            first_assigned = len(outputs) - len(self.assigned)
            results = outputs[: self.result_count]
            attrs = {
                "callee": self,
                "predicate": None if predicate is None else _kept(predicate),
                "given": saved + outputs[self.result_count : first_assigned],
                "wanted": wanted,
            }
            tell_recorders(CALL, tuple(inputs), attrs, tuple(results))
            for variable, value in zip(self.assigned, outputs[first_assigned:], strict=True):
                write(variable, value)
        return results

    def plan(self) -> Plan:
        if self._plan is None:
            self._plan = Planner(self.graphs[0], self.skipped_passes).plan()
        return self._plan

    def _run(self, inputs: list[Tensor], journal: Journal | None) -> list[Tensor]:
        if journal is not None:
            journal.position = 0
        return run_plan(self.plan(), inputs, journal)

    def _add_to(
        self, tracer: Tracer, predicate: Tensor | None, inputs: list[Tensor]
    ) -> list[Tensor]:
        # A function's gradient can be asked for within a trace. It goes in as both branches.
        first, second = self.graphs[0], self.graphs[-1]
        chooser = asarray(True) if predicate is None else predicate
        values = [tracer.value_of(tensor) for tensor in (chooser, *inputs)]
        outputs = tracer.graph.add_cond(values, first, second)
        evaluator = tracer.evaluator
        if (first.has_effects or second.has_effects) and evaluator and evaluator.is_reached():
            evaluator.run_last_node()
        return list(map(tracer.tensor_for, outputs))

    def has_current_gradients(self) -> bool:
        """False once a gradient function would read other Python state than it did."""
        for gradient in list(self.gradients.values()):
            backward = gradient.backward
            if not gradient.is_current() or (
                backward.gradients and not backward.has_current_gradients()
            ):
                return False
        return True


class CallGradient(NamedTuple):
    """The call that pulls cotangents back through another, and the forms of its results."""

    backward: DifferentiableCall
    forms: list[int]
    # On what users' gradient functions read. None if it cannot be used again.
    guards: Guards | None

    def is_current(self) -> bool:
        return self.guards is not None and not self.guards.failing(None, [])


def _kept(predicate: Tensor) -> Tensor:
    with unrecorded():
        return predicate.copy()


def _saved(inputs: list[Tensor], tapes: Sequence[Recording]) -> list[Tensor]:
    snapshot = False
    for tape in tapes:
        snapshot |= tape.snapshot
        for tensor in filter(tape.tracks, inputs):
            tape.check_current(tensor)
            tape.watch(tensor)
    return [save(tensor, snapshot) for tensor in inputs]


def _call(
    *inputs: Tensor, callee: DifferentiableCall, predicate: Tensor | None, **_: object
) -> Any:
    return tuple(callee.call(predicate, inputs[: len(inputs) - len(callee.captured)]))


# Its gradient is in `backward.py`.
CALL = define_op("TfbufCall", _call, runs_numpy=False)
