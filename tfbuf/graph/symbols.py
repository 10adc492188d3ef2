"""What a tracer knows of a tensor: which memory it stands for, and how it views that.

A graph's values never change, so a write gives a buffer a new value, and each view of the buffer
is taken again when it is next read. A tensor holds its symbol and is hidden from the collector,
so nothing here may hold a traced tensor or a tracer.
"""

from __future__ import annotations

from typing import NamedTuple

from tfbuf.graph.graphs import Attrs, Value
from tfbuf.graph.refusals import described, refusal
from tfbuf_ext.tensor import Tensor


class Scope:
    """Names one tracer."""

    __slots__ = ("is_open", "name")

    def __init__(self, name: str) -> None:
        self.name = name
        self.is_open = False


class Buffer:
    """`is_known` says that the elements depend on no input, so that the example is exact.

    `owner` says whose the memory is, if the traced code may not write to it.
    """

    __slots__ = ("is_known", "owner", "version")

    def __init__(self, is_known: bool, owner: str | None = None) -> None:
        self.is_known = is_known
        self.owner = owner
        self.version = 0


class View(NamedTuple):
    """One output of `op` on `inputs`, where `parent`'s value goes in at `position`."""

    parent: Symbol
    op: str
    inputs: tuple[Value, ...]
    position: int
    attrs: Attrs
    output: int
    output_count: int


class Symbol:
    """`value` holds as long as `version` is the buffer's."""

    __slots__ = ("buffer", "scope", "value", "version", "view")

    def __init__(self, scope: Scope, value: Value, buffer: Buffer, view: View | None = None):
        self.scope = scope
        self.value = value
        self.buffer = buffer
        self.version = buffer.version
        self.view = view

    @property
    def is_known(self) -> bool:
        return self.buffer.is_known

    def check_outside(self, tensor: Tensor) -> None:
        """For a use outside the trace, where only an exact example is an ordinary tensor."""
        if not self.buffer.is_known:
            raise refusal(
                f"a traced value ({described(tensor)}) has escaped from {self.scope.name}",
                "it holds no data, so return it as a result, or assign it to a Variable",
            )
        if not self.scope.is_open:
            tensor._symbol = None
