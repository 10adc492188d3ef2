"""Lets go of each value at its last use, so that the node which reads it can reuse its buffer."""

from tfbuf.graph.graphs import Graph


def plan_memory(graph: Graph) -> None:
    needed_later = {*graph.outputs, *graph.inputs, *graph.constants}
    for position in reversed(range(len(graph.nodes))):
        node = graph.nodes[position]
        dying = []
        for value in node.inputs + node.outputs:
            if value not in needed_later:
                needed_later.add(value)
                dying.append(value)
        graph.releases[position] = tuple(dying)
