"""Drops the nodes that no output depends on, unless they have effects."""

from tfbuf.graph.graphs import Graph


def remove_dead_code(graph: Graph) -> None:
    live = set(graph.outputs)
    kept = []
    for node in reversed(graph.nodes):
        if node.has_effects or not live.isdisjoint(node.outputs):
            kept.append(node)
            live.update(node.inputs)
    graph.nodes = kept[::-1]
