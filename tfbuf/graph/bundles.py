"""Calls that a tape can differentiate: of a function, or of one of a `cond`'s two branches.

A bundle is one stretch of one tracer, or of both branches' tracers, with the same inputs and
outputs. A tape sees a call of it as a single op. That op's gradient is another bundle, traced by
opening the tracers again and walking their own tapes, so that custom gradients and masks work as
they do eagerly, to any order, and the user's function does not run again.

A backward graph computes again what it needs of the forward one, except for the residuals: results
that are dear, or that may differ the second time. The forward call hands those over.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from tfbuf import _dtypes as dtypes
from tfbuf.graph import locks
from tfbuf.graph.compiler import compiled, optimised
from tfbuf.graph.graphs import COND, Graph, Value
from tfbuf.graph.tracer import Tracer
from tfbuf.tape import cotangents
from tfbuf.tape.cotangents import Cotangent, filled, value_of
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.backward import walk
from tfbuf_ext.cached_calls import check_apart, run_program
from tfbuf_ext.convert import asarray
from tfbuf_ext.dispatch import define_op
from tfbuf_ext.graph_builder import Node, Type
from tfbuf_ext.program import Program
from tfbuf_ext.recorders import tell_recorders, unrecorded
from tfbuf_ext.recording import active_tapes
from tfbuf_ext.sharing import require_writable, write
from tfbuf_ext.tensor import Tensor
from tfbuf_ext.tracing import current_tracer

_DEAR_OPS = frozenset([COND, "MatMul", "BatchMatMulV2", "TfbufNumpyMatmul"])

# The forms of a cotangent, which are also the number of tensors in it.
_ABSENT, _PLAIN, _MASKED = range(3)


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
        self._skipped_passes = skipped_passes
        self._program: Program | None = None
        self._gradients: dict[Hashable, tuple[Bundle, list[int]]] = {}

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

    def call(self, predicate: Tensor | None, given: Sequence[Tensor]) -> list[Tensor]:
        """Runs the graph, or adds it to the open trace, and tells the tapes."""
        inputs = [*given, *self.captured]
        check_apart(self.assigned, given)
        for variable in self.assigned:
            require_writable(variable)
        tracer = current_tracer()
        outputs = self._run(inputs) if tracer is None else self._add_to(tracer, predicate, inputs)
        first_assigned = len(outputs) - len(self.assigned)
        results = outputs[: self.result_count]
        tapes = active_tapes()
        wanted = tuple([any(tape.tracks(tensor) for tape in tapes) for tensor in inputs])
        attrs = {
            "bundle": self,
            "predicate": None if predicate is None else _kept(predicate),
            "residuals": outputs[self.result_count : first_assigned],
            "wanted": wanted,
        }
        # Before the assignments, so that the tapes save what the variables were.
        tell_recorders(CALL, tuple(inputs), attrs, tuple(results))
        for variable, value in zip(self.assigned, outputs[first_assigned:], strict=True):
            write(variable, value)
        return results

    def _run(self, inputs: list[Tensor]) -> list[Tensor]:
        if self._program is None:
            self._program = compiled(optimised(self.graphs[0], self._skipped_passes))
        return run_program(self._program, inputs)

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
        return [tracer.tensor_for(value) for value in node.outputs]

    def gradient(
        self, incoming: Sequence[Cotangent | None], wanted: tuple[bool, ...]
    ) -> tuple[Bundle, list[int]]:
        """The bundle that pulls cotangents of these forms back, and the forms of its results."""
        key = (tuple(map(_form_of, incoming)), wanted)
        with locks.reopening:
            if key not in self._gradients:
                self._gradients[key] = self._trace_gradient(incoming, wanted)
            return self._gradients[key]

    def _trace_gradient(
        self, incoming: Sequence[Cotangent | None], wanted: tuple[bool, ...]
    ) -> tuple[Bundle, list[int]]:
        parts = [Part(part.tracer, part.inputs + part.residuals) for part in self.parts]
        pulled = [_pull(*pair, incoming, wanted) for pair in zip(self.parts, parts, strict=True)]
        forms = []
        for alternatives in zip(*pulled, strict=True):
            found = set(map(_form_of, alternatives))
            forms.append(found.pop() if len(found) == 1 else _MASKED)
        for part, results in zip(parts, pulled, strict=True):
            with part.tracer.opened():
                for value, result, form in zip(part.inputs, results, forms, strict=False):
                    for tensor in _in_form(result, form, part.tracer.types[value]):
                        part.add_result(tensor)
        return Bundle(parts, self._skipped_passes, is_gradient=True), forms


def _kept(predicate: Tensor) -> Tensor:
    with unrecorded():
        return predicate.copy()


def _form_of(cotangent: Cotangent | None) -> int:
    return len(_tensors_in(cotangent))


def _tensors_in(cotangent: Cotangent | None) -> tuple[Tensor, ...]:
    if cotangent is None:
        return ()
    return cotangent if isinstance(cotangent, tuple) else (cotangent,)


def _in_form(cotangent: Cotangent | None, form: int, kind: Type) -> tuple[Tensor, ...]:
    """Where the branches' cotangents differ in form, both give a masked one."""
    if _form_of(cotangent) == form:
        return _tensors_in(cotangent)
    if cotangent is None:
        return filled(0, kind.shape, kind.dtype), filled(0, kind.shape, dtypes.bool)
    return value_of(cotangent), filled(1, kind.shape, dtypes.bool)


def _pull(
    forward: Part, backward: Part, incoming: Sequence[Cotangent | None], wanted: Sequence[bool]
) -> list[Cotangent | None]:
    """Traces the walk of the forward part's tape. The cotangents become inputs of `backward`."""
    tracer = forward.tracer
    assert tracer.tape is not None
    with tracer.opened():
        seeds = []
        for slot, cotangent in zip(forward.slots, incoming, strict=True):
            examples = []
            for position, tensor in enumerate(_tensors_in(cotangent)):
                example, value = tracer.argument(tensor, watch=position == 0)
                examples.append(example)
                backward.inputs.append(value)
            if examples and slot is not None:
                seeds.append((slot, examples[0] if len(examples) == 1 else tuple(examples)))
        slots = {value: slot for slot, value in tracer.watched.items()}
        sources = [
            slots.get(value) if is_wanted else None
            for value, is_wanted in zip(forward.inputs, wanted, strict=True)
        ]
        return walk(tracer.tape, seeds, sources, cotangents, False)


def _call_gradient(
    g: Any,
    inputs: list[Tensor],
    bundle: Bundle,
    predicate: Tensor | None,
    residuals: list[Tensor],
    wanted: tuple[bool, ...],
) -> list[Cotangent | None]:
    incoming = [g] if bundle.result_count == 1 else g
    backward, forms = bundle.gradient(incoming, wanted)
    seeds = [tensor for cotangent in incoming for tensor in _tensors_in(cotangent)]
    results = iter(backward.call(predicate, [*inputs, *residuals, *seeds]))
    gradients: list[Cotangent | None] = []
    for form in forms:
        if form == _MASKED:
            gradients.append((next(results), next(results)))
        else:
            gradients.append(None if form == _ABSENT else next(results))
    return gradients


def _call(*inputs: Tensor, bundle: Bundle, predicate: Tensor | None, **_: object) -> Any:
    return tuple(bundle.call(predicate, inputs[: len(inputs) - len(bundle.captured)]))


CALL = define_op("TfbufCall", _call, runs_numpy=False)
define_gradient(CALL, joint=_call_gradient, kind="masked")
