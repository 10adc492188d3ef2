from collections.abc import Callable, Sequence
from ctypes import c_void_p

from tfbuf_ext.bindings.base.dtypes import _DTypeLike
from tfbuf_ext.bindings.tensor.tensor import Tensor

def from_pointer(
    address: int | c_void_p | None,
    shape: int | Sequence[int],
    dtype: _DTypeLike,
    *,
    strides: Sequence[int] | None = None,
    deallocator: Callable[[int, int], object] | None = None,
    readonly: bool = False,
) -> Tensor: ...
