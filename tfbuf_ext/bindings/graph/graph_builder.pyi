from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, final

from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.tensor.tensor import Tensor

LARGEST_COMPARED: int

class Type(NamedTuple):
    dtype: DType
    shape: tuple[int, ...]

@final
class Node:
    """One op, from numbered values to new ones. It never changes."""

    number: int
    op: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    attrs: dict[str, Any]
    # Whether it runs a user's op, which must run once each time that the program says so.
    has_effects: bool
    body: tuple[Node, ...]
    def __new__(
        cls,
        number: int,
        op: str,
        inputs: tuple[int, ...],
        outputs: tuple[int, ...],
        attrs: dict[str, Any],
        has_effects: bool,
        body: tuple[Node, ...] = (),
    ) -> Node: ...
    @property
    def name(self) -> str: ...
    def reading(self, inputs: tuple[int, ...]) -> Node: ...
    def with_attrs(self, attrs: dict[str, Any]) -> Node: ...

class GraphBuilder:
    """No tape or tracer sees what it does. `types` is indexed by value."""

    types: list[Type]
    constants: dict[int, Tensor]
    nodes: list[Node]
    def type_of(self, tensor: Tensor) -> Type: ...
    def new_value(self, kind: Type) -> int: ...
    def constant(self, tensor: Tensor) -> int:
        """Takes a tensor that nobody else holds."""
    def frozen(self, tensor: Tensor) -> int:
        """A constant with the elements that the tensor has now."""
    def add_node(
        self,
        op: str,
        inputs: tuple[int, ...],
        kinds: Sequence[Type],
        attrs: dict[str, Any] | None = None,
        has_effects: bool = False,
    ) -> Node:
        """Takes attrs that nothing will change."""
    def add_op(
        self,
        op: str,
        inputs: tuple[int, ...],
        attrs: dict[str, Any] | None,
        examples: tuple[Tensor, ...],
        has_effects: bool,
    ) -> Node:
        """For an op that gave `examples`. Equal attrs that hold no arrays become one object."""

def contents(tensor: Tensor) -> tuple[bytes, Hashable]:
    """Equal for tensors that have the same dtype, shape and bits."""
