"""The gradient of a differentiable call.

It is traced by opening the call's tracers again and walking their own tapes, so that custom
gradients and masks work as they do eagerly, to any order, without the user's function.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from tfbuf import _dtypes as dtypes
from tfbuf.graph import locks, verdicts
from tfbuf.graph.differentiable_calls import CALL, CallGradient, DifferentiableCall, Part
from tfbuf.graph.evaluator import Evaluator, current_evaluator
from tfbuf.graph.holdings import drop_examples, restore_examples
from tfbuf.graph.journal import UNTRACED_BRANCH, Journal
from tfbuf.graph.state.watcher import Watcher
from tfbuf.tape import cotangents
from tfbuf.tape.cotangents import Cotangent, filled, value_of
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.graph.plans import TraceOutgrown
from tfbuf_ext.bindings.graph.value_types import Type
from tfbuf_ext.bindings.tape.backward import walk
from tfbuf_ext.bindings.tensor.tensor import Tensor
from tfbuf_ext.bindings.tensor.tracing import current_tracer

# The forms of a cotangent, which are also the number of tensors in it.
_ABSENT, _PLAIN, _MASKED = range(3)


class _Request:
    """One backward step through a call of `forward`, on `given`: its inputs and its residuals."""

    def __init__(
        self,
        forward: DifferentiableCall,
        predicate: Tensor | None,
        given: list[Tensor],
        incoming: Sequence[Cotangent | None],
        wanted: tuple[bool, ...],
    ) -> None:
        self.forward = forward
        self.predicate = predicate
        self.given = given
        self.incoming = incoming
        self.wanted = wanted
        self.key = (tuple(map(_form_of, incoming)), wanted)
        self.name = f"the gradient of {forward.parts[0].tracer.scope.name}"

    def trace_alone(self, journal: Journal) -> CallGradient:
        """Outside any other trace, so it has guards of its own, and is the one to tidy up."""
        tapes = [part.tracer.tape for part in self.forward.parts]
        watcher = Watcher(self.name, None)
        watcher.reads_closures = True
        try:
            restore_examples(tapes)
            callee, forms = watcher.run(partial(self.trace, journal))
            findings = watcher.findings()
        finally:
            watcher.close()
            drop_examples(tapes)
        verdicts.check_state(self.name, findings, None)
        # No guard sees the state of foreign code, and gradients' traces are not compared.
        can_be_kept = not (findings.changed or findings.unwatchable or findings.needs_second_trace)
        return CallGradient(callee, forms, findings.guards if can_be_kept else None)

    def trace(self, journal: Journal | None) -> tuple[DifferentiableCall, list[int]]:
        parts = [Part(part.tracer, part.inputs + part.residuals) for part in self.forward.parts]
        pulled = []
        for forward, backward, side in zip(self.forward.parts, parts, (True, False), strict=False):
            evaluator = None
            if journal is not None:
                evaluator = Evaluator(forward.tracer, journal, self.predicate, side)
                evaluator.given.update(zip(backward.inputs, self.given, strict=True))
            pulled.append(
                forward.tracer.run_open(partial(self._pull, forward, backward), evaluator)
            )
        forms = []
        for alternatives in zip(*pulled, strict=True):
            found = set(map(_form_of, alternatives))
            forms.append(found.pop() if len(found) == 1 else _MASKED)
        for part, results in zip(parts, pulled, strict=True):
            part.tracer.run_open(partial(_add_results, part, results, forms))
        return DifferentiableCall(parts, self.forward.skipped_passes, is_gradient=True), forms

    def _pull(self, forward: Part, backward: Part) -> list[Cotangent | None]:
        """Traces the walk of the forward part's tape. Cotangents become inputs of `backward`."""
        tracer = forward.tracer
        assert tracer.tape is not None
        seeds = []
        for slot, cotangent in zip(forward.slots, self.incoming, strict=True):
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
            for value, is_wanted in zip(forward.inputs, self.wanted, strict=True)
        ]
        try:
            return walk(tracer.tape, seeds, sources, cotangents, False)
        except Exception:
            evaluator = tracer.evaluator
            if evaluator is None or not tracer.has_sizes_from_data() or evaluator.is_reached():
                raise
        # The examples of a branch that is not taken need not give the sizes that its tape has.
        # So this stops the first call that takes it, as other sizes would.
        tracer.graph.add_op(UNTRACED_BRANCH, ())
        tracer.graph.fix_sizes(tracer.graph.node_count - 1)
        return [None] * len(sources)


def _form_of(cotangent: Cotangent | None) -> int:
    return len(_tensors_in(cotangent))


def _tensors_in(cotangent: Cotangent | None) -> tuple[Tensor, ...]:
    if cotangent is None:
        return ()
    return cotangent if isinstance(cotangent, tuple) else (cotangent,)


def _add_results(part: Part, results: list[Cotangent | None], forms: list[int]) -> None:
    for value, result, form in zip(part.inputs, results, forms, strict=False):
        for tensor in _in_form(result, form, part.tracer.graph.type_of(value)):
            part.add_result(tensor)


def _in_form(cotangent: Cotangent | None, form: int, kind: Type) -> tuple[Tensor, ...]:
    """Where the branches' cotangents differ in form, both give a masked one."""
    if _form_of(cotangent) == form:
        return _tensors_in(cotangent)
    if cotangent is None:
        return filled(0, kind.shape, kind.dtype), filled(0, kind.shape, dtypes.bool)
    return value_of(cotangent), filled(1, kind.shape, dtypes.bool)


def _gradient_for(
    request: _Request, journal: Journal
) -> tuple[DifferentiableCall, list[int], Journal | None]:
    """Gives the journal back if the call that is to follow must go through it."""
    with locks.reopening:
        if current_tracer() is not None:
            return (*_traced_within(request), None)
        gradient = request.forward.gradients.get(request.key)
        if gradient is None or not gradient.is_current():
            journal.position = 0
            gradient = request.forward.gradients[request.key] = request.trace_alone(journal)
        is_needed = journal.entries or gradient.backward.graphs[0].has_fixed_sizes
        return gradient.backward, gradient.forms, journal if is_needed else None


def _traced_within(request: _Request) -> tuple[DifferentiableCall, list[int]]:
    """Never cached, so that the outer trace hears what the gradient functions read."""
    outer = current_evaluator()
    if outer is None:
        return request.trace(None)
    position = outer.journal.position
    traced = request.trace(outer.journal)
    outer.journal.position = position
    return traced


def _call_gradient(
    g: Any,
    callee: DifferentiableCall,
    predicate: Tensor | None,
    given: list[Tensor],
    wanted: tuple[bool, ...],
) -> list[Cotangent | None]:
    incoming = [g] if callee.result_count == 1 else g
    request = _Request(callee, predicate, given, incoming, wanted)
    inputs = [*given, *(tensor for cotangent in incoming for tensor in _tensors_in(cotangent))]
    journal = Journal()
    for _ in range(verdicts.MOST_TRACES_IN_A_CALL):
        backward, forms, replayed = _gradient_for(request, journal)
        try:
            results = iter(backward.call(predicate, inputs, replayed))
            break
        except TraceOutgrown:
            callee.gradients.pop(request.key, None)
    else:
        raise verdicts.unsteady_sizes(request.name)
    gradients: list[Cotangent | None] = []
    for form in forms:
        if form == _MASKED:
            gradients.append((next(results), next(results)))
        else:
            gradients.append(None if form == _ABSENT else next(results))
    return gradients


define_gradient(CALL, joint=_call_gradient, kind="masked")
