"""Writing a graph as serialised FunctionDefs, in TensorFlow's ops."""

from __future__ import annotations

import re
from collections.abc import Sequence

from tfbuf.ops import index_export as index_export  # which is needed only here, so loads late
from tfbuf.ops.exporting import NotExportable, Writer
from tfbuf_ext.bindings.base.errors import BadType, BadValue, quoted
from tfbuf_ext.bindings.graph.graph import Graph, Node
from tfbuf_ext.bindings.graph.graph_builder import GraphBuilder
from tfbuf_ext.bindings.graph.tracer_blocks import untraced
from tfbuf_ext.bindings.ops.dispatch import get_op
from tfbuf_ext.bindings.tensor.tensor import Tensor


def function_defs(name: str, graph: Graph, captured: Sequence[Tensor]) -> list[bytes]:
    """The graph's own comes first, and then those of its branches."""
    if not isinstance(name, str):
        raise BadType(f"a function's name must be a str, not {quoted(name)}")
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise BadValue(f"a function's name must be an ASCII identifier, not {quoted(name)}")
    with untraced():
        try:
            return _Exporter(name, graph.pruned(captured)).written()
        except NotExportable:
            # What runs in Python may read only constants, now that the captured tensors are such.
            return _Exporter(name, graph.pruned(captured, folds=True), folds=True).written()


class _Exporter:
    """Builds a second graph, in TensorFlow's ops, that computes what `source` does."""

    def __init__(self, name: str, source: Graph, folds: bool = False) -> None:
        self._name = name
        self._source = source
        self._folds = folds
        self._target = GraphBuilder(name)
        self._writer = Writer(self._target)
        self._library: list[bytes] = []

    def written(self) -> list[bytes]:
        source = self._source
        values = {}
        for index, value in enumerate(source.inputs):
            parameter = self._target.add_input(source.type_of(value), f"arg{index}")
            # TensorFlow runs a function on any shapes, whatever its parameters say.
            values[value] = self._checked(parameter, value)
        for value, tensor in source.constants().items():
            values[value] = self._writer.constant(tensor)
        for node in source.nodes():
            results = self._add(node, [values[value] for value in node.inputs])
            values.update(zip(node.outputs, results, strict=True))
        outputs = [self._writer.op("Identity", values[value]) for value in source.outputs]
        self._target.set_outputs(outputs)
        return [self._target.function_def(), *self._library]

    def _checked(self, x: int, original: int) -> int:
        """The check runs even if nothing reads `x`, since its shape may be in the constants."""
        attrs = {"shape": self._source.type_of(original).shape}
        return self._target.add_op(get_op("EnsureShape"), [x], attrs, has_effects=True)[0]

    def _add(self, node: Node, inputs: list[int]) -> Sequence[int]:
        if node.branches:
            results = self._add_branches(node, inputs)
        elif node.op.is_private:
            results = (self._add_by_rule(node, inputs),)
        else:
            results = self._target.add_op(node.op, inputs, node.attrs, (), node.has_effects)
        # A user's op may give other shapes than it did when it was traced, and so may the data.
        return list(map(self._checked, results, node.outputs)) if node.has_effects else results

    def _add_by_rule(self, node: Node, inputs: list[int]) -> int:
        try:
            if node.op.export_rule is None:
                raise NotExportable("runs in Python, and tfbuf cannot write it in TensorFlow's ops")
            kinds = self._source.type_of(node.inputs[0]), self._source.type_of(node.outputs[0])
            return node.op.export_rule(self._writer, *inputs, *kinds, **node.attrs)
        except NotExportable as error:
            raise NotExportable(
                f"cannot export node {node.name!r}: {node.op.name} {error}"
            ) from None

    def _add_branches(self, node: Node, inputs: list[int]) -> tuple[int, ...]:
        attrs: dict[str, object] = {"Tout": [self._source.type_of(x).dtype for x in node.outputs]}
        for label, branch in zip(("then", "else"), node.branches, strict=True):
            name = attrs[f"{label}_branch"] = f"{self._name}_{self._target.node_count}_{label}"
            pruned = branch.pruned(folds=self._folds)
            self._library += _Exporter(name, pruned, self._folds).written()
        return self._target.add_op(
            get_op("If" if node.has_effects else "StatelessIf"), inputs, attrs
        )
