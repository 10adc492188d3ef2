from collections.abc import Hashable, Iterable
from typing import Any, final

from tfbuf_ext.bindings.graph.graph import Graph
from tfbuf_ext.bindings.graph.value_types import Type
from tfbuf_ext.bindings.ops.dispatch import Op
from tfbuf_ext.bindings.tensor.tensor import Tensor

@final
class GraphBuilder(Graph):
    """A graph that grows at its end. Each method returns the values that it has added."""

    def __init__(self, name: str) -> None: ...
    def add_input(self, typed: Tensor | Type, name: str = "input") -> int: ...
    def add_constant(self, tensor: Tensor) -> int:
        """It shares the tensor's memory, so nothing may write to that."""
    def add_frozen(self, tensor: Tensor) -> int:
        """A constant with the elements that the tensor has now."""
    def add_op(
        self,
        op: Op,
        inputs: Iterable[int],
        attrs: dict[str, Any] | None = None,
        results: Iterable[Tensor | Type] = (),
        has_effects: bool = False,
        name: str | None = None,
    ) -> tuple[int, ...]:
        """`results` gives the types of the outputs. An op that Python computes needs them.

        Only an op with specs can be given effects or a name.
        """
    def add_cond(self, inputs: Iterable[int], if_true: Graph, if_false: Graph) -> tuple[int, ...]:
        """The first input chooses a branch, which runs on the others. They must not grow."""
    def set_shape(self, value: int, typed: Tensor | Type) -> None: ...
    def fix_sizes(self, position: int) -> None:
        """A run raises `SizesChanged` unless this node's outputs have the shapes that are set."""
    def set_outputs(self, values: Iterable[int], /) -> None: ...

def contents(tensor: Tensor) -> tuple[bytes, Hashable]:
    """Equal for tensors that have the same dtype, shape and bits."""
