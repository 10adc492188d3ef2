"""The values that a call really computes, for the ops that need them while it is traced.

Those are users' ops, and ops whose results are sized by the data. A tracer's examples will not do:
they miss assignments, and the results of branches. So the nodes that such an op's inputs need are
run here.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from tfbuf.graph.journal import Journal, UntracedBranch
from tfbuf_ext.bindings.graph.cached_calls import run_plan
from tfbuf_ext.bindings.graph.graph import Graph, Node
from tfbuf_ext.bindings.graph.plans import PASS_NAMES, Planner
from tfbuf_ext.bindings.graph.tracer_blocks import untraced
from tfbuf_ext.bindings.ops.views import duplicate
from tfbuf_ext.bindings.tensor.tensor import Tensor
from tfbuf_ext.bindings.tensor.tracing import current_tracer


class Evaluator:
    """For one opening of a tracer. Make it just before, while the tracer around it is current.

    A branch is reached if `predicate` has the value `side`. If it is not and `may_give_up`, a
    user's op ends its tracing, and so does an error that this call's sizes may have caused.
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
        self.given: dict[int, Tensor] = {}
        self._tracer = tracer
        self._graph: Graph = tracer.graph
        self._outer = current_evaluator()
        # The node and the side of each `cond` around it, which a later trace finds the same.
        self.path: tuple[int, ...] = ()
        if self._outer is not None:
            self.path = (*self._outer.path, self._outer._graph.node_count, side)
        self._predicate, self._side = predicate, side
        self._known: dict[int, Tensor] = {}
        self._captured_count = 0

    def is_reached(self) -> bool:
        if self._outer is not None and not self._outer.is_reached():
            return False
        return (
            self._predicate is None or _is_true(self._from_outside(self._predicate)) == self._side
        )

    def side_taken(self, predicate: Tensor) -> bool | None:
        """For a `cond` in this graph. None if the call does not come to it."""
        if not self.is_reached():
            return None
        return _is_true(self.values([self._tracer.value_of(predicate)])[0])

    def remember(self, values: Iterable[int], tensors: Iterable[Tensor]) -> None:
        with untraced():
            self._known.update(zip(values, map(duplicate, tensors), strict=True))

    def values(self, wanted: Sequence[int]) -> list[Tensor]:
        self._compute(wanted, [])
        return list(map(self._get, wanted))

    def run_last_node(self) -> None:
        """For a `cond` that has effects, which must happen in their turn."""
        node = self._graph.node(self._graph.node_count - 1)
        self._compute(node.inputs, [node])

    def give_up_if_allowed(self) -> None:
        if self.may_give_up:
            self.has_given_up = True
            raise UntracedBranch

    def _has(self, value: int) -> bool:
        captured = self._tracer.captured
        if len(captured) > self._captured_count:
            for tensor, stand_in, _ in islice(captured.values(), self._captured_count, None):
                self.given.setdefault(stand_in, tensor)
            self._captured_count = len(captured)
        return value in self._known or value in self.given

    def _get(self, value: int) -> Tensor:
        if value in self._known:
            return self._known[value]
        if self._has(value):
            return self._from_outside(self.given[value])
        constant = self._graph.constant_of(value)
        assert constant is not None
        return constant

    def _from_outside(self, tensor: Tensor) -> Tensor:
        if self._outer is None:
            return tensor
        return self._outer.values([self._outer._tracer.value_of(tensor)])[0]

    def _compute(self, wanted: Sequence[int], last: list[Node]) -> None:
        """Runs the nodes that the wanted values need, and then `last`, which ends the graph."""
        nodes = list(last)
        feeds, seen, pending = [], set(), list(wanted)
        while pending:
            value = pending.pop()
            if value in seen:
                continue
            seen.add(value)
            if self._has(value):
                feeds.append(value)
            elif (maker := self._graph.maker(value)) is not None:
                nodes.append(maker)
                seen.update(output for output in maker.outputs if not self._has(output))
                pending += maker.inputs
        if not nodes:
            return
        # All are kept, or a long chain would be run from its start for each op along it.
        fetches = [value for node in nodes for value in node.outputs if not self._has(value)]
        tensors = list(map(self._get, feeds))
        first_node = self._graph.node_count - len(last)
        with untraced():
            plan = Planner(self._graph, PASS_NAMES).plan(feeds, fetches, first_node)
            results = run_plan(plan, tensors, self.journal)
        self._known.update(zip(fetches, results, strict=True))


def _is_true(predicate: Tensor) -> bool:
    with untraced():
        return bool(predicate)


def current_evaluator() -> Evaluator | None:
    tracer = current_tracer()
    return None if tracer is None else tracer.evaluator
