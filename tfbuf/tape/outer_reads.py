"""Finding the values that a gradient function will read besides its arguments.

The search starts at the closure cells, globals and defaults that the function's code names. In each
object that it finds, it follows the items that the code reads, and every attribute whose name the
code uses. When it finds another function, it searches from that one too. It does not enter the code
of installed packages, except the package that the gradient function itself belongs to.
"""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from operator import getitem, is_
from types import CellType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, Literal, NamedTuple

import numpy as np

from tfbuf._lazy import package_of
from tfbuf.tape.bytecode import Load, Scope
from tfbuf.tape.kept_arrays import keep
from tfbuf.tape.name_uses import uses_of
from tfbuf_ext.bindings.tape.rules import holds_alone, owns_cell
from tfbuf_ext.bindings.tensor.sharing import is_exposed, is_saved, live_views
from tfbuf_ext.bindings.tensor.tensor import Tensor

_SCALARS = (int, float, complex, str, bytes, type(None), np.generic)
_CONTAINERS = (list, tuple, dict, deque)
# A smaller array is kept whole, even if the code reads a few of its items.
_LARGE_ARRAY_BYTES = 1 << 16
_ABSENT = object()


class _Usage(NamedTuple):
    """What the code does with a value."""

    keys: list[Any] | None  # the keys of the items that it reads, or None if it may read any
    is_called: bool

    def merged(self, other: _Usage) -> _Usage:
        keys = None if self.keys is None or other.keys is None else self.keys + other.keys
        return _Usage(keys, self.is_called or other.is_called)


_ANY_USAGE = _Usage(None, True)
_NOT_CALLED = _Usage(None, False)


class FunctionSlot(NamedTuple):
    """A cell, global or default of a function. A copy of the function can hold another value."""

    function: FunctionType
    scope: Scope | Literal["default"]
    key: str | int  # the name, or a default's position


class Read:
    """One value that the function reads: how to fetch it again, and what it was when noted."""

    __slots__ = ("fetch", "kept", "label", "slot", "value")

    def __init__(
        self, label: str, fetch: Callable[[], Any], slot: FunctionSlot | None = None
    ) -> None:
        self.label = label  # for messages; all the items of a container share one
        self.fetch = fetch
        self.slot = slot
        self.value = self.current()
        self.kept: Any = None  # for an array, a `KeptArray` with its elements

    def current(self) -> Any:
        try:
            return self.fetch()
        except (LookupError, AttributeError, ValueError):
            return _ABSENT

    def renewed(self) -> Read:
        """A read of the same source, noted afresh."""
        renewed = Read(self.label, self.fetch, self.slot)
        renewed.kept = keep(renewed.value)
        return renewed

    def has_changed(self) -> bool:
        now = self.current()
        if now is _ABSENT:  # the function will raise when it reads that, which is error enough
            return False
        if self.kept is not None and type(now) is type(self.value):
            return not self.kept.matches(now)
        return not _is_same(now, self.value)


def _is_same(first: Any, second: Any) -> bool:
    if first is second:
        return True
    if type(first) is not type(second):
        return False
    if type(first) is tuple:
        if len(first) != len(second):
            return False
        return all(map(is_, first, second)) or all(map(_is_same, first, second))
    return isinstance(first, _SCALARS) and bool(first == second)


def _defining_package(value: Any) -> str:
    """The top-level package that a function, module or class comes from."""
    if isinstance(value, FunctionType):
        name = value.__globals__.get("__name__")
    else:
        name = value.__name__ if isinstance(value, ModuleType) else value.__module__
    return package_of(name)


@cache
def _is_installed(package: str) -> bool:
    if package in ("tfbuf", "tfbuf_ext") or package in sys.stdlib_module_names:
        return True
    module = sys.modules.get(package)
    where = str(getattr(module, "__file__", None) or getattr(module, "__path__", ""))
    return "site-packages" in where or "dist-packages" in where


def _holds_temporary(closure: tuple[CellType, ...], index: int) -> bool:
    """Whether the cell holds a temporary of the forward function, which nothing can change."""
    if not holds_alone(closure, index):
        return False
    held = closure[index].cell_contents
    if type(held) is Tensor:
        return live_views(held) == 1 and not is_exposed(held)
    return type(held) is np.ndarray and bool(held.flags.owndata)


def _stored_attribute(holder: Any, name: str, classes: Sequence[type]) -> Any:
    """As `getattr`, but it runs no property or `__getattr__`, and looks only in these classes."""
    is_class = isinstance(holder, type)
    if not is_class and name in getattr(holder, "__dict__", ()):
        return holder.__dict__[name]
    for base in classes:
        if name in base.__dict__:
            found = base.__dict__[name]
            is_slot = isinstance(found, MemberDescriptorType) and not is_class
            return found.__get__(holder) if is_slot else found
    return _ABSENT


def _shape_and_dtype(fetch: Callable[[], Any]) -> tuple[Any, str]:
    array = fetch()
    return tuple(array.shape), str(array.dtype)


def _values_at(mapping: dict[Any, Any], keys: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(map(partial(dict.get, mapping), keys))


class _Holder(NamedTuple):
    """An object whose attributes the code may read."""

    label: str
    value: Any
    classes: list[type]  # those in which attributes are looked up
    looked_up: dict[str, _Usage]  # the attributes that have been followed so far


class _Search:
    """One walk from a function to all that it may read, as the module's docstring describes."""

    def __init__(
        self, function: Any, needs_keeping: Callable[[Tensor], bool], skipped: set[str]
    ) -> None:
        self.reads: list[Read] = []
        self._needs_keeping = needs_keeping
        self._skipped = skipped
        inner = underlying_function(function)
        self._own_package = None if inner is None else _defining_package(inner)
        self._pending: list[tuple[str, Any, _Usage]] = [("self", function, _ANY_USAGE)]
        self._seen: dict[tuple[int, bool], Any] = {}
        self._kept: dict[int, Any] = {}
        self._attributes: dict[str, _Usage] = {}
        self._holders: list[_Holder] = []

    def run(self) -> list[Read]:
        while self._pending:
            while self._pending:
                self._enter(*self._pending.pop())
            # Code that was found later can name more of an earlier object's attributes.
            for holder in self._holders:
                for name, use in self._attributes.items():
                    if holder.looked_up.get(name) is not use:
                        holder.looked_up[name] = use
                        self._note_attribute(holder, name, use)
        return self.reads

    def _is_followed(self, code_owner: Any) -> bool:
        """Whether the search looks inside this function, module or class."""
        package = _defining_package(code_owner)
        return not _is_installed(package) or (package == self._own_package and package != "tfbuf")

    def _note(
        self, label: str, fetch: Callable[[], Any], use: _Usage, slot: FunctionSlot | None = None
    ) -> None:
        """Adds a read of what `fetch` gives, and queues that value if it may hold others."""
        read = Read(label, fetch, slot)
        value = read.value
        if value is _ABSENT or label in self._skipped:
            return
        if use.keys == [] and isinstance(value, _CONTAINERS):
            return  # the code reads none of its items, as when it only appends to a log
        if use.keys == [] and isinstance(value, (Tensor, np.ndarray)):
            self.reads.append(Read(label, partial(_shape_and_dtype, fetch)))
            return
        self.reads.append(read)
        if isinstance(value, _SCALARS):
            return
        if isinstance(value, Tensor):
            read.kept = self._keep(value) if self._needs_keeping(value) else None
        elif use.keys and _is_large_array(value) and all(type(key) is int for key in use.keys):
            self._note_items(label, value, use.keys)
        elif (kept := self._keep(value)) is not None:
            read.kept = kept
        else:
            self._pending.append((label, value, use))

    def _keep(self, value: Any) -> Any:
        if id(value) not in self._kept:
            self._kept[id(value)] = keep(value)
        return self._kept[id(value)]

    def _note_attribute(self, holder: _Holder, name: str, use: _Usage) -> None:
        fetch = partial(_stored_attribute, holder.value, name, holder.classes)
        self._note(f"{holder.label}.{name}", fetch, use)

    def _note_items(self, label: str, container: Any, keys: Iterable[Any]) -> None:
        for key in keys:
            if isinstance(container, dict):
                # `dict.get`, since a subclass such as `defaultdict` may add an item that it lacks.
                self._note(f"{label}[...]", partial(dict.get, container, key, _ABSENT), _ANY_USAGE)
            elif isinstance(key, int):
                self._note(f"{label}[...]", partial(getitem, container, key), _ANY_USAGE)

    def _enter(self, label: str, value: Any, use: _Usage) -> None:
        if use.keys is not None and isinstance(value, _CONTAINERS):
            self._note_items(label, value, use.keys)
            return
        if (id(value), use.is_called) in self._seen:
            return
        self._seen[id(value), use.is_called] = value
        if isinstance(value, _CONTAINERS):
            self._enter_container(label, value)
        elif isinstance(value, FunctionType) and self._is_followed(value):
            self._enter_function(value)
        elif isinstance(value, (ModuleType, type)):
            if self._is_followed(value):
                self._enter_object(label, value, _NOT_CALLED)
        elif isinstance(value, MethodType):
            self._pending += [("self", value.__self__, _NOT_CALLED), (label, value.__func__, use)]
        elif parts := _wrapped_by(value):
            self._pending += [(label, part, _ANY_USAGE) for part in parts]
        else:
            self._enter_object(label, value, use)

    def _enter_container(self, label: str, container: Any) -> None:
        keys: Sequence[Any]
        if isinstance(container, dict):
            keys = list(container)
            whole = Read(f"{label}[...]", partial(_values_at, container, keys))
        else:
            keys = range(len(container))
            whole = Read(f"{label}[...]", partial(tuple, container))
        # One read serves a container of numbers, which may be long.
        holds_numbers = all(issubclass(kind, _SCALARS) for kind in set(map(type, whole.value)))
        if holds_numbers or not isinstance(container, dict):
            self.reads.append(whole)
        if not holds_numbers:
            self._note_items(label, container, keys)

    def _enter_object(self, label: str, value: Any, use: _Usage) -> None:
        bases = (value if isinstance(value, type) else type(value)).__mro__
        holder = _Holder(label, value, list(filter(self._is_followed, bases)), {})
        self._holders.append(holder)
        if use.is_called:
            self._note_attribute(holder, "__call__", _ANY_USAGE)
        if str(type(value).__module__).startswith("scipy.sparse"):
            self._note_attribute(holder, "data", _NOT_CALLED)

    def _enter_function(self, function: FunctionType) -> None:
        code, closure = function.__code__, function.__closure__ or ()
        cells = {
            name: closure[index]
            for index, name in enumerate(code.co_freevars)
            if not _holds_temporary(closure, index)
        }
        uses = uses_of(code)
        for (scope, name), subscripts in uses.names.items():
            use = _Usage(_key_values(subscripts, function, cells), (scope, name) in uses.called)
            slot = FunctionSlot(function, scope, name)
            if scope == "cell" and name in cells:
                self._note(name, partial(getattr, cells[name], "cell_contents"), use, slot)
            elif scope == "global" and name in function.__globals__:
                self._note(name, partial(getitem, function.__globals__, name), use, slot)
            elif scope == "attribute":
                known = self._attributes.get(name)
                if known is None or known.merged(use) != known:
                    self._attributes[name] = use if known is None else known.merged(use)
        defaults = function.__defaults__ or ()
        names = code.co_varnames[code.co_argcount - len(defaults) :]
        for index in range(min(len(defaults), len(names))):
            slot = FunctionSlot(function, "default", index)
            self._note(names[index], partial(getitem, defaults, index), _ANY_USAGE, slot)
        if function.__kwdefaults__:
            self._pending.append(("__kwdefaults__", function.__kwdefaults__, _ANY_USAGE))


def _is_large_array(value: object) -> bool:
    return type(value) is np.ndarray and value.nbytes > _LARGE_ARRAY_BYTES


def _wrapped_by(value: Any) -> tuple[Any, ...]:
    """What a wrapper passes its calls on to."""
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, (staticmethod, classmethod)):
        return (value.__func__,)
    if isinstance(value, property):
        return (value.fget,)
    if callable(value) and "__wrapped__" in getattr(value, "__dict__", ()):
        return (value.__dict__["__wrapped__"],)
    return ()


def _key_values(
    subscripts: Sequence[Load] | None, function: FunctionType, cells: dict[str, CellType]
) -> list[Any] | None:
    """The keys' values, if they are all known already, and are integers or strings."""
    if subscripts is None:
        return None
    keys = []
    for _, scope, key in subscripts:
        try:
            if scope != "constant":
                key = cells[key].cell_contents if scope == "cell" else function.__globals__[key]
        except (KeyError, ValueError):
            return None
        if type(key) not in (int, str):
            return None
        keys.append(key)
    return keys


def underlying_function(callee: Any) -> FunctionType | None:
    """The Python function behind a `partial`, a method or a callable object, if there is one."""
    if isinstance(callee, partial):
        callee = callee.func
    if isinstance(callee, MethodType):
        callee = callee.__func__
    if not isinstance(callee, FunctionType):
        callee = type(callee).__call__
    return callee if isinstance(callee, FunctionType) else None


def reads_only_constants(function: Any) -> bool:
    """Whether nothing that the function reads can change, so that it needs no search.

    This is a quick test for the usual gradient function, which reads only saved values, temporaries
    of the forward function, and installed modules.
    """
    if type(function) is not FunctionType or function.__defaults__ or function.__kwdefaults__:
        return False
    closure = function.__closure__ or ()
    for index in range(len(closure)):
        if not (_holds_temporary(closure, index) or _holds_own_constant(closure, index)):
            return False
    for scope, name in uses_of(function.__code__).names:
        if scope == "global" and name in function.__globals__:
            value = function.__globals__[name]
            if type(value) is not ModuleType:
                return False
            package = _defining_package(value)
            if not _is_installed(package) or package == _defining_package(function):
                return False
    return True


def _holds_own_constant(closure: tuple[CellType, ...], index: int) -> bool:
    """Whether no other function shares the cell, and it holds a scalar or a saved tensor."""
    if not owns_cell(closure, index):
        return False
    held = closure[index].cell_contents
    return is_saved(held) if type(held) is Tensor else isinstance(held, _SCALARS)


def find_reads(
    function: Any, needs_keeping: Callable[[Tensor], bool], skipped: set[str]
) -> list[Read]:
    """All that the function may read besides its arguments, with the present values.

    `needs_keeping` says whether to keep a tensor's elements. Reads whose labels are in `skipped`
    are left out.
    """
    return _Search(function, needs_keeping, skipped).run()
