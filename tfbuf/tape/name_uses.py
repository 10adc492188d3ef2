"""The outside names that a gradient function's code reads, found without running it."""

from __future__ import annotations

from collections.abc import Iterator
from types import CodeType
from weakref import finalize

from tfbuf.tape.bytecode import Bytecode, Load, Scope

# Using one of these attributes does not count as reading the holder's items. They are the methods
# of a log, a stack or a scratch buffer, and the description of an array.
_READ_NO_ITEMS = frozenset(
    ["append", "appendleft", "extend", "pop", "fill", "shape", "dtype", "ndim"]
)


class NameUses:
    """The names that some code reads, its nested functions included."""

    def __init__(self, code: CodeType) -> None:
        # For each scope and name, the keys of the items that are read, or None if any may be.
        self.names: dict[tuple[Scope, str], list[Load] | None] = {}
        self.called: set[tuple[Scope, str]] = set()
        self.assigns_globals = False
        # The labels of the outside values that the code has been seen to change itself.
        # `GuardedGradient` fills this as the code runs.
        self.own_state: set[str] = set()
        for inner in _with_nested(code):
            self._add_code(inner)

    def _add_code(self, code: CodeType) -> None:
        bytecode = Bytecode(code)
        self.assigns_globals |= bytecode.assigns_globals()
        for load in bytecode.loads():
            if load.scope == "constant":
                # In code that calls `getattr`, any string may be the name of an attribute.
                if type(load.value) is str and "getattr" in code.co_names:
                    self.names["attribute", load.value] = None
            elif bytecode.is_ordinary(load) and not bytecode.is_assigned_into(load):
                self._add_load(bytecode, load)

    def _add_load(self, bytecode: Bytecode, load: Load) -> None:
        name = (load.scope, load.value)
        keys = self.names.setdefault(name, [])
        attribute = bytecode.attribute_after(load)
        if attribute in _READ_NO_ITEMS:
            return
        if attribute is None and bytecode.is_called(load):
            self.called.add(name)
        key = bytecode.subscript_after(load)
        if key is None or keys is None:
            self.names[name] = None
        else:
            keys.append(key)


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


# By identity, since hashing code is slow, and equal code can come from another module.
_known: dict[int, NameUses] = {}


def uses_of(code: CodeType) -> NameUses:
    uses = _known.get(id(code))
    if uses is None:
        uses = _known[id(code)] = NameUses(code)
        finalize(code, _known.pop, id(code), None)
    return uses
