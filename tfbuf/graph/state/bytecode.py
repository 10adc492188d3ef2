"""The names that a code object reads, and what it does with their values.

Whatever is not recognised here counts as reading the whole value, which is always safe. The
narrower uses only spare a function from being traced again for state that cannot affect it.
"""

from __future__ import annotations

import dis
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple, TypeAlias


class Step(Enum):
    ANY_ITEM = "an item, by a key that is computed"
    # One of these ends each use.
    READ = "anything"
    MEASURE = "its shape or length"
    UPDATE = "an augmented assignment, as in `count += 1`"
    WRITE = "a change that reads nothing, as in `log.append(x)`"


@dataclass(frozen=True)
class Item:
    key: Any


@dataclass(frozen=True)
class Parameter:
    """A subscript by a parameter that keeps its value, which each call of the code supplies."""

    name: str


class Subject(NamedTuple):
    """`name.attributes...`, where the name is a parameter, a closure's cell or a global."""

    name: str
    is_global: bool
    attributes: tuple[str, ...]


# The subscripts that lead into a value, and then what becomes of the part that they reach.
Use: TypeAlias = tuple[Item | Parameter | Step, ...]
Uses: TypeAlias = dict[str, set[Use]]
WHOLE: Use = (Step.READ,)

_GLOBAL_LOADS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_CELL_LOADS = {"LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF"}
_ATTRIBUTE_LOADS = {"LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"}
_CONSTANT_LOADS = {"LOAD_CONST", "LOAD_SMALL_INT"}
_LOCAL_LOADS = {"LOAD_FAST", "LOAD_FAST_BORROW", "LOAD_FAST_CHECK", "LOAD_DEREF"}
_SIMPLE_LOADS = _CONSTANT_LOADS | _LOCAL_LOADS | {"LOAD_GLOBAL"}
_FILLERS = {"EXTENDED_ARG", "NOP", "PRECALL", "PUSH_NULL", "RESUME", "NOT_TAKEN"}
_JUMPS = {*dis.hasjrel, *dis.hasjabs}

_WRITING_METHODS = {"append", "appendleft", "extend", "insert", "add", "update", "clear"}
_MEASURES = {"shape", "ndim", "size", "dtype"}
_BY_NAME = {"getattr", "hasattr"}
# Code that mentions one of these may read attributes, or globals, that it does not name.
_ALL_OF_ONE = {"vars", "dir", "__dict__", *_BY_NAME}
_ANY_ATTRIBUTE = {"eval", "exec", "attrgetter", "methodcaller", "__getattribute__"}
_ANY_GLOBAL = {"globals", "eval", "exec"}
_MODULE_FINDERS = {"import_module", "__import__", "modules"}


class Reads:
    def __init__(self) -> None:
        self.globals: Uses = {}
        self.cells: Uses = {}
        self.attributes: Uses = {}
        # By global, the attributes that are read straight off it. It is mostly a module.
        self.global_attributes: dict[str, Uses] = {}
        # The name and level of each module that it may import.
        self.imports: list[tuple[str, int]] = []
        # The objects whose attributes it reads by computed names. None is one that we cannot name.
        self.inspected: list[Subject | None] = []
        self.imports_own_module = False
        self.any_global = False
        self.has_parameter_keys = False
        self.seeds_random_state = False


@lru_cache(maxsize=1024)
def reads_of(code: CodeType) -> Reads:
    instructions = _Instructions(code)
    reads = Reads()
    stored = instructions.loads_of_own_stores()
    for position, (name, value, is_jump_target) in enumerate(instructions.all):
        before = instructions.at(position - 1)
        if name in _GLOBAL_LOADS:
            uses = reads.globals
            reads.any_global |= value in _ANY_GLOBAL
        elif name in _CELL_LOADS and value in code.co_freevars:
            uses = reads.cells
        elif name in _ATTRIBUTE_LOADS and before.name == "LOAD_GLOBAL" and not is_jump_target:
            uses = reads.global_attributes.setdefault(before.value, {})
        elif name in _ATTRIBUTE_LOADS:
            uses = reads.attributes
        else:
            if name == "IMPORT_NAME":
                reads.imports.append((value, instructions.at(position - 2).value))
            elif name == "MATCH_CLASS":
                reads.inspected.append(None)
            continue
        if position not in stored:
            use = instructions.use_of(position)
            uses.setdefault(value, set()).add(use)
            reads.has_parameter_keys |= any(type(step) is Parameter for step in use)
        _add_special_reads(reads, instructions, position)
    if not _MODULE_FINDERS.isdisjoint(code.co_names):
        reads.imports_own_module = "__name__" in code.co_names
        reads.imports += [(text, 0) for text in code.co_consts if isinstance(text, str) and text]
    return reads


def _add_special_reads(reads: Reads, instructions: _Instructions, position: int) -> None:
    value = instructions.at(position).value
    if value in _BY_NAME and (attribute := instructions.second_argument(position)):
        reads.attributes.setdefault(attribute, set()).add(WHOLE)
    elif value in _ALL_OF_ONE:
        reads.inspected.append(instructions.subject_of(position))
    elif value in _ANY_ATTRIBUTE:
        reads.inspected.append(None)
    elif value == "RandomState":
        reads.seeds_random_state |= instructions.at(position + 1).name in _SIMPLE_LOADS


class _Instruction(NamedTuple):
    name: str
    value: Any
    is_jump_target: bool


_END = _Instruction("", None, False)


class _Instructions:
    """A code object's instructions, in the terms that CPython's versions have in common."""

    def __init__(self, code: CodeType) -> None:
        self.all: list[_Instruction] = []
        is_target = False
        for found in dis.get_instructions(code):
            is_target |= found.is_jump_target
            if found.opname in _FILLERS:
                continue
            name, value = found.opname, found.argval
            if name == "BINARY_OP" and found.argrepr == "[]":
                name = "BINARY_SUBSCR"
            elif name == "BINARY_OP" and found.argrepr.endswith("="):
                name = "AUGMENT"
            elif found.opcode in _JUMPS:
                name = "JUMP"
            self.all.append(_Instruction(name, value, is_target))
            is_target = False
        count = code.co_argcount + code.co_kwonlyargcount
        self._steady = {*code.co_varnames[:count], *code.co_freevars}
        for name, value, _ in self.all:
            if "STORE_FAST" in name or name == "STORE_DEREF":
                self._steady.difference_update(value if isinstance(value, tuple) else [value])
        self._parameters = self._steady.difference(code.co_freevars, code.co_cellvars)

    def at(self, position: int) -> _Instruction:
        return self.all[position] if 0 <= position < len(self.all) else _END

    def _match(self, position: int, *names: str) -> bool:
        return all(self.at(position + offset).name == name for offset, name in enumerate(names))

    def _after_operand(self, position: int) -> int:
        """Skips a name or a constant and its attributes. Gives -1 if something else is there."""
        if self.at(position).name not in _SIMPLE_LOADS:
            return -1
        position += 1
        while self.at(position).name == "LOAD_ATTR":
            position += 1
        return position

    def _ends_call(self, position: int) -> bool:
        """Whether a call ends here, perhaps after one more argument, such as a default."""
        return self._match(position, "CALL") or self._match(self._after_operand(position), "CALL")

    def second_argument(self, position: int) -> str | None:
        """The name in `getattr(x, "name")`, if that is what starts here."""
        position = self._after_operand(position + 1)
        name, value, _ = self.at(position)
        is_literal = name == "LOAD_CONST" and isinstance(value, str)
        return value if is_literal and self._ends_call(position + 1) else None

    def subject_of(self, position: int) -> Subject | None:
        """The `x` in `vars(x)`, `getattr(x, name)` or `x.__dict__`, whose name is loaded here."""
        if self.at(position).value == "__dict__":
            start, end = self._start_of_operand(position), position
        else:
            start, end = position + 1, self._after_operand(position + 1)
            # Unless the call or its next argument follows, this is part of a longer expression.
            follows = self.at(end).name in _SIMPLE_LOADS
            after = self.at(self._after_operand(end)).name
            if not (self._match(end, "CALL") or (follows and after != "BINARY_SUBSCR")):
                return None
        name, value, _ = self.at(start)
        if name != "LOAD_GLOBAL" and not (name in _LOCAL_LOADS and value in self._steady):
            return None
        attributes = tuple([found.value for found in self.all[start + 1 : end]])
        return Subject(value, name == "LOAD_GLOBAL", attributes)

    def _start_of_operand(self, position: int) -> int:
        while self.at(position).name == "LOAD_ATTR":
            position -= 1
        return position

    def use_of(self, position: int) -> Use:
        """What the code does with the value that the instruction loads."""
        start = self._start_of_operand(position)
        if self.at(start - 1)[:2] == ("LOAD_GLOBAL", "len") and self.at(position + 1)[:2] == (
            "CALL",
            1,
        ):
            return (Step.MEASURE,)
        if self._is_augmented(position):
            return (Step.UPDATE,)
        path: list[Item | Parameter | Step] = []
        while True:
            position += 1
            name, value, _ = self.at(position)
            if name in ("LOAD_ATTR", "LOAD_METHOD"):
                return (*path, *self._use_by_attribute(position))
            end = self._after_operand(position)
            step: Item | Parameter | Step = Step.ANY_ITEM
            if end == position + 1 and name in _CONSTANT_LOADS and type(value) in (int, str):
                step = Item(value)
            elif end == position + 1 and name in _LOCAL_LOADS and value in self._parameters:
                step = Parameter(value)
            if self._match(end, "STORE_SUBSCR"):
                return (*path, Step.WRITE)
            if self._match(end, "COPY", "COPY", "BINARY_SUBSCR"):
                return (*path, step, Step.UPDATE)
            if not self._match(end, "BINARY_SUBSCR"):
                return (*path, Step.READ)
            path.append(step)
            position = end

    def _use_by_attribute(self, position: int) -> Use:
        attribute, key = self.at(position).value, self.at(position + 1)
        if attribute == "get" and key.name == "LOAD_CONST" and self._ends_call(position + 2):
            return (Item(key.value), Step.READ) if type(key.value) is str else WHOLE
        if attribute in _WRITING_METHODS:
            return (Step.WRITE,)
        return (Step.MEASURE,) if attribute in _MEASURES else WHOLE

    def _is_augmented(self, position: int) -> bool:
        """Whether the load is the target of a statement such as `count += 1`."""
        name, value, _ = self.at(position)
        end = self._after_operand(position + 1)
        if name == "LOAD_ATTR":
            matches = self._match(position - 1, "COPY")
            matches &= self._match(end, "AUGMENT", "SWAP", "STORE_ATTR")
            return matches and self.at(end + 2).value == value
        store = self.at(end + 1)
        return self._match(end, "AUGMENT") and store[:2] == (name.replace("LOAD", "STORE"), value)

    def loads_of_own_stores(self) -> set[int]:
        """The positions of loads that can only give what this code has itself just stored."""
        found = set()
        always: set[tuple[Any, ...]] = set()  # stored before the first branch
        recent = always  # stored since the last place that a branch leads to
        for position, (name, value, is_jump_target) in enumerate(self.all):
            if is_jump_target:
                recent = set()
            elif name == "JUMP":
                recent = set(recent)
            verb, _, kind = name.partition("_")
            place: tuple[Any, ...] = (kind, value)
            if kind == "ATTR":
                holder = self.at(position - 1)
                if holder.name not in _LOCAL_LOADS or holder.value != "self" or is_jump_target:
                    continue
            elif kind not in ("GLOBAL", "DEREF"):
                continue
            if verb == "STORE":
                recent.add(place)
            elif verb == "LOAD" and (place in always or place in recent):
                found.add(position)
        return found
