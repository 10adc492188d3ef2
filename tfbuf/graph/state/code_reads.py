"""The state that one code object reads, which a trace that ran it must guard.

Guarding a whole value is always safe. The narrower uses that the scanner finds, such as one item or
a length, only spare a function from being traced again for state that cannot affect it.
"""

from __future__ import annotations

from functools import lru_cache
from types import CodeType
from typing import TypeAlias

from tfbuf.tape.bytecode import WHOLE, Bytecode, DottedName, Load, ParameterItem, Use

# For each name, all that the code does with its value.
UsesByName: TypeAlias = dict[str, set[Use]]

# Code that mentions one of these may read attributes, globals or modules that it does not name.
_READ_ATTRIBUTE_BY_STRING = {"getattr", "hasattr"}
_READ_ANY_ATTRIBUTE_OF_ONE_OBJECT = {"vars", "dir", "__dict__", *_READ_ATTRIBUTE_BY_STRING}
_READ_ANY_ATTRIBUTE = {"eval", "exec", "attrgetter", "methodcaller", "__getattribute__"}
_READ_ANY_GLOBAL = {"globals", "eval", "exec"}
_FIND_MODULES = {"import_module", "__import__", "modules"}


class CodeReads:
    """The names that a code object reads. Its nested functions are scanned if and when they run."""

    def __init__(self, code: CodeType) -> None:
        bytecode = Bytecode(code)
        self.globals: UsesByName = {}
        self.cells: UsesByName = {}
        self.attributes: UsesByName = {}
        # For each global, the attributes that are read straight off it, as in `np.log`.
        self.global_attributes: dict[str, UsesByName] = {}
        # Each module that the code may import, with its number of leading dots.
        self.imports = bytecode.imports()
        # The objects whose attributes it reads by computed names. None is one that we cannot name.
        self.inspected: list[DottedName | None] = [None] if bytecode.has_class_pattern() else []
        # Whether it may look up its own module, as in `sys.modules[__name__]`.
        self.imports_own_module = False
        self.reads_any_global = False
        # Whether a use has a `ParameterItem`, and so differs from one call to the next.
        self.has_parameter_keys = False
        # Whether it gives NumPy's `RandomState` a seed.
        self.seeds_random_state = False

        for load in bytecode.loads():
            # A cell that is not a free variable is one of the code's own locals.
            is_local = load.scope == "cell" and load.value not in code.co_freevars
            if load.scope != "constant" and not is_local:
                self._add_use(bytecode, load)
                self._add_indirect_reads(bytecode, load)
        if not _FIND_MODULES.isdisjoint(code.co_names):
            self.imports_own_module = "__name__" in code.co_names
            self.imports += [(text, 0) for text in code.co_consts if isinstance(text, str) and text]

    def _add_use(self, bytecode: Bytecode, load: Load) -> None:
        if load.scope == "global":
            uses = self.globals
        elif load.scope == "cell":
            uses = self.cells
        elif (holder := bytecode.global_before(load)) is not None:
            uses = self.global_attributes.setdefault(holder, {})
        else:
            uses = self.attributes
        if not bytecode.follows_own_store(load):
            use = bytecode.use_of(load)
            uses.setdefault(load.value, set()).add(use)
            self.has_parameter_keys |= any(type(access) is ParameterItem for access in use)

    def _add_indirect_reads(self, bytecode: Bytecode, load: Load) -> None:
        """Adds what the code reads through a function such as `getattr`, `vars` or `globals`."""
        name = load.value
        if load.scope == "global" and name in _READ_ANY_GLOBAL:
            self.reads_any_global = True
        if name in _READ_ATTRIBUTE_BY_STRING and (text := bytecode.literal_second_argument(load)):
            self.attributes.setdefault(text, set()).add(WHOLE)
        elif name in _READ_ANY_ATTRIBUTE_OF_ONE_OBJECT:
            self.inspected.append(bytecode.inspected_object(load))
        elif name in _READ_ANY_ATTRIBUTE:
            self.inspected.append(None)
        elif name == "RandomState":
            self.seeds_random_state |= bytecode.has_argument(load)


@lru_cache(maxsize=1024)
def reads_of(code: CodeType) -> CodeReads:
    return CodeReads(code)
