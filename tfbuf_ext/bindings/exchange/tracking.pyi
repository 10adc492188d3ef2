from typing import Self

from tfbuf_ext.bindings.tensor.tensor import Tensor

class Tracking:
    def __enter__(self) -> Self: ...
    def __exit__(self, kind: object, error: object, traceback: object) -> None: ...
    def _rows(
        self,
    ) -> list[tuple[int, str | None, str | None, list[tuple[Tensor, str | None]], bool]]: ...
