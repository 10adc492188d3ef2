from collections.abc import Callable, Sequence
from ctypes import c_void_p
from typing import Any

from tfbuf_ext.bindings.base.dtypes import _DTypeLike
from tfbuf_ext.bindings.tensor.tensor import Tensor

def from_pointer(
    address: int | c_void_p | Any | None,  # `Any` stands for a pointer of cffi
    shape: int | Sequence[int],
    dtype: _DTypeLike,
    *,
    strides: Sequence[int] | None = None,
    deallocator: Callable[[int, int], object] | None = None,
    readonly: bool = False,
    owner: object = None,
) -> Tensor: ...
