"""Keeps one of each set of nodes that compute the same, and one of each small constant."""

from collections.abc import Hashable

from tfbuf.graph.graphs import COND, Graph, Node, Value, contents
from tfbuf_ext.cached_calls import signature
from tfbuf_ext.errors import BadType
from tfbuf_ext.tensor import Tensor

_LARGEST_COMPARED = 256


def merge_duplicates(graph: Graph) -> None:
    replaced: dict[Value, Value] = {}
    firsts: dict[Hashable, Value] = {}
    for value, tensor in graph.used_constants().items():
        if tensor.size <= _LARGEST_COMPARED:
            first = firsts.setdefault(contents(tensor), value)
            if first != value:
                replaced[value] = first
    seen: dict[Hashable, Node] = {}
    kept = []
    for node in graph.rewritten(replaced):
        key = _key(node)
        original = node if key is None else seen.setdefault(key, node)
        if original is node:
            kept.append(node)
        else:
            replaced.update(zip(node.outputs, original.outputs, strict=True))
    graph.nodes = kept


def _key(node: Node) -> Hashable:
    """None for a node that must stay."""
    if node.has_effects or node.op == COND:
        return None
    if not node.attrs:
        return node.op, node.inputs
    arrays: list[Tensor] = []
    try:
        attrs = signature((), node.attrs, arrays)
    except BadType:
        return None
    return None if arrays else (node.op, node.inputs, attrs)
