from typing import final

from tfbuf_ext.bindings.tensor.tensor import Tensor

@final
class Scope:
    name: str
    is_open: bool
    has_unknown_sizes: bool
    live_constants: int
    def __new__(cls, name: str) -> Scope: ...

@final
class Buffer:
    is_known: bool
    owner: str | None
    version: int
    def __new__(
        cls, is_known: bool, owner: str | None = None, maker: Scope | None = None
    ) -> Buffer: ...

@final
class View:
    parent: Symbol
    node: int
    position: int
    output: int
    def __new__(cls, parent: Symbol, node: int, position: int, output: int) -> View: ...

@final
class Symbol:
    scope: Scope
    value: int
    buffer: Buffer
    version: int
    view: View | None
    def __new__(
        cls, scope: Scope, value: int, buffer: Buffer, view: View | None = None
    ) -> Symbol: ...
    @property
    def is_known(self) -> bool: ...
    def note_sizes_read(self) -> None: ...
    def check_outside(self, tensor: Tensor) -> None: ...

def replace_elements(example: Tensor, other: Tensor) -> None: ...
