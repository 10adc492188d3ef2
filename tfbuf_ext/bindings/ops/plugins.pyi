from collections.abc import Callable

def load_plugin(path: bytes) -> tuple[str, ...]: ...
def register_function(
    name: bytes,
    inputs: bytes,
    outputs: bytes,
    attrs: bytes,
    function: Callable[..., object],
    shapes: Callable[..., object] | None,
) -> None: ...
