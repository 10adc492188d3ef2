from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from tfbuf_ext.bindings.tensor.tensor import Tensor

_Result = TypeVar("_Result")

def run_on_saved(function: Callable[[], _Result], saved: Sequence[object]) -> _Result: ...
def was_written_since(tensors: Iterable[Tensor], started: int) -> bool: ...
