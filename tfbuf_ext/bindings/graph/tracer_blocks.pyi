from collections.abc import Callable
from typing import Any, TypeVar, final

_Result = TypeVar("_Result")

@final
class untraced:
    def __enter__(self) -> None: ...
    def __exit__(self, kind: object, error: object, traceback: object) -> None: ...

def call_traced(tracer: Any, function: Callable[[], _Result]) -> _Result: ...
