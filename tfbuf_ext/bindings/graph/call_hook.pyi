from collections.abc import Callable
from enum import IntEnum
from types import CodeType, FrameType
from typing import Any, TypeVar

_Result = TypeVar("_Result")

class Role(IntEnum):
    OWN = 0
    USER = 1
    LIBRARY = 2
    IGNORED = 3

class CallHook:
    is_complete: bool
    @property
    def watched_frames(self) -> dict[int, bool]: ...
    def run(self, function: Callable[[], _Result]) -> _Result: ...
    def hear_again(self, code: CodeType) -> None: ...
    def role_of(self, frame: FrameType) -> Role: ...
    def enter(self, frame: FrameType, role: Role) -> None: ...
    def call_builtin(self, function: Any, role: Role) -> None: ...

def current_hook() -> Any: ...
