from types import ModuleType
from typing import Any

from tfbuf_ext.bindings.tape.recording import Recording

def walk(
    recording: Recording,
    seeds: list[tuple[int, Any]],
    sources: list[int | None],
    cotangents: ModuleType,
    consume: bool,
) -> list[Any]: ...
