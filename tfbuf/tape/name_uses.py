"""Which outside names a function's code reads, found from its bytecode without running it."""

from __future__ import annotations

import dis
from collections.abc import Iterator
from types import CodeType
from typing import Any, Literal, NamedTuple, TypeAlias
from weakref import finalize

from tfbuf_ext.bindings.tensor.harmless_readers import start_of

Scope: TypeAlias = Literal["cell", "global", "attribute", "constant", "default"]

_SCOPES: dict[str, Scope] = {
    "LOAD_DEREF": "cell",
    "LOAD_GLOBAL": "global",
    "LOAD_ATTR": "attribute",
    "LOAD_METHOD": "attribute",
    "LOAD_CONST": "constant",
    "LOAD_SMALL_INT": "constant",
}
_STORES = ("STORE_SUBSCR", "STORE_SLICE", "STORE_ATTR")
# What a log or a stack is used through, and what describes an array, whatever it holds.
_READ_NO_ITEMS = frozenset(
    ["append", "appendleft", "extend", "pop", "fill", "shape", "dtype", "ndim"]
)


class Key(NamedTuple):
    """What stands in the brackets of `name[key]`: a constant, or the name of a variable."""

    scope: Scope
    value: Any


class Uses:
    """The names that some code reads, its nested functions included."""

    def __init__(self, code: CodeType) -> None:
        # For each scope and name, the keys of the items that are read, or None if any may be.
        self.names: dict[tuple[Scope, str], list[Key] | None] = {}
        self.called: set[tuple[Scope, str]] = set()
        self.stores_globals = False
        # Filled as the code runs: the outside values that it has been seen to change itself.
        self.own_state: set[str] = set()
        for inner in _with_nested(code):
            self._scan(inner)

    def _scan(self, code: CodeType) -> None:
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        self.stores_globals |= any(step.opname == "STORE_GLOBAL" for step in steps)
        # In `a.b[i] = x`, the loads of `a` and `b` start where the store does.
        targets = {start_of(step) for step in steps if step.opname in _STORES} - {None}
        calls = {start_of(step) for step in steps if step.opname.startswith("CALL")}
        for step, second, third in zip(steps, steps[1:], steps[2:] + steps[-1:], strict=False):
            scope = _SCOPES.get(step.opname)
            if scope == "constant" and "getattr" in code.co_names and type(step.argval) is str:
                self.names["attribute", step.argval] = None
            if scope is None or scope == "constant" or start_of(step) in targets:
                continue
            keys = self.names.setdefault((scope, step.argval), [])
            if _SCOPES.get(second.opname) != "attribute":
                if start_of(step) in calls:
                    self.called.add((scope, step.argval))
            elif second.argval in _READ_NO_ITEMS:
                continue
            key = _key_of(second, third)
            if key is None or keys is None:
                self.names[scope, step.argval] = None
            else:
                keys.append(key)


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _key_of(load: dis.Instruction, then: dis.Instruction) -> Key | None:
    is_subscript = then.opname == "BINARY_SUBSCR" or then.argrepr == "[]"
    scope = _SCOPES.get(load.opname)
    if not is_subscript or scope is None or scope == "attribute":
        return None
    return Key(scope, load.argval)


# By identity, since hashing code is slow, and equal code can come from another module.
_known: dict[int, Uses] = {}


def uses_of(code: CodeType) -> Uses:
    uses = _known.get(id(code))
    if uses is None:
        uses = _known[id(code)] = Uses(code)
        finalize(code, _known.pop, id(code), None)
    return uses
