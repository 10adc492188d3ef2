"""Sizes that depend on the data, as those of `x[mask]` and `nonzero(x)` do.

A graph leaves such a size unknown, and so do the ops that carry it on, so one trace serves all.
But the examples have the sizes of the call that is being traced, and Python's code that reads one,
the user's or ours, may build it into the graph. The sizes are then fixed: a run that finds others
stops, and the function is traced again.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tfbuf_ext.bindings.graph.graph_builder import GraphBuilder
from tfbuf_ext.bindings.graph.symbols import Scope
from tfbuf_ext.bindings.graph.value_types import Type, type_of
from tfbuf_ext.bindings.tensor.tensor import Tensor


def without_sizes(example: Tensor) -> Type:
    return Type(example.dtype, (None,) * example.ndim)


class UnknownSizes:
    """Those of one graph."""

    def __init__(self, graph: GraphBuilder, scope: Scope) -> None:
        self._graph = graph
        self._scope = scope
        # For each value that has an unknown size, the type that it has in this call.
        self.present_types: dict[int, Type] = {}
        self._sources: list[int] = []  # the positions of the nodes that the sizes come from

    def affect(self, values: Iterable[int]) -> bool:
        return bool(self.present_types) and not self.present_types.keys().isdisjoint(values)

    def note_last_node(self, examples: Sequence[Tensor | Type], is_source: bool) -> None:
        """A source's sizes do not follow from the shapes of its inputs."""
        node = self._graph.node(self._graph.node_count - 1)
        has_unknown_rank = False
        for value, example in zip(node.outputs, examples, strict=True):
            kind = self._graph.type_of(value)
            if not kind.is_known:
                present = type_of(example) if isinstance(example, Tensor) else example
                self.present_types[value] = present
                has_unknown_rank |= kind.shape is None
        if not self.affect(node.outputs):
            return
        self._scope.has_unknown_sizes = True
        if is_source:
            self._sources.append(node.position)
        if has_unknown_rank:  # all code reads ranks freely
            self.fix()

    def fix(self) -> None:
        for value, kind in self.present_types.items():
            self._graph.set_shape(value, kind)
        for position in self._sources:
            self._graph.fix_sizes(position)
        self.present_types, self._sources = {}, []
        self._scope.has_unknown_sizes = False
