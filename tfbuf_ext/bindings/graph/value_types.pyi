from collections.abc import Iterable
from typing import Any, NamedTuple

from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.ops.dispatch import Op
from tfbuf_ext.bindings.tensor.tensor import Tensor

class Type(NamedTuple):
    dtype: DType
    # None stands for a size that is unknown, and in place of the tuple for an unknown rank.
    shape: Any
    @property
    def is_known(self) -> bool: ...

def type_of(tensor: Tensor) -> Type:
    """Unlike `tensor.shape`, this does not tell a tracer that the sizes have been read."""

def infer_types(
    op: Op, operands: Iterable[Tensor | Type], attrs: dict[str, Any] | None = None
) -> list[Type]:
    """What the shape function of an op with specs can tell.

    It may read the operands that are tensors. Raises if it finds the operands invalid.
    """
