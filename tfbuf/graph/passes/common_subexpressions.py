"""Keeps one of each set of nodes that compute the same, and one of each small constant."""

from collections.abc import Hashable

from tfbuf.graph.graphs import COND, Graph, Value
from tfbuf_ext.bindings.graph.graph_builder import LARGEST_COMPARED, Node, contents


def merge_duplicates(graph: Graph) -> None:
    replaced: dict[Value, Value] = {}
    firsts: dict[Hashable, Value] = {}
    for value, tensor in graph.used_constants().items():
        if tensor.size <= LARGEST_COMPARED:
            first = firsts.setdefault(contents(tensor), value)
            if first != value:
                replaced[value] = first
    seen: dict[Hashable, Node] = {}
    kept = []
    for node in graph.rewritten(replaced):
        original = node
        if not node.has_effects and node.op != COND:
            # The builder has made equal attrs one object.
            original = seen.setdefault((node.op, id(node.attrs), *node.inputs), node)
        if original is node:
            kept.append(node)
        else:
            replaced.update(zip(node.outputs, original.outputs, strict=True))
    graph.nodes = kept
