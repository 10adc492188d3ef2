"""Runs, once, the nodes whose inputs are all constants."""

from math import prod

from tfbuf.graph.graphs import COND, Graph
from tfbuf_ext.bindings.base.errors import Error
from tfbuf_ext.bindings.graph.graph_builder import Node
from tfbuf_ext.bindings.ops.dispatch import get_op
from tfbuf_ext.bindings.ops.views import broadcast
from tfbuf_ext.bindings.tensor.tensor import Tensor

# A larger result is not kept for the life of the graph, unless it is no larger than an input.
LARGEST_GROWTH = 1 << 16


def fold_constants(graph: Graph, largest_growth: float = LARGEST_GROWTH) -> None:
    constants = graph.constants
    kept = []
    for node in graph.nodes:
        results = None
        if all(map(constants.__contains__, node.inputs)):
            results = _folded(graph, node, largest_growth)
        if results is None:
            kept.append(node)
        else:
            constants.update(zip(node.outputs, results, strict=True))
    graph.nodes = kept


def _folded(graph: Graph, node: Node, largest_growth: float) -> tuple[Tensor, ...] | None:
    if node.has_effects or node.op == COND:
        return None
    inputs = tuple([graph.constants[value] for value in node.inputs])
    shapes = [graph.types[value].shape for value in node.outputs]
    if node.op in ("Fill", "BroadcastTo"):  # which take no room as views
        return (broadcast(inputs[node.op == "Fill"], shapes[0]),)
    held = [x.size for x in inputs if 0 not in x.strides]
    if sum(map(prod, shapes)) > max([largest_growth, *held]):
        return None
    try:
        return get_op(node.op).evaluate(inputs, node.attrs)
    except Error:
        return None  # it fails if and when it is reached
