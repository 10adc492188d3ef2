"""The values that a call really computes, for the user's ops that run while it is traced.

A tracer's examples will not do: they miss assignments, and the results of branches. So the nodes
that an op's inputs need are run here, and only in a function that has such an op.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice
from typing import Any

from tfbuf.graph.compiler import compiled
from tfbuf.graph.graphs import Graph, Value
from tfbuf.graph.journal import Journal
from tfbuf_ext.bindings.graph.cached_calls import run_program
from tfbuf_ext.bindings.graph.graph_builder import Node
from tfbuf_ext.bindings.graph.tracer_blocks import untraced
from tfbuf_ext.bindings.ops.views import duplicate
from tfbuf_ext.bindings.tensor.tensor import Tensor
from tfbuf_ext.bindings.tensor.tracing import current_tracer


class Evaluator:
    """For one opening of a tracer. Make it just before, while the tracer around it is current.

    A branch is reached if `predicate` has the value `side`. If it is not and `may_give_up`, a
    user's op ends its tracing.
    """

    def __init__(
        self,
        tracer: Any,
        journal: Journal,
        predicate: Tensor | None = None,
        side: bool = True,
        may_give_up: bool = False,
    ) -> None:
        self.journal = journal
        self.may_give_up = may_give_up
        self.has_given_up = False  # in case the user's code catches the exception
        # The tensor that each input stands for, which may itself be traced by the outer tracer.
        self.given: dict[Value, Tensor] = {}
        self._tracer = tracer
        self._outer = current_evaluator()
        # The node and the side of each `cond` around it, which a later trace finds the same.
        self.path: tuple[int, ...] = ()
        if self._outer is not None:
            self.path = (*self._outer.path, len(self._outer._tracer.nodes), side)
        self._predicate, self._side = predicate, side
        self._known: dict[Value, Tensor] = {}
        self._captured_count = 0

    def is_reached(self) -> bool:
        if self._outer is not None and not self._outer.is_reached():
            return False
        if self._predicate is None:
            return True
        predicate = self._from_outside(self._predicate)
        with untraced():
            return bool(predicate) == self._side

    def remember(self, values: Iterable[Value], tensors: Iterable[Tensor]) -> None:
        with untraced():
            self._known.update(zip(values, map(duplicate, tensors), strict=True))

    def values(self, wanted: Sequence[Value]) -> list[Tensor]:
        missing = [value for value in wanted if not self._has(value)]
        if missing:
            self._run([], missing)
        return list(map(self._get, wanted))

    def run_last_node(self) -> None:
        """For a `cond` that has effects, which must happen in their turn."""
        node = self._tracer.nodes[-1]
        self._run([node], node.inputs)

    def _has(self, value: Value) -> bool:
        captured = self._tracer.captured
        if len(captured) > self._captured_count:
            for tensor, stand_in, _ in islice(captured.values(), self._captured_count, None):
                self.given.setdefault(stand_in, tensor)
            self._captured_count = len(captured)
        return value in self._known or value in self.given or value in self._tracer.constants

    def _get(self, value: Value) -> Tensor:
        if value in self._known:
            return self._known[value]
        if value in self.given:
            return self._from_outside(self.given[value])
        constant: Tensor = self._tracer.constants[value]
        return constant

    def _from_outside(self, tensor: Tensor) -> Tensor:
        if self._outer is None:
            return tensor
        return self._outer.values([self._outer._tracer.value_of(tensor)])[0]

    def _run(self, nodes: list[Node], wanted: Sequence[Value]) -> None:
        """Runs `nodes`, after the older ones that give the values which are wanted."""
        read = set(wanted)
        missing = {value for value in read if not self._has(value)}
        for node in reversed(self._tracer.nodes):
            if not missing:
                break
            if not missing.isdisjoint(node.outputs):
                nodes.append(node)
                read.update(node.inputs)
                missing.difference_update(node.outputs)
                missing.update(value for value in node.inputs if not self._has(value))
        # All are kept, or a long chain would be run from its start for each op along it.
        outputs = [value for node in nodes for value in node.outputs]
        inputs = list(read.difference(outputs))
        tensors = list(map(self._get, inputs))
        with untraced():
            program = compiled(Graph(self._tracer.types, {}, inputs, nodes[::-1], outputs), True)
            results = self.journal.around(partial(run_program, program, tensors))
        self._known.update(zip(outputs, results, strict=True))


def current_evaluator() -> Evaluator | None:
    tracer = current_tracer()
    return None if tracer is None else tracer.evaluator
