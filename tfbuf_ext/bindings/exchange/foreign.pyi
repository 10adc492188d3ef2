from typing import Any, final

from tfbuf_ext.bindings.exchange.c_pointers import CPointer
from tfbuf_ext.bindings.tensor.tensor import Tensor

@final
class ForeignTensorRef(CPointer): ...

@final
class ForeignLibrary:
    def to_c(
        self, x: object, /, copy: bool | None = None, *, readonly: bool = False
    ) -> ForeignTensorRef: ...
    # A reference, an integer, or a pointer of ctypes or cffi.
    def from_c(self, pointer: Any, /, own: bool = False) -> Tensor: ...

def bind_library(library: int, name: str) -> ForeignLibrary: ...
