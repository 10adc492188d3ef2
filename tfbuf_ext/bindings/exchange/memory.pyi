from collections.abc import Sequence
from typing import Any

from tfbuf_ext.bindings.base.dtypes import _DTypeLike
from tfbuf_ext.bindings.tensor.tensor import Tensor

def from_buffer(
    obj: Any,
    dtype: _DTypeLike,
    shape: int | Sequence[int] | None = None,
    *,
    offset: int = 0,
    strides: Sequence[int] | None = None,
    readonly: bool = False,
) -> Tensor: ...
def checked_view(obj: object) -> memoryview: ...
