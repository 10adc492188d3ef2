"""Lets go of each value at its last use, so that the node which reads it can reuse its buffer."""

from tfbuf.graph.graphs import Graph


def plan_memory(graph: Graph) -> None:
    needed_later = {*graph.outputs, *graph.inputs, *graph.constants}
    for position in reversed(range(len(graph.nodes))):
        node = graph.nodes[position]
        for value in node.inputs + node.outputs:
            if value not in needed_later:
                needed_later.add(value)
                graph.releases.setdefault(position, []).append(value)
