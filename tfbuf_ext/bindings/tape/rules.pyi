from collections.abc import Callable
from typing import Any, final

@final
class Gradient:
    def __new__(
        cls,
        partials: tuple[Callable[..., Any] | None, ...],
        joint: Callable[..., Any] | None,
        input_names: tuple[str, ...],
        kind: str,
    ) -> Gradient: ...
    @property
    def kind(self) -> str: ...
    @property
    def is_constant(self) -> bool: ...

def unchanged(g: Any) -> Any: ...
def owns_cell(closure: tuple[object, ...], index: int) -> bool: ...
def holds_alone(closure: tuple[object, ...], index: int) -> bool: ...
