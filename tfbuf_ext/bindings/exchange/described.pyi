from collections.abc import Sequence

from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.tensor.tensor import Tensor

def tensor_at(
    address: int,
    shape: Sequence[int],
    dtype: DType,
    keeper: object,
    *,
    strides: Sequence[int] | None = None,
    device: tuple[int, int] = ...,
    readonly: bool = True,
) -> Tensor: ...
