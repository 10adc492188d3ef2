"""`Trace`: one graph of a traced function, to read or to export."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tfbuf.graph.export import NotExportable, function_defs
from tfbuf.graph.graphs import COND, FUSED, Graph, Value, is_uniform, op_nodes
from tfbuf_ext.bindings.base.errors import escaped
from tfbuf_ext.bindings.exchange.printing import readable
from tfbuf_ext.bindings.graph.graph_builder import Node
from tfbuf_ext.bindings.graph.tracer_blocks import untraced
from tfbuf_ext.bindings.tensor.tensor import Tensor

_LONGEST_SHOWN = 8


class Trace:
    """The optimised graph for one signature. `str()` gives it as text."""

    def __init__(self, name: str, graph: Graph, captured: list[Tensor], assigned: int) -> None:
        self._name = name
        self._graph = graph
        self._captured = captured
        self._assigned = assigned

    def __repr__(self) -> str:
        return f"<trace of {escaped(self._name)}>"

    def __str__(self) -> str:
        lines = _lines(self._name, self._graph, len(self._captured), self._assigned)
        with untraced():
            return "\n".join(map(escaped, lines))

    def op_names(self) -> list[str]:
        """The op of each node, in order. After a `Cond` come those of both its branches."""
        return [node.op for node in op_nodes(self._graph.nodes)]

    def export(self, name: str) -> bytes:
        """A serialised FunctionDef in TensorFlow's ops, from the arguments' tensors to the results.

        Variables and captured tensors go in as constants, with the values that they have now.
        """
        return self._function_defs(name)[0]

    def export_branches(self, name: str) -> list[bytes]:
        """The FunctionDefs that `export(name)` calls: two for each `cond`."""
        return self._function_defs(name)[1:]

    def _function_defs(self, name: str) -> list[bytes]:
        if self._assigned:
            raise NotExportable(f"cannot export {self._name}, since it assigns to a Variable")
        return function_defs(name, self._graph, self._captured)


def _lines(name: str, graph: Graph, captured: int = 0, assigned: int = 0) -> Iterator[str]:
    names: dict[Value, str] = {}

    def declared(values: Iterable[Value]) -> str:
        for value in values:
            names.setdefault(value, f"%{len(names)}")
        return ", ".join(f"{names[value]}: {graph.types[value]}" for value in values)

    def listed(values: Iterable[Value]) -> str:
        return ", ".join(names[value] for value in values)

    def statement(node: Node) -> str:
        attrs = [f"{key}={attr}" for key, attr in node.attrs.items() if key != "branches"]
        operands = ", ".join([*(names[value] for value in node.inputs), *attrs])
        return f"{declared(node.outputs) or '_'} = {node.op}({operands})  # {node.name}"

    arguments = len(graph.inputs) - captured
    heading = f"{name}({declared(graph.inputs[:arguments])})"
    yield heading + (f" reading ({declared(graph.inputs[arguments:])}):" if captured else ":")
    for value, tensor in graph.constants.items():
        yield f"  {declared([value])} = {_constant_text(tensor)}"
    for node in graph.nodes:
        if node.op == FUSED:
            yield "  fused:"
            yield from (f"    {statement(member)}" for member in node.body)
            continue
        yield f"  {statement(node)}"
        if node.op == COND:
            for label, branch in zip(("then", "else"), node.attrs["branches"], strict=True):
                yield from (f"    {line}" for line in _lines(label, branch))
    results = len(graph.outputs) - assigned
    if assigned:
        yield f"  assign {listed(graph.outputs[results:])}"
    yield f"  return {listed(graph.outputs[:results])}".rstrip()


def _constant_text(tensor: Tensor) -> str:
    if is_uniform(tensor):
        return repr(readable(tensor).item(0))
    return repr(tensor.tolist()) if tensor.size <= _LONGEST_SHOWN else "<constant>"
