"""Calls that a tape can differentiate: of a function, or of one of a `cond`'s two branches.

A bundle is one stretch of one tracer, or of both branches' tracers, with the same inputs and
outputs. A tape sees a call of it as a single op. That op's gradient is another bundle.

A backward graph computes again what it needs of the forward one, except for the residuals: results
that are dear, or that may differ the second time. The forward call hands those over.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

from tfbuf.graph.compiler import compiled, optimised
from tfbuf.graph.graphs import COND, Graph, Value
from tfbuf.graph.journal import Journal
from tfbuf.graph.tracer import Tracer
from tfbuf_ext.bindings.exchange.convert import asarray
from tfbuf_ext.bindings.graph.cached_calls import check_apart, run_program
from tfbuf_ext.bindings.graph.graph_builder import Node
from tfbuf_ext.bindings.graph.guards import Guards
from tfbuf_ext.bindings.graph.program import Program
from tfbuf_ext.bindings.ops.dispatch import define_op
from tfbuf_ext.bindings.ops.interception import tell_recorders
from tfbuf_ext.bindings.tape.recording import Recording, active_tapes, tracked
from tfbuf_ext.bindings.tensor.races import run_on_saved
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.sharing import save
from tfbuf_ext.bindings.tensor.tensor import Tensor
from tfbuf_ext.bindings.tensor.tracing import current_tracer
from tfbuf_ext.bindings.tensor.updates import updating
from tfbuf_ext.bindings.tensor.writes import require_writable, write

_DEAR_OPS = frozenset([COND, "MatMul", "BatchMatMulV2", "TfbufNumpyMatmul"])


class Part:
    """One tracer's share of a bundle: its nodes from here on, and the older ones that they need."""

    def __init__(self, tracer: Tracer, inputs: Sequence[Value] = ()) -> None:
        self.tracer = tracer
        self.first_node = len(tracer.nodes)
        self.inputs = list(inputs)
        self.results: list[Value] = []
        self.slots: list[int | None] = []
        self.residuals: list[Value] = []

    def add_result(self, tensor: Tensor) -> None:
        tape = self.tracer.tape
        self.results.append(self.tracer.value_of(tensor))
        self.slots.append(None if tape is None else tape.slot_of(tensor))

    def graph(self, outputs: list[Value]) -> Graph:
        tracer = self.tracer
        nodes = tracer.nodes[self.first_node :]
        given = set(self.inputs)
        needed = {value for node in nodes for value in node.inputs}.union(outputs) - given
        older = []
        for node in reversed(tracer.nodes[: self.first_node]):
            if not needed.isdisjoint(node.outputs):
                older.append(node)
                needed.update(value for value in node.inputs if value not in given)
        return Graph(tracer.types, tracer.constants, self.inputs, older[::-1] + nodes, outputs)


class Bundle:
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
        self._programs: dict[bool, Program] = {}
        self.gradients: dict[Hashable, BundleGradient] = {}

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
            for node in () if tracer.tape is None else tracer.nodes[owner.first_node :]:
                for value in node.outputs if self._is_kept(node) else ():
                    for part in self.parts:
                        kind = tracer.types[value]
                        part.residuals.append(value if part is owner else part.tracer.zeros(kind))

    def _is_kept(self, node: Node) -> bool:
        # Only effects matter in a branch, whose stand-ins would cost as much as the work saved.
        return node.has_effects or (len(self.parts) == 1 and node.op in _DEAR_OPS)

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
                "bundle": self,
                "predicate": None if predicate is None else _kept(predicate),
                "given": saved + outputs[self.result_count : first_assigned],
                "wanted": wanted,
            }
            tell_recorders(CALL, tuple(inputs), attrs, tuple(results))
            for variable, value in zip(self.assigned, outputs[first_assigned:], strict=True):
                write(variable, value)
        return results

    def _run(self, inputs: list[Tensor], journal: Journal | None) -> list[Tensor]:
        journaled = journal is not None
        program = self._programs.get(journaled)
        if program is None:
            graph = optimised(self.graphs[0], self.skipped_passes)
            program = self._programs[journaled] = compiled(graph, journaled)
        if journal is None:
            return run_program(program, inputs)
        journal.position = 0
        return journal.around(partial(run_program, program, inputs))

    def _add_to(
        self, tracer: Tracer, predicate: Tensor | None, inputs: list[Tensor]
    ) -> list[Tensor]:
        # A function's gradient can be asked for within a trace. It goes in as both branches.
        first, second = self.graphs[0], self.graphs[-1]
        chooser = asarray(True) if predicate is None else predicate
        node = tracer.add_node(
            COND,
            tuple([tracer.value_of(tensor) for tensor in (chooser, *inputs)]),
            [first.types[value] for value in first.outputs],
            {"branches": (first, second)},
            any(node.has_effects for node in first.nodes + second.nodes),
        )
        if node.has_effects and tracer.evaluator is not None and tracer.evaluator.is_reached():
            tracer.evaluator.run_last_node()
        return [tracer.tensor_for(value) for value in node.outputs]

    def has_current_gradients(self) -> bool:
        """False once a gradient function would read other Python state than it did."""
        for gradient in list(self.gradients.values()):
            backward = gradient.bundle
            if not gradient.is_current() or (
                backward.gradients and not backward.has_current_gradients()
            ):
                return False
        return True


class BundleGradient(NamedTuple):
    """The bundle that pulls cotangents back through another, and the forms of its results."""

    bundle: Bundle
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


def _call(*inputs: Tensor, bundle: Bundle, predicate: Tensor | None, **_: object) -> Any:
    return tuple(bundle.call(predicate, inputs[: len(inputs) - len(bundle.captured)]))


# Its gradient is in `backward.py`.
CALL = define_op("TfbufCall", _call, runs_numpy=False)
