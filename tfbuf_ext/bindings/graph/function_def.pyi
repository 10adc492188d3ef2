from collections.abc import Container, Mapping, Sequence
from typing import Any, TypeAlias

from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.graph.program import Program

# A parameter's name, or a node's name and the index of one of its flattened outputs.
_Value: TypeAlias = str | tuple[str, int]
_Node: TypeAlias = tuple[str, str, Sequence[_Value], Mapping[str, Any] | None]

def build_function_def(
    name: str,
    parameters: Sequence[tuple[str, DType, Sequence[int | None] | None]],
    nodes: Sequence[_Node],
    outputs: Sequence[_Value],
    effects: Container[str] = (),
) -> bytes:
    """A serialised FunctionDef. A parameter is `(name, dtype, shape)`, with None for unknown.

    A node is `(name, op, inputs, attrs)`, after the nodes that it reads, with list inputs
    flattened. Names are distinct identifiers, and those of parameters are in lower case. Attrs
    that follow from the inputs (`T`, `N`, `Tin`) are filled in. The op is a native one, or:
    - "Const", with the attrs `value` (a tensor) and `dtype`;
    - "EnsureShape", with `shape`;
    - "StatelessIf" or "If", whose first input is the predicate, with `Tout` (a list of dtypes)
      and `then_branch` and `else_branch`, the names of other functions;
    - "PartitionedCall", with `Tout` and `f`, the name of another function.

    The nodes named in `effects` run in their order, even if no output needs them.
    """

def load_function_def(data: bytes, library: Sequence[bytes] = ()) -> Program:
    """Compiles a serialised FunctionDef, which may call those in `library`."""
