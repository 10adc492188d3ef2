"""The bytecode scanner: which names a code object loads, and what it does with their values.

Two features must know what a function reads besides its arguments. A tape checks the state of a
user's gradient function (`tape/name_uses.py`), and a traced function guards the state that its
trace depends on (`graph/state/code_reads.py`). Those modules decide what matters to them. This one
knows the opcodes, and hides how they differ between versions of CPython.

A use that is not recognised here counts as reading the whole value, which is always safe.
"""

from __future__ import annotations

import dis
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from types import CodeType
from typing import Any, Literal, NamedTuple, TypeAlias

from tfbuf_ext.bindings.tensor.harmless_readers import start_of

Scope: TypeAlias = Literal["cell", "global", "attribute", "constant"]


class Load(NamedTuple):
    """An instruction that loads a constant, or a name other than a plain local variable."""

    position: int
    scope: Scope
    value: Any  # the name, or the constant itself


class Access(Enum):
    """One thing that code does with a value. `ANY_ITEM` leads into it, and the rest end a `Use`."""

    ANY_ITEM = "an item, by a key that is computed"
    READ = "anything"
    MEASURE = "its shape or length"
    UPDATE = "an augmented assignment, as in `count += 1`"
    WRITE = "a change that reads nothing, as in `log.append(x)`"


@dataclass(frozen=True)
class Item:
    """A subscript whose key is known, as in `options["rate"]`."""

    key: Any


@dataclass(frozen=True)
class ParameterItem:
    """A subscript by a parameter that the code never assigns, so that each call gives the key."""

    name: str


class DottedName(NamedTuple):
    """An expression such as `self.layer`, which starts at a parameter, a cell or a global."""

    name: str
    is_global: bool
    attributes: tuple[str, ...]


# The subscripts that lead into a value, and then what the code does with the part that they reach.
# For example, `len(rows)` is `(Access.MEASURE,)`, and `rows[0]` is `(Item(0), Access.READ)`.
Use: TypeAlias = tuple[Item | ParameterItem | Access, ...]
WHOLE: Use = (Access.READ,)

_ORDINARY_LOADS: dict[str, Scope] = {
    "LOAD_GLOBAL": "global",
    "LOAD_DEREF": "cell",
    "LOAD_ATTR": "attribute",
    "LOAD_METHOD": "attribute",
    "LOAD_CONST": "constant",
}
_ALL_LOADS: dict[str, Scope] = {
    **_ORDINARY_LOADS,
    "LOAD_NAME": "global",
    "LOAD_FROM_DICT_OR_GLOBALS": "global",
    "LOAD_CLASSDEREF": "cell",
    "LOAD_FROM_DICT_OR_DEREF": "cell",
    "LOAD_SUPER_ATTR": "attribute",
    "IMPORT_FROM": "attribute",
}
_LOCAL_LOADS = {"LOAD_FAST", "LOAD_DEREF"}
# These put one value on the stack, and take none from it.
_SIMPLE_LOADS = _LOCAL_LOADS | {"LOAD_CONST", "LOAD_GLOBAL"}
_STORES_INTO = {"STORE_SUBSCR", "STORE_SLICE", "STORE_ATTR"}

# Newer versions of CPython have these faster forms of older instructions.
_SYNONYMS = {
    "LOAD_SMALL_INT": "LOAD_CONST",
    "LOAD_FAST_BORROW": "LOAD_FAST",
    "LOAD_FAST_CHECK": "LOAD_FAST",
}
# These say nothing about what is read, and would only break up the patterns that we look for.
_FILLERS = {"EXTENDED_ARG", "NOP", "PRECALL", "PUSH_NULL", "RESUME", "NOT_TAKEN"}
_JUMPS = {*dis.hasjrel, *dis.hasjabs}

_WRITING_METHODS = {"append", "appendleft", "extend", "insert", "add", "update", "clear"}
_MEASURES = {"shape", "ndim", "size", "dtype"}


class _Instruction(NamedTuple):
    name: str
    value: Any
    is_jump_target: bool
    # The line and column at which its expression starts, if Python has kept them.
    source_start: tuple[int | None, int] | None


_OUT_OF_RANGE = _Instruction("", None, False, None)


def _decode(code: CodeType) -> Iterator[_Instruction]:
    is_jump_target = False
    for found in dis.get_instructions(code):
        # A jump to a filler leads to the instruction that follows it.
        is_jump_target |= found.is_jump_target
        if found.opname not in _FILLERS:
            yield _Instruction(_common_name(found), found.argval, is_jump_target, start_of(found))
            is_jump_target = False


def _common_name(found: dis.Instruction) -> str:
    """The name that we give the instruction on every version of CPython."""
    if found.opname == "BINARY_OP" and found.argrepr == "[]":
        return "BINARY_SUBSCR"
    if found.opname == "BINARY_OP" and found.argrepr.endswith("="):
        return "AUGMENT"
    if found.opcode in _JUMPS:
        return "JUMP"
    return _SYNONYMS.get(found.opname, found.opname)


class Bytecode:
    """The instructions of one code object, without those of the functions nested in it."""

    def __init__(self, code: CodeType) -> None:
        self._code = code
        self._instructions = list(_decode(code))

    # The code as a whole

    def loads(self) -> Iterator[Load]:
        for position, instruction in enumerate(self._instructions):
            if instruction.name in _ALL_LOADS:
                yield Load(position, _ALL_LOADS[instruction.name], instruction.value)

    def imports(self) -> list[tuple[str, int]]:
        """The module and the number of leading dots, for each import statement."""
        return [
            (instruction.value, self._at(position - 2).value)
            for position, instruction in enumerate(self._instructions)
            if instruction.name == "IMPORT_NAME"
        ]

    def assigns_globals(self) -> bool:
        return any(instruction.name == "STORE_GLOBAL" for instruction in self._instructions)

    def has_class_pattern(self) -> bool:
        """Whether a `match` statement has a case such as `Point(x, y)`, which reads attributes."""
        return any(instruction.name == "MATCH_CLASS" for instruction in self._instructions)

    # What stands around one load

    def is_ordinary(self, load: Load) -> bool:
        """False for the special loads of class bodies, of `super()` and of `from ... import`."""
        return self._at(load.position).name in _ORDINARY_LOADS

    def is_called(self, load: Load) -> bool:
        """Whether a call's expression starts with this load, as it does with `f` in `f[0](x)`."""
        return self._at(load.position).source_start in self._call_starts

    def is_assigned_into(self, load: Load) -> bool:
        """Whether the load leads to an assignment's target, as `a` and `b` do in `a.b[i] = x`."""
        return self._at(load.position).source_start in self._target_starts

    def follows_own_store(self, load: Load) -> bool:
        """Whether the load can only give what this code has itself just stored there."""
        return load.position in self._loads_of_own_stores

    def global_before(self, load: Load) -> str | None:
        """For the load of `log` in `np.log`, the global `np`."""
        before = self._at(load.position - 1)
        if before.name != "LOAD_GLOBAL" or self._at(load.position).is_jump_target:
            return None
        return str(before.value)

    def attribute_after(self, load: Load) -> str | None:
        """For the load of `x` in `x.shape`, the attribute `shape`."""
        after = self._at(load.position + 1)
        return after.value if _ORDINARY_LOADS.get(after.name) == "attribute" else None

    def subscript_after(self, load: Load) -> Load | None:
        """For the load of `x` in `x[key]`, that of the key: a constant, a cell or a global."""
        position = load.position + 1
        key = self._at(position)
        scope = _ORDINARY_LOADS.get(key.name)
        if scope is None or scope == "attribute" or not self._match(position + 1, "BINARY_SUBSCR"):
            return None
        return Load(position, scope, key.value)

    def has_argument(self, load: Load) -> bool:
        """For the load of `f` in a call, whether an argument starts with a name or a constant."""
        return self._at(load.position + 1).name in _SIMPLE_LOADS

    def literal_second_argument(self, load: Load) -> str | None:
        """For the load of `getattr` in `getattr(x, "name")`, the string."""
        position = self._after_operand(load.position + 1)
        argument = self._at(position)
        is_literal = argument.name == "LOAD_CONST" and isinstance(argument.value, str)
        return argument.value if is_literal and self._ends_call(position + 1) else None

    def inspected_object(self, load: Load) -> DottedName | None:
        """The `x` in `vars(x)`, `getattr(x, name)` or `x.__dict__`.

        `load` is that of the function, or of `__dict__`. The result is None unless the value of `x`
        can be looked up as the code starts to run.
        """
        if load.value == "__dict__":
            start, end = self._start_of_operand(load.position), load.position
        else:
            start, end = load.position + 1, self._after_operand(load.position + 1)
            # Unless the call or its next argument follows, this is part of a longer expression.
            has_next_argument = self._at(end).name in _SIMPLE_LOADS and not self._match(
                self._after_operand(end), "BINARY_SUBSCR"
            )
            if not (self._match(end, "CALL") or has_next_argument):
                return None
        root = self._at(start)
        is_global = root.name == "LOAD_GLOBAL"
        if not is_global and not (root.name in _LOCAL_LOADS and root.value in self._fixed_names):
            return None
        attributes = tuple([found.value for found in self._instructions[start + 1 : end]])
        return DottedName(root.value, is_global, attributes)

    def use_of(self, load: Load) -> Use:
        """What the code does with the value that is loaded."""
        position = load.position
        if self._is_argument_of_len(position):
            return (Access.MEASURE,)
        if self._is_augmented(position):
            return (Access.UPDATE,)
        subscripts: list[Item | ParameterItem | Access] = []
        while True:
            position += 1
            if self._at(position).name in ("LOAD_ATTR", "LOAD_METHOD"):
                return (*subscripts, *self._use_by_attribute(position))
            end = self._after_operand(position)
            subscript = self._subscript_by(position) if end == position + 1 else Access.ANY_ITEM
            if self._match(end, "STORE_SUBSCR"):
                return (*subscripts, Access.WRITE)
            if self._match(end, "COPY", "COPY", "BINARY_SUBSCR"):  # `x[key] += ...`
                return (*subscripts, subscript, Access.UPDATE)
            if not self._match(end, "BINARY_SUBSCR"):
                return (*subscripts, Access.READ)
            subscripts.append(subscript)
            position = end

    # Patterns of instructions. An "operand" is a name or a constant, with any attributes after it.

    def _at(self, position: int) -> _Instruction:
        if 0 <= position < len(self._instructions):
            return self._instructions[position]
        return _OUT_OF_RANGE

    def _match(self, position: int, *names: str) -> bool:
        return all(self._at(position + offset).name == name for offset, name in enumerate(names))

    def _after_operand(self, position: int) -> int:
        """The position after the operand that starts here, or -1 if none does."""
        if self._at(position).name not in _SIMPLE_LOADS:
            return -1
        position += 1
        while self._at(position).name == "LOAD_ATTR":
            position += 1
        return position

    def _start_of_operand(self, position: int) -> int:
        while self._at(position).name == "LOAD_ATTR":
            position -= 1
        return position

    def _ends_call(self, position: int) -> bool:
        """Whether a call ends here, perhaps after one more argument, such as a default."""
        return self._match(position, "CALL") or self._match(self._after_operand(position), "CALL")

    def _is_argument_of_len(self, position: int) -> bool:
        callee = self._at(self._start_of_operand(position) - 1)
        return callee[:2] == ("LOAD_GLOBAL", "len") and self._at(position + 1)[:2] == ("CALL", 1)

    def _subscript_by(self, position: int) -> Item | ParameterItem | Access:
        """The subscript whose whole key is the instruction at this position."""
        key = self._at(position)
        if key.name == "LOAD_CONST" and type(key.value) in (int, str):
            return Item(key.value)
        if key.name in _LOCAL_LOADS and key.value in self._fixed_parameters:
            return ParameterItem(key.value)
        return Access.ANY_ITEM

    def _use_by_attribute(self, position: int) -> Use:
        attribute, key = self._at(position).value, self._at(position + 1)
        if attribute == "get" and key.name == "LOAD_CONST" and self._ends_call(position + 2):
            return (Item(key.value), Access.READ) if type(key.value) is str else WHOLE
        if attribute in _WRITING_METHODS:
            return (Access.WRITE,)
        return (Access.MEASURE,) if attribute in _MEASURES else WHOLE

    def _is_augmented(self, position: int) -> bool:
        """Whether the load is the target of a statement such as `count += 1`."""
        load = self._at(position)
        end = self._after_operand(position + 1)
        if load.name == "LOAD_ATTR":
            return (
                self._match(position - 1, "COPY")
                and self._match(end, "AUGMENT", "SWAP", "STORE_ATTR")
                and self._at(end + 2).value == load.value
            )
        store = (load.name.replace("LOAD", "STORE"), load.value)
        return self._match(end, "AUGMENT") and self._at(end + 1)[:2] == store

    # Summaries of the whole code, each made when it is first needed

    @cached_property
    def _call_starts(self) -> set[object]:
        return {found.source_start for found in self._instructions if found.name.startswith("CALL")}

    @cached_property
    def _target_starts(self) -> set[object]:
        starts = (found.source_start for found in self._instructions if found.name in _STORES_INTO)
        return {start for start in starts if start is not None}

    @cached_property
    def _fixed_names(self) -> set[str]:
        """The parameters and the closure's cells that the code never assigns."""
        code = self._code
        names = {*code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], *code.co_freevars}
        for name, value, _, _ in self._instructions:
            if "STORE_FAST" in name or name == "STORE_DEREF":
                # From CPython 3.13, one instruction can name two variables.
                names.difference_update(value if isinstance(value, tuple) else [value])
        return names

    @cached_property
    def _fixed_parameters(self) -> set[str]:
        """Leaves out cells, which another function could assign."""
        return self._fixed_names.difference(self._code.co_freevars, self._code.co_cellvars)

    @cached_property
    def _loads_of_own_stores(self) -> set[int]:
        """The loads of globals, cells and attributes of `self` that a store always precedes."""
        positions = set()
        always: set[tuple[str, Any]] = set()  # what is stored before the first branch
        recent = always  # what is stored since the last place that a branch leads to
        for position, (name, value, is_jump_target, _) in enumerate(self._instructions):
            if is_jump_target:
                recent = set()
            elif name == "JUMP":
                recent = set(recent)  # a copy, so that `always` stops growing
            verb, _, kind = name.partition("_")
            if kind == "ATTR":
                holder = self._at(position - 1)
                if holder.name not in _LOCAL_LOADS or holder.value != "self" or is_jump_target:
                    continue
            elif kind not in ("GLOBAL", "DEREF"):
                continue
            if verb == "STORE":
                recent.add((kind, value))
            elif verb == "LOAD" and ((kind, value) in always or (kind, value) in recent):
                positions.add(position)
        return positions
