"""The places where traced code found its values, and the guard that each place needs."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, TypeAlias
from weakref import ProxyTypes, ref

import numpy as np

from tfbuf.graph.state.origins import role_of_module
from tfbuf.tape.bytecode import Access, Use
from tfbuf_ext.bindings.graph.call_hook import Role
from tfbuf_ext.bindings.graph.guards import Check, Fetch, Guard, is_plain, is_traced

DICT_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))
# A check, with what it expects and perhaps a number: see `guards.pyx`.
Expectation: TypeAlias = tuple[Check, Any] | tuple[Check, Any, int]

_LONGEST_LABEL = 80
# These need no check. The call's signature already covers the function and its arguments, and a
# constant or a referent cannot change.
_ROOTS = (Fetch.FUNCTION, Fetch.ARGUMENT, Fetch.CONSTANT, Fetch.REFERENT)
# Only their contents matter, so the program may replace one with an equal one.
_CONTAINERS = (list, tuple, dict, SimpleNamespace, np.ndarray, *DICT_VIEWS, *ProxyTypes)


def is_read(use: Use) -> bool:
    return use[-1] not in (Access.UPDATE, Access.WRITE)


class Place:
    """Somewhere that holds a value, such as a global, an attribute or an item of a list.

    A guard must find the value again at each call. `fetch` and `key` say how to get it out of the
    value of the place `source`.
    """

    def __init__(self, source: Place | None, fetch: Fetch, key: Any, label: str, value: Any):
        self.source = source
        self.fetch = fetch
        self.key = key
        # As the user would write it, for messages.
        self.label = label if len(label) <= _LONGEST_LABEL else "..." + label[-_LONGEST_LABEL:]
        self.value = value
        self.uses: set[Use] = set()
        self.children: dict[tuple[Fetch, Any], Place] = {}
        # The place where the same object was found first, if that is another.
        self.original: Place | None = None
        # A container's items, as they were when it was found.
        self.items: Any = None
        # Set where the check does not follow from the value and its uses.
        self.expected: Expectation | None = None

    @property
    def is_counter(self) -> bool:
        """Whether the code both updates the value and reads it."""
        return (Access.UPDATE,) in self.uses and any(map(is_read, self.uses))

    def check(self, positions: dict[Place, int]) -> Expectation:
        """What its guard checks. `positions` gives the index of each earlier place's guard."""
        value = self.value
        if self.expected is not None:
            return self.expected
        if self.fetch in _ROOTS or not self.uses:
            return Check.NOTHING, None
        if is_plain(value):
            if any(map(is_read, self.uses)):
                return Check.EQUAL, value
            return Check.TYPE, None, id(type(value))
        if is_traced(value):
            return Check.TRACED, None
        if self.original in positions:
            return Check.ALIAS, None, positions[self.original]
        return _identity_check(value)


def _identity_check(value: object) -> Expectation:
    """A check that the place still holds this object.

    Where it can, the check holds no reference to the object. That could lead back to the `self` of
    a traced method, and would keep it alive.
    """
    kind = type(value)
    if issubclass(kind, _CONTAINERS):
        return Check.TYPE, None, id(kind)
    if kind.__weakrefoffset__:
        return Check.REFERRED_TO, ref(value), id(kind)
    is_users = all(role_of_module(base.__module__) == Role.USER for base in kind.__mro__[:-1])
    if is_users and hasattr(kind, "__slots__"):
        # A new object could reuse the address. That is safe, as its attributes have guards too.
        return Check.ADDRESS, id(value), id(kind)
    if issubclass(kind, (property, staticmethod, classmethod)):
        return Check.TYPE, None, id(kind)
    return Check.IDENTICAL, value


def with_guards(places: Sequence[Place]) -> tuple[list[Place], list[Guard]]:
    """The places that are checked or that lead to one which is, and the guard for each."""
    needed: set[Place | None] = set()
    for place in reversed(places):
        if place.uses or place.expected is not None or place in needed:
            needed.update((place, place.source))
    positions: dict[Place, int] = {}
    guards = []
    for place in filter(needed.__contains__, places):
        source = -1 if place.source is None else positions[place.source]
        guards.append(Guard(source, place.fetch, place.key, *place.check(positions)))
        positions[place] = len(positions)
    return list(positions), guards
