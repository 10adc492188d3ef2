from collections.abc import Sequence

from tfbuf_ext.dispatch import Op
from tfbuf_ext.dtypes import DType
from tfbuf_ext.tensor import Tensor

NATIVE_MATMUL_LIMIT: int

def try_matmul(x: object, y: object) -> Tensor | None: ...

class Dispatcher:
    def plan(
        self, left: DType | type, right: DType | type | None
    ) -> tuple[Op, Sequence[DType]]: ...
    def out_of_range(self, x: object, y: object, error: OverflowError) -> tuple[object, object]: ...
    def unary(self, x: object, out: object) -> Tensor: ...
    def binary(self, x: object, y: object, out: object) -> Tensor: ...
