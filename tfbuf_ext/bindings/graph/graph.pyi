from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tfbuf_ext.bindings.graph.value_types import Type
from tfbuf_ext.bindings.ops.dispatch import Op
from tfbuf_ext.bindings.tensor.tensor import Tensor

class Node(NamedTuple):
    """A copy of what one node holds, for reading."""

    position: int  # among the nodes that were added
    name: str
    op: Op  # None for a fused node
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    attrs: dict[str, Any]  # but those that are inferred or have their defaults; not to be changed
    has_effects: bool
    members: tuple[Node, ...]  # of a fused node
    branches: tuple[Graph, ...]  # two if its first input chooses, and one if it is a call

class Graph:
    """Nodes in the order in which they run, over numbered values. No recorder sees its work."""

    @property
    def inputs(self) -> tuple[int, ...]: ...
    @property
    def outputs(self) -> tuple[int, ...]: ...
    @property
    def node_count(self) -> int: ...
    @property
    def has_effects(self) -> bool: ...
    @property
    def has_fixed_sizes(self) -> bool: ...
    def node(self, position: int) -> Node: ...
    def nodes(self, first: int = 0) -> Iterator[Node]: ...
    def maker(self, value: int) -> Node | None: ...
    def type_of(self, value: int) -> Type: ...
    def constant_of(self, value: int) -> Tensor | None:
        """It shares the graph's memory, so nothing may write to it."""
    def constants(self) -> dict[int, Tensor]: ...
    def check_arguments(self, arguments: Iterable[Tensor], /) -> None:
        """Refuses those whose number, dtypes or shapes the graph's inputs rule out."""
    def part(self, feeds: Iterable[int], fetches: Iterable[int], first_node: int) -> Graph:
        """A graph from the feeds to the fetches, with its values numbered afresh.

        It has the nodes from `first_node` on, and the earlier ones that are needed.
        """
    def pruned(self, last_inputs: Sequence[Tensor] = (), folds: bool = False) -> Graph:
        """A copy with no dead code and no fused nodes, whose last inputs are these constants.

        If it `folds`, every node that reads only constants is run, however large its result.
        """
    def function_def(self) -> bytes:
        """For a graph of ops with specs, whose branches are named in attrs."""
