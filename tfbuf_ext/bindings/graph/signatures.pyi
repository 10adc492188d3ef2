from collections.abc import Hashable
from typing import Any

from tfbuf_ext.bindings.tensor.tensor import Tensor

def is_array(leaf: object) -> bool: ...
def signature(
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    tensors: list[Tensor],
    objects: list[Any],
    is_method: bool,
) -> Hashable: ...
