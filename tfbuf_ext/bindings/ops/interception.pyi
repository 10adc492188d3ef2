from typing import Any

from tfbuf_ext.bindings.ops.dispatch import Op
from tfbuf_ext.bindings.tensor.tensor import Tensor

def tell_recorders(
    op: Op,
    inputs: tuple[Tensor, ...],
    attrs: dict[str, Any] | None,
    outputs: tuple[Tensor, ...],
    started: int = 0,
) -> None: ...
