"""A graph: a list of nodes in the order in which they run, over numbered values that never change.

Nothing here points back at its user, so a graph of any length is freed without the collector.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

from tfbuf_ext.bindings.graph.graph_builder import Node, Type
from tfbuf_ext.bindings.tensor.tensor import Tensor

Value: TypeAlias = int
Shape: TypeAlias = tuple[int, ...]
Attrs: TypeAlias = dict[str, Any]

# The nodes that are not ops of the registry.
COND = "Cond"  # the predicate, then the inputs of the graphs in attrs["branches"]
FUSED = "Fused"  # the nodes in its `body`, block by block
# The op that runs a loaded FunctionDef.
LOADED = "TfbufLoadedFunction"


class Graph:
    """`types` is indexed by value. `releases` lists what dies after the node at each position."""

    def __init__(
        self,
        types: list[Type],
        constants: dict[Value, Tensor],
        inputs: list[Value],
        nodes: list[Node],
        outputs: list[Value],
    ) -> None:
        self.types = types
        self.constants = constants
        self.inputs = inputs
        self.nodes = nodes
        self.outputs = outputs
        self.releases: dict[int, tuple[Value, ...]] = {}

    def copy(self) -> Graph:
        return Graph(self.types, dict(self.constants), self.inputs, self.nodes, self.outputs)

    def rewritten(self, replaced: dict[Value, Value]) -> Iterator[Node]:
        """Each node, and at the end the outputs, reading what `replaced` holds by then."""
        is_untouched = replaced.keys().isdisjoint
        for node in self.nodes:
            if is_untouched(node.inputs):
                yield node
            else:
                yield node.reading(tuple([replaced.get(value, value) for value in node.inputs]))
        self.outputs = [replaced.get(value, value) for value in self.outputs]

    def used_constants(self) -> dict[Value, Tensor]:
        used = {value for node in self.nodes for value in node.inputs}.union(self.outputs)
        return {value: tensor for value, tensor in self.constants.items() if value in used}


def op_nodes(nodes: list[Node]) -> Iterator[Node]:
    """In order, with the contents of fused nodes in their place, and those of branches after it."""
    for node in nodes:
        if node.op == FUSED:
            yield from node.body
            continue
        yield node
        if node.op == COND:
            for branch in node.attrs["branches"]:
                yield from op_nodes(branch.nodes)


def is_uniform(tensor: Tensor) -> bool:
    """Whether one element in memory stands for all."""
    pairs = zip(tensor.shape, tensor.strides, strict=True)
    return tensor.size > 0 and all(size == 1 or stride == 0 for size, stride in pairs)
