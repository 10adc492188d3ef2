"""Rewrites that change no element: not a NaN, an infinity, or the sign of a zero.

So `x * 0`, `x - x` and `x / x` stay, and so does `x + 0.0`, which turns -0.0 into 0.0.
"""

from __future__ import annotations

from math import copysign
from typing import Any

from tfbuf.graph.graphs import Graph, Value, is_uniform
from tfbuf_ext.bindings.exchange.printing import readable
from tfbuf_ext.bindings.graph.graph_builder import Node

_NO_OPS = frozenset(["Identity", "StopGradient"])
# These do nothing if the result has the type of the first input.
_CONVERSIONS = frozenset(["Reshape", "BroadcastTo", "Cast", "TfbufCast", "Bitcast", "Squeeze"])
_INVOLUTIONS = frozenset(["Neg", "TfbufNeg", "LogicalNot", "Invert"])
# For each op: the operand that changes nothing, and the positions where it may stand.
_NEUTRAL: dict[str, tuple[float, tuple[int, ...]]] = {
    "Mul": (1, (0, 1)),
    "RealDiv": (1, (1,)),
    "AddV2": (-0.0, (0, 1)),
    "Add": (-0.0, (0, 1)),
    "Sub": (0.0, (1,)),
    "LogicalAnd": (True, (0, 1)),
    "LogicalOr": (False, (0, 1)),
}


def simplify(graph: Graph) -> None:
    replaced: dict[Value, Value] = {}
    makers: dict[Value, Node] = {}
    # The one element of each constant that has no others.
    elements = {value: readable(x).item(0) for value, x in graph.constants.items() if is_uniform(x)}
    kept = []
    for node in graph.rewritten(replaced):
        if node.op == "Reshape" and (maker := makers.get(node.inputs[0])) and maker.op == "Reshape":
            node = node.reading((maker.inputs[0], node.inputs[1]))
        same = _same_value(graph, node, makers, elements)
        if same is not None and graph.types[same] == graph.types[node.outputs[0]]:
            replaced[node.outputs[0]] = same
        else:
            kept.append(node)
            if node.outputs:
                makers[node.outputs[0]] = node
    graph.nodes = kept


def _same_value(
    graph: Graph, node: Node, makers: dict[Value, Node], elements: dict[Value, Any]
) -> Value | None:
    """An earlier value that equals the node's result, provided that it has the same type."""
    op, inputs = node.op, node.inputs
    if op in _NEUTRAL:
        neutral, positions = _NEUTRAL[op]
        for position in positions:
            if inputs[position] in elements and _is_exactly(elements[inputs[position]], neutral):
                return inputs[1 - position]
    elif op in _NO_OPS or op in _CONVERSIONS:
        return inputs[0]
    elif op in _INVOLUTIONS:
        maker = makers.get(inputs[0])
        return maker.inputs[0] if maker is not None and maker.op == op else None
    elif op == "SelectV2":
        condition = True if inputs[1] == inputs[2] else elements.get(inputs[0])
        return None if condition is None else inputs[1 if condition else 2]
    elif op == "Transpose" and inputs[1] in graph.constants:
        order = graph.constants[inputs[1]].tolist()
        return inputs[0] if order == list(range(len(order))) else None
    return None


def _is_exactly(element: Any, neutral: float) -> bool:
    if isinstance(element, float):
        return element == neutral and copysign(1, element) == copysign(1, neutral)
    # A complex product with 1 makes NaN of an infinity's other part.
    return isinstance(element, int) and element == neutral
