"""From a traced graph to an optimised one, and from that to a program for the native executor."""

from __future__ import annotations

from collections.abc import Collection

from tfbuf.graph.graphs import COND, FUSED, Graph, Value
from tfbuf.graph.journal import JOURNALED
from tfbuf.graph.passes import PASSES
from tfbuf_ext.bindings.graph.graph_builder import Node
from tfbuf_ext.bindings.graph.program import Program, ProgramBuilder
from tfbuf_ext.bindings.graph.steps import UPDATING_OPS
from tfbuf_ext.bindings.graph.tracer_blocks import untraced
from tfbuf_ext.bindings.ops.dispatch import get_op


def optimised(graph: Graph, skipped: Collection[str]) -> Graph:
    graph = graph.copy()
    with untraced():
        for name, run in PASSES:
            if name not in skipped:
                run(graph)
    graph.nodes = [
        node.with_attrs({"branches": [optimised(b, skipped) for b in node.attrs["branches"]]})
        if node.op == COND
        else node
        for node in graph.nodes
    ]
    graph.constants = graph.used_constants()
    return graph


def compiled(graph: Graph, journaled: bool = False) -> Program:
    """If `journaled`, it must run within a journal, which its users' ops then go through."""
    builder = ProgramBuilder()
    numbers = {value: builder.input(graph.types[value].dtype) for value in graph.inputs}
    numbers.update((value, builder.constant(tensor)) for value, tensor in graph.constants.items())
    updated = {node.inputs[0] for node in graph.nodes if node.op in UPDATING_OPS}
    for position, node in enumerate(graph.nodes):
        if node.op == "TfbufIndex" and node.inputs[0] in updated:
            # While a view is alive, an update must copy the whole tensor. A gather copies a part.
            node = Node(
                node.number, "TfbufNumpyGather", node.inputs, node.outputs, node.attrs, False
            )
        results = _add_step(builder, graph, node, [numbers[x] for x in node.inputs], journaled)
        dying = graph.releases.get(position, ())
        if node.has_effects and node.op != COND:
            builder.release([numbers[value] for value in dying if value in numbers])
            dying = tuple([value for value in dying if value not in numbers])
            results = _checked(builder, graph, node, results)
        numbers.update(zip(node.outputs, results, strict=True))
        builder.release([numbers[value] for value in dying])
    return builder.finish([numbers[value] for value in graph.outputs])


def _add_step(
    builder: ProgramBuilder, graph: Graph, node: Node, inputs: list[int], journaled: bool
) -> tuple[int, ...]:
    if node.op == FUSED:
        local: dict[Value, int] = {value: index for index, value in enumerate(node.inputs)}
        instructions = []
        for member in node.body:
            operands = tuple([local[value] for value in member.inputs])
            instructions.append((member.name, get_op(member.op), operands, member.attrs))
            local[member.outputs[0]] = len(local)
        outputs = [local[value] for value in node.outputs]
        return builder.fused(graph.types[node.outputs[0]].shape, inputs, instructions, outputs)
    if node.op == COND:
        if_true, if_false = (compiled(branch, journaled) for branch in node.attrs["branches"])
        return builder.cond(node.name, inputs[0], inputs[1:], if_true, if_false)
    if node.op == "TfbufIndex":
        shape = graph.types[node.inputs[0]].shape
        return (builder.view(node.name, inputs[0], shape, node.attrs["key"]),)
    dtypes = [graph.types[value].dtype for value in node.outputs]
    op, attrs = get_op(node.op), node.attrs
    if journaled and node.has_effects:
        op, attrs = JOURNALED, {"op": op, "attrs": attrs}
    return builder.op(node.name, op, inputs, attrs, dtypes)


def _checked(
    builder: ProgramBuilder, graph: Graph, node: Node, results: tuple[int, ...]
) -> tuple[int, ...]:
    """A user's op may give another shape than it did when it was traced. A view refuses that."""
    views = []
    for value, result in zip(node.outputs, results, strict=True):
        views.append(builder.view(node.name, result, graph.types[value].shape, ()))
        builder.release([result])
    return tuple(views)
