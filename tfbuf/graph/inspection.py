"""`Trace`: one graph of a traced function, to read or to export."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tfbuf.graph.export import function_defs
from tfbuf.ops.exporting import NotExportable, is_uniform
from tfbuf_ext.bindings.base.errors import escaped
from tfbuf_ext.bindings.exchange.printing import readable
from tfbuf_ext.bindings.graph.graph import Graph, Node
from tfbuf_ext.bindings.graph.tracer_blocks import untraced
from tfbuf_ext.bindings.tensor.tensor import Tensor

_LONGEST_SHOWN = 8


class Trace:
    """The optimised graph for one signature of a traced function. `str()` gives it as text.

    Examples:
        >>> print(tfbuf.function(tfbuf.exp).trace(tfbuf.ones(2)))
        exp(%0: float64[2]):
          %1: float64[2] = Exp(%0)  # Exp_0
          return %1
    """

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
        """Returns the op of each node, in order. After a `Cond` come those of both its branches.

        Examples:
            >>> tfbuf.function(lambda x: tfbuf.exp(x) + 1).trace(tfbuf.ones(2)).op_names()
            ['Exp', 'AddV2']
        """
        return list(map(_op_name, _op_nodes(self._graph)))

    def export(self, name: str) -> bytes:
        """Returns the graph as a serialised FunctionDef of this name, in TensorFlow's ops.

        It takes the arguments' tensors in order, with the shapes that were traced. Variables and
        captured tensors go in as constants, with the values that they have now. Raises
        `errors.UnimplementedError` for an assignment, or an op that TensorFlow's cannot express.

        Examples:
            >>> data = tfbuf.function(tfbuf.negative).trace(tfbuf.ones(2)).export("negate")
            >>> tfbuf.load_function(data)(tfbuf.ones(2)).tolist()
            [-1.0, -1.0]
        """
        return self._function_defs(name)[0]

    def export_branches(self, name: str) -> list[bytes]:
        """Returns the FunctionDefs that `export(name)` calls: two for each `cond`.

        Examples:
            >>> f = tfbuf.function(lambda x: tfbuf.cond(x > 0, tfbuf.exp, tfbuf.sin, x))
            >>> len(f.trace(tfbuf.asarray(1.0)).export_branches("f"))
            2
        """
        return self._function_defs(name)[1:]

    def _function_defs(self, name: str) -> list[bytes]:
        if self._assigned:
            raise NotExportable(f"cannot export {self._name}, since it assigns to a Variable")
        return function_defs(name, self._graph, self._captured)


def _op_name(node: Node) -> str:
    return "Cond" if node.branches else node.op.name


def _op_nodes(graph: Graph) -> Iterator[Node]:
    """In order, with the members of fused nodes in their place, and those of branches after it."""
    for node in graph.nodes():
        yield from node.members or [node]
        for branch in node.branches:
            yield from _op_nodes(branch)


def _lines(name: str, graph: Graph, captured: int = 0, assigned: int = 0) -> Iterator[str]:
    names: dict[int, str] = {}

    def declared(values: Sequence[int]) -> str:
        for value in values:
            names.setdefault(value, f"%{len(names)}")
        return ", ".join(f"{names[value]}: {graph.type_of(value)}" for value in values)

    def listed(values: Sequence[int]) -> str:
        return ", ".join(names[value] for value in values)

    def statement(node: Node) -> str:
        attrs = [f"{key}={attr}" for key, attr in node.attrs.items()]
        operands = ", ".join([*(names[value] for value in node.inputs), *attrs])
        return f"{declared(node.outputs) or '_'} = {_op_name(node)}({operands})  # {node.name}"

    arguments = len(graph.inputs) - captured
    heading = f"{name}({declared(graph.inputs[:arguments])})"
    yield heading + (f" reading ({declared(graph.inputs[arguments:])}):" if captured else ":")
    for value, tensor in graph.constants().items():
        yield f"  {declared([value])} = {_constant_text(tensor)}"
    for node in graph.nodes():
        if node.members:
            yield "  fused:"
            yield from (f"    {statement(member)}" for member in node.members)
            continue
        yield f"  {statement(node)}"
        for label, branch in zip(("then", "else"), node.branches, strict=False):
            yield from (f"    {line}" for line in _lines(label, branch))
    results = len(graph.outputs) - assigned
    if assigned:
        yield f"  assign {listed(graph.outputs[results:])}"
    yield f"  return {listed(graph.outputs[:results])}".rstrip()


def _constant_text(tensor: Tensor) -> str:
    if is_uniform(tensor):
        return repr(readable(tensor).item(0))
    return repr(tensor.tolist()) if tensor.size <= _LONGEST_SHOWN else "<constant>"
