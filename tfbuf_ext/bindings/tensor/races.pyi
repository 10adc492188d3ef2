from collections.abc import Callable, Sequence
from typing import TypeVar, final

from tfbuf_ext.bindings.tensor.tensor import Tensor

_Result = TypeVar("_Result")

@final
class writing:
    def __new__(cls, target: Tensor) -> writing: ...
    def __enter__(self) -> None: ...
    def __exit__(self, kind: object, error: object, traceback: object) -> None: ...

def run_on_saved(function: Callable[[], _Result], saved: Sequence[object]) -> _Result: ...
