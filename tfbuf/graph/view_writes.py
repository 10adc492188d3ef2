"""Writing through a view in a graph, whose values never change: the parent gets a new value."""

from __future__ import annotations

from math import prod

from tfbuf.ops.indexing import INDEX, REPLACE
from tfbuf_ext.bindings.exchange.literals import int_vector
from tfbuf_ext.bindings.graph.graph import Node
from tfbuf_ext.bindings.graph.graph_builder import GraphBuilder
from tfbuf_ext.bindings.graph.tracer_blocks import untraced
from tfbuf_ext.bindings.ops.dispatch import get_op

_RESHAPE = get_op("Reshape")


def can_undo(graph: GraphBuilder, view: Node, value: int) -> bool:
    """Whether the parent can be found from a new value of the view that this node made."""
    if view.op.keeps_order:
        return prod(graph.type_of(value).shape) == prod(graph.type_of(view.inputs[0]).shape)
    return view.op is INDEX or (view.op.permutes and graph.constant_of(view.inputs[1]) is not None)


def updated_parent(graph: GraphBuilder, view: Node, parent: int, value: int) -> int:
    """What `parent` becomes when its view becomes `value`."""
    kind = graph.type_of(parent)
    if view.op is INDEX:
        return graph.add_op(REPLACE, (parent, value), view.attrs, [kind])[0]
    op, argument = _RESHAPE, list(kind.shape)
    if view.op.permutes:
        axes = graph.constant_of(view.inputs[1])
        assert axes is not None
        with untraced():
            order = [axis % len(kind.shape) for axis in axes.tolist()]
        op, argument = view.op, [order.index(axis) for axis in range(len(order))]
    return graph.add_op(op, (value, graph.add_frozen(int_vector(argument))), None, [kind])[0]
