from typing import Any, Literal, TypeAlias, final

import numpy as np
from numpy.typing import DTypeLike as NumpyDTypeLike

@final
class DType:
    @property
    def name(self) -> str: ...
    @property
    def itemsize(self) -> int: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def code(self) -> int: ...
    @property
    def _kind(
        self,
    ) -> Literal["bool", "int", "uint", "float", "complex", "quantized", "string"]: ...

_DTypeLike: TypeAlias = DType | NumpyDTypeLike

def as_dtype(dtype: _DTypeLike, /) -> DType: ...
def all_dtypes() -> tuple[DType, ...]: ...
