"""Writing a graph as serialised FunctionDefs, in TensorFlow's ops."""

from __future__ import annotations

import re
from collections.abc import Sequence
from math import inf
from typing import Any, TypeAlias

from tfbuf.graph.graphs import COND, FUSED, Graph, Shape, is_uniform
from tfbuf.graph.lowering import LOWERINGS, lacks_lowering
from tfbuf.graph.passes.constant_folding import fold_constants
from tfbuf.graph.passes.dead_code import remove_dead_code
from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.base.errors import (
    BadType,
    BadValue,
    UnimplementedError,
    quoted,
    with_builtin,
)
from tfbuf_ext.bindings.exchange.convert import asarray
from tfbuf_ext.bindings.exchange.literals import int_vector
from tfbuf_ext.bindings.graph.function_def import build_function_def
from tfbuf_ext.bindings.graph.graph_builder import Node
from tfbuf_ext.bindings.graph.tracer_blocks import untraced
from tfbuf_ext.bindings.ops.views import duplicate
from tfbuf_ext.bindings.tensor.tensor import Tensor

# A parameter, or one output of a node.
Ref: TypeAlias = str | tuple[str, int]

NotExportable = with_builtin(UnimplementedError, NotImplementedError)


def function_defs(name: str, graph: Graph, captured: Sequence[Tensor]) -> list[bytes]:
    """The graph's own comes first, and then those of its branches."""
    if not isinstance(name, str):
        raise BadType(f"a function's name must be a str, not {quoted(name)}")
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise BadValue(f"a function's name must be an ASCII identifier, not {quoted(name)}")
    graph = graph.copy()
    count = len(graph.inputs) - len(captured)
    graph.constants.update(zip(graph.inputs[count:], captured, strict=True))
    graph.inputs = graph.inputs[:count]
    with untraced():
        return Writer(name).written(graph)


class Writer:
    """Collects the nodes of one FunctionDef."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._nodes: list[tuple[str, str, Sequence[Ref], dict[str, Any]]] = []
        self._effects: set[str] = set()  # the nodes that must run, and in order
        self._library: list[bytes] = []

    def op(self, op: str, /, *inputs: Ref, **attrs: Any) -> tuple[str, int]:
        name = f"{op}_{len(self._nodes)}"
        self._nodes.append((name, op, inputs, attrs))
        return name, 0

    def constant(self, tensor: Tensor) -> Ref:
        if tensor.size > 1 and is_uniform(tensor):
            element = self.constant(tensor[(0,) * tensor.ndim])
            return self.op("Fill", self.integers(tensor.shape), element)
        compact = tensor if tensor.is_compact else duplicate(tensor)
        return self.op("Const", value=compact, dtype=tensor.dtype)

    def number(self, value: complex, dtype: DType) -> Ref:
        return self.constant(asarray(value, dtype=dtype))

    def integers(self, values: Sequence[int]) -> Ref:
        return self.constant(int_vector(values))

    def cast(self, x: Ref, dtype: DType) -> Ref:
        return self.op("Cast", x, DstT=dtype)

    def select(self, condition: Ref, if_true: Ref, if_false: Ref) -> Ref:
        return self.op("SelectV2", condition, if_true, if_false)

    def written(self, graph: Graph) -> list[bytes]:
        graph = graph.copy()
        graph.nodes = [
            member for node in graph.nodes for member in (node.body if node.op == FUSED else [node])
        ]
        remove_dead_code(graph)
        if any(map(lacks_lowering, graph.nodes)):
            fold_constants(graph, inf)
        parameters = [(f"arg{i}", *graph.types[value]) for i, value in enumerate(graph.inputs)]
        # TensorFlow runs a function on any shapes, whatever its parameters say.
        refs = {
            value: self._checked(name, shape)
            for value, (name, _, shape) in zip(graph.inputs, parameters, strict=True)
        }
        refs.update((value, self.constant(x)) for value, x in graph.used_constants().items())
        for node in graph.nodes:
            results = self._add(graph, node, [refs[value] for value in node.inputs])
            refs.update(zip(node.outputs, results, strict=True))
        outputs = [self.op("Identity", refs[value]) for value in graph.outputs]
        own = build_function_def(self._name, parameters, self._nodes, outputs, self._effects)
        return [own, *self._library]

    def _checked(self, x: Ref, shape: Shape) -> Ref:
        """The check runs even if nothing reads `x`, since its shape may be in the constants."""
        name, index = self.op("EnsureShape", x, shape=shape)
        self._effects.add(name)
        return name, index

    def _add(self, graph: Graph, node: Node, inputs: list[Ref]) -> list[Ref]:
        if lacks_lowering(node):
            raise NotExportable(
                f"cannot export node {node.name!r}: {node.op} runs in Python, and tfbuf cannot "
                "write it in TensorFlow's ops"
            )
        if node.op in LOWERINGS:
            kinds = graph.types[node.inputs[0]], graph.types[node.outputs[0]]
            return [LOWERINGS[node.op](self, *inputs, *kinds, **node.attrs)]
        op, attrs = node.op, node.attrs
        if op == COND:
            op = "If" if node.has_effects else "StatelessIf"
            attrs = {"Tout": [graph.types[value].dtype for value in node.outputs]}
            for label, branch in zip(("then", "else"), node.attrs["branches"], strict=True):
                name = attrs[f"{label}_branch"] = f"{self._name}_{len(self._nodes)}_{label}"
                self._library += Writer(name).written(branch)
        name, _ = self.op(op, *inputs, **attrs)
        results: list[Ref] = [(name, index) for index in range(len(node.outputs))]
        if not node.has_effects:
            return results
        self._effects.add(name)
        # A user's op may give another shape than it did when it was traced.
        shapes = [graph.types[value].shape for value in node.outputs]
        return list(map(self._checked, results, shapes))
