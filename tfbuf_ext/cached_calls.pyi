from collections.abc import Hashable, Iterator, Sequence
from typing import Any, final

from tfbuf_ext.program import Program
from tfbuf_ext.tensor import Tensor

SLOT: object

@final
class Compiled:
    def __init__(
        self,
        program: Program,
        captured: list[Tensor],
        assigned: tuple[Tensor, ...],
        template: Any,
        graph: Any,
    ) -> None: ...
    @property
    def graph(self) -> Any: ...

class CachedCalls:
    @property
    def _cache(self) -> dict[Hashable, Any]: ...
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...

def is_array(leaf: object) -> bool: ...
def signature(args: tuple[Any, ...], kwargs: dict[str, Any], tensors: list[Tensor]) -> Hashable: ...
def fill(template: Any, tensors: Iterator[Tensor]) -> Any: ...
def check_apart(variables: tuple[Tensor, ...], others: Sequence[Tensor]) -> None: ...
def run_program(program: Program, inputs: list[Tensor]) -> list[Tensor]: ...
