"""From a traced graph to an optimised one, and from that to a program for the native executor."""

from __future__ import annotations

from collections.abc import Collection

from tfbuf._untraced import untraced
from tfbuf.graph.graphs import COND, FUSED, Graph, Value
from tfbuf.graph.passes import PASSES
from tfbuf_ext.dispatch import get_op
from tfbuf_ext.graph_builder import Node
from tfbuf_ext.program import Program, ProgramBuilder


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


def compiled(graph: Graph) -> Program:
    builder = ProgramBuilder()
    numbers = {value: builder.input(graph.types[value].dtype) for value in graph.inputs}
    numbers.update((value, builder.constant(tensor)) for value, tensor in graph.constants.items())
    for position, node in enumerate(graph.nodes):
        results = _add_step(builder, graph, node, [numbers[value] for value in node.inputs])
        dying = graph.releases.get(position, ())
        if node.has_effects and node.op != COND:
            builder.release([numbers[value] for value in dying if value in numbers])
            dying = tuple([value for value in dying if value not in numbers])
            results = _checked(builder, graph, node, results)
        numbers.update(zip(node.outputs, results, strict=True))
        builder.release([numbers[value] for value in dying])
    return builder.finish([numbers[value] for value in graph.outputs])


def _add_step(
    builder: ProgramBuilder, graph: Graph, node: Node, inputs: list[int]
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
        if_true, if_false = map(compiled, node.attrs["branches"])
        return builder.cond(node.name, inputs[0], inputs[1:], if_true, if_false)
    if node.op == "TfbufIndex":
        shape = graph.types[node.inputs[0]].shape
        return (builder.view(node.name, inputs[0], shape, node.attrs["key"]),)
    dtypes = [graph.types[value].dtype for value in node.outputs]
    return builder.op(node.name, get_op(node.op), inputs, node.attrs, dtypes)


def _checked(
    builder: ProgramBuilder, graph: Graph, node: Node, results: tuple[int, ...]
) -> tuple[int, ...]:
    """A user's op may give another shape than it did when it was traced. A view refuses that."""
    views = []
    for value, result in zip(node.outputs, results, strict=True):
        views.append(builder.view(node.name, result, graph.types[value].shape, ()))
        builder.release([result])
    return tuple(views)
