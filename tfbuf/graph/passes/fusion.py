"""Gathers elementwise nodes of one shape into a node that runs them block by block.

A group stays open, and takes in later nodes, until something outside it reads one of its results.
"""

from __future__ import annotations

from collections.abc import Hashable
from itertools import chain
from math import prod

from tfbuf.graph.graphs import COND, FUSED, Graph, Shape, Value
from tfbuf_ext.bindings.graph.graph_builder import Node
from tfbuf_ext.bindings.graph.program import can_fuse
from tfbuf_ext.bindings.ops.dispatch import get_op

# All the inputs of a group are alive at once, so a group takes only a few large ones.
_LARGE = 1 << 14
_MOST_LARGE_INPUTS = 8


def fuse(graph: Graph) -> None:
    _Grouping(graph).run()


class _Group:
    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.members: list[Node] = []
        self.inputs: dict[Value, None] = {}
        self.large_inputs = 0


class _Grouping:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        # Less the reads within a value's own group, as those are found.
        self.uses = [0] * len(graph.types)
        for value in chain(graph.outputs, *[node.inputs for node in graph.nodes]):
            self.uses[value] += 1
        self.open: dict[Shape, _Group] = {}
        self.pending: dict[Value, _Group] = {}
        self.nodes: list[Node] = []
        self.fusable: dict[Hashable, bool] = {}

    def run(self) -> None:
        for node in self.graph.nodes:
            shape = self.graph.types[node.outputs[0]].shape if self.can_fuse(node) else None
            for value in node.inputs:
                group = self.pending.get(value)
                if group is not None and group.shape != shape:
                    self.close(group)
            if shape is not None:
                self.join(node, shape)
                continue
            # What could fail before an effect must still do so.
            for group in list(self.open.values()) if node.has_effects else ():
                self.close(group)
            self.nodes.append(node)
        for group in list(self.open.values()):
            self.close(group)
        self.graph.nodes = self.nodes

    def can_fuse(self, node: Node) -> bool:
        if node.has_effects or node.op == COND or len(node.outputs) != 1:
            return False
        dtypes = [self.graph.types[value].dtype for value in node.inputs]
        key = (node.op, id(node.attrs), *map(id, dtypes))
        answer = self.fusable.get(key)
        if answer is None:
            answer = self.fusable[key] = can_fuse(get_op(node.op), dtypes, node.attrs)
        return answer

    def join(self, node: Node, shape: Shape) -> None:
        group = self.open.get(shape)
        if group is None:
            group = self.open[shape] = _Group(shape)
        for value in node.inputs:
            if value in self.pending:
                self.uses[value] -= 1
            elif value not in group.inputs:
                group.inputs[value] = None
                group.large_inputs += prod(self.graph.types[value].shape) >= _LARGE
        group.members.append(node)
        self.pending[node.outputs[0]] = group
        if group.large_inputs >= _MOST_LARGE_INPUTS:
            self.close(group)

    def close(self, group: _Group) -> None:
        del self.open[group.shape]
        members = group.members
        results = [node.outputs[0] for node in members]
        for value in results:
            del self.pending[value]
        if len(members) == 1:
            self.nodes += members
            return
        outputs = tuple([value for value in results if self.uses[value]] or results[-1:])
        inputs = tuple(group.inputs)
        self.nodes.append(Node(len(self.nodes), FUSED, inputs, outputs, {}, False, tuple(members)))
