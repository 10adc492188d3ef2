"""Following names through the user's objects, to each place that the traced code may have read.

Bytecode shows that code reads an attribute `rate`, but not of which object. So we assume that it
reads `rate` of every object that it can reach. The names in a code object are reported as it starts
to run. A value is noted when its name is first reported, before that code can have changed it.
"""

from __future__ import annotations

import gc
import sys
import types
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import cache, partial
from operator import attrgetter, methodcaller
from threading import local
from typing import Any
from weakref import ProxyTypes, ref

import numpy as np

from tfbuf.graph.state.arrays import Reader, reader_for
from tfbuf.graph.state.code_reads import UsesByName
from tfbuf.graph.state.hidden import HiddenState
from tfbuf.graph.state.origins import has_fields_in_c, role_of_module
from tfbuf.graph.state.places import DICT_VIEWS, Place, is_read, with_guards
from tfbuf.tape.bytecode import WHOLE, Access, Item, Use
from tfbuf_ext.bindings.base.errors import quoted
from tfbuf_ext.bindings.graph.cached_calls import CachedCalls
from tfbuf_ext.bindings.graph.call_hook import Role
from tfbuf_ext.bindings.graph.guards import MISSING, OTHER, Check, Fetch, Guard, fetched, is_plain

MAX_PLACES = 1 << 20
MAX_ARRAY_BYTES = 1 << 30

# For types that are written in C, the attributes through which they hold other objects.
_FIELDS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__self__", "__func__"),
    types.BuiltinFunctionType: ("__self__",),
    types.MethodWrapperType: ("__self__",),
    partial: ("func", "args", "keywords"),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    CachedCalls: ("_fn",),
}
# For types written in C that have no such attributes, a function that gives what they hold.
_CONTENTS: dict[Any, Callable[[Any], Any]] = {
    (set, frozenset, deque, *DICT_VIEWS): list,
    OrderedDict: lambda mapping: list(OrderedDict.keys(mapping)),
    types.MappingProxyType: dict,
    ContextVar: methodcaller("get", MISSING),
    ref: ref.__call__,
    type(cache(len)): gc.get_referents,
    ProxyTypes: attrgetter("__repr__.__self__"),
}
# Only for exactly these types do we guard single items. A subclass may read its items in any way,
# as a named tuple does by attribute.
_PLAIN_CONTAINERS = (list, tuple, dict, defaultdict, OrderedDict, Counter)
# Python looks these up by itself, so they count as read though no code names them.
_IMPLICIT_NAMES = ("__call__", "__getitem__", "__getattr__", "__wrapped__")
_MEASURES = attrgetter("shape", "dtype")


class TooMuchState(Exception):
    """The guards would pass one of their limits."""


class NameIndex:
    """Matches the names that code has read so far with the objects that have such names.

    Either may turn up first, so both are kept. A place is made only once its name is read, which is
    why the index holds functions that find places.
    """

    def __init__(self) -> None:
        self.uses: UsesByName = {}
        # Whether some code computes names, and so may read any of `attributes`.
        self.reads_all = False
        self.holders: dict[str, list[Callable[[], Place | None]]] = defaultdict(list)
        self.attributes: list[Callable[[], Place | None]] = []  # those that `vars` would show
        # Each dict in which names are looked up, with the keys that it had when it was found.
        self.namespaces: list[tuple[Place, frozenset[Any]]] = []


class ReachableState:
    """All the places that the code of one trace may have read, as found so far."""

    def __init__(self) -> None:
        self.attributes = NameIndex()  # of any object, by the user's code
        self.module_attributes = NameIndex()  # of libraries' modules, by the user's code
        self.library_attributes = NameIndex()  # of libraries' objects, by libraries' code
        self.cells = NameIndex()
        self.global_names: set[str] = set()
        self.hidden = HiddenState()
        self._places: list[Place] = []
        # By an object's id, the place where it was first found.
        self._originals: dict[int, Place] = {}
        self._globals: dict[int, Place] = {}
        self._pending: deque[tuple[Place, Use]] = deque()
        # By an object's id, how to find each of its attributes.
        self._finders: dict[int, list[Callable[[], Place | None]]] = defaultdict(list)
        # By id, the objects all of whose attributes count as read.
        self._inspected: dict[int, object] = {}
        self._array_bytes = 0
        self.read_names(self.attributes, {name: {WHOLE} for name in _IMPLICIT_NAMES})

    # What the code reads

    def read_root(self, label: str, fetch: Fetch, key: Any, value: object) -> None:
        self._use(self._place(None, fetch, key, label, value))
        self._follow()

    def read_globals(self, namespace: dict[str, Any], uses: UsesByName) -> None:
        holder = self._globals.get(id(namespace))
        if holder is None:
            holder = self._globals[id(namespace)] = Place(None, Fetch.CONSTANT, namespace, "", None)
            self._places.append(holder)
        self.global_names.update(uses)
        for name, name_uses in uses.items():
            value = fetched(namespace, Fetch.ITEM, name)
            for use in name_uses:
                self._use(self._child(holder, Fetch.ITEM, name, name, value), use)
        self._follow()

    def read_names(self, names: NameIndex, uses: UsesByName) -> None:
        for name, name_uses in uses.items():
            known = names.uses.setdefault(name, set())
            for use in name_uses - known:
                known.add(use)
                for find in names.holders.get(name, ()):
                    self._use(find(), use)
        self._follow()

    def read_all(self, names: NameIndex) -> None:
        """Counts every attribute as read, for code that computes names, as with `getattr`."""
        if not names.reads_all:
            names.reads_all = True
            for find in names.attributes:
                self._use(find())
            self._follow()

    def read_all_of(self, value: object) -> None:
        """Counts every attribute of this object, and of its classes, as read."""
        bases = value.__mro__ if issubclass(type(value), type) else ()  # type: ignore[attr-defined]
        for owner in (value, *bases, *type(value).__mro__):
            if not is_plain(owner) and id(owner) not in self._inspected:
                self._inspected[id(owner)] = owner
                for find in self._finders.get(id(owner), ()):
                    self._use(find())
        self._follow()

    def finish(self) -> tuple[list[Place], list[Guard]]:
        """Returns the places that need a guard, and the guard for each.

        It first adds guards against new attributes. A new one could hide a class's attribute of the
        same name, or change the answer of `hasattr`.
        """
        for names in (self.attributes, self.module_attributes, self.library_attributes):
            wanted = frozenset(names.uses)
            if wanted:
                for holder, keys in names.namespaces:
                    label = f"the attributes of {holder.label}"
                    assert holder.source is not None
                    if names.reads_all or id(holder.source.value) in self._inspected:
                        place = self._place(holder, Fetch.CALL, len, label, None)
                        place.expected = Check.EQUAL, len(keys)
                    else:
                        place = self._place(holder, Fetch.SOURCE, None, label, None)
                        place.expected = Check.NAME_COUNT, wanted, len(keys & wanted)
        return with_guards(self._places)

    def clear(self) -> None:
        """Lets go of the user's objects now, since places refer to each other in cycles."""
        for place in self._places:
            vars(place).clear()
        vars(self).clear()

    # Places

    def _place(self, source: Place | None, fetch: Fetch, key: Any, label: str, value: Any) -> Place:
        if len(self._places) >= MAX_PLACES:
            raise TooMuchState(f"it can reach over {MAX_PLACES} objects, such as {label}")
        place = Place(source, fetch, key, label, value)
        self._places.append(place)
        return place

    def _child(
        self, source: Place, fetch: Fetch, key: Any, label: str, value: Any = OTHER
    ) -> Place:
        """The place at `key` in `source`, made once. Its value is fetched now, unless given."""
        child = source.children.get((fetch, key))
        if child is None:
            value = fetched(source.value, fetch, key) if value is OTHER else value
            child = source.children[fetch, key] = self._place(source, fetch, key, label, value)
        return child

    def _use(self, place: Place | None, use: Use = WHOLE) -> None:
        if place is not None and use not in place.uses:
            self._pending.append((place, use))

    def _follow(self) -> None:
        """Works through the pending uses, each of which may lead to more places."""
        while self._pending:
            place, use = self._pending.popleft()
            if use in place.uses:
                continue
            is_new = not place.uses
            place.uses.add(use)
            if is_plain(place.value) or place.value is sys.modules:
                continue
            original = self._originals.setdefault(id(place.value), place)
            if original is not place:
                place.original = original
                self._use(original, use)
                continue
            if is_new:
                self._open(place)
            self._read_contents(place, use)

    # Objects

    def _open(self, place: Place) -> None:
        """Looks into an object that is met for the first time, and indexes what it holds."""
        value, kind = place.value, type(place.value)
        if issubclass(kind, dict):
            place.items = dict(dict.items(value))
        elif issubclass(kind, (list, tuple)):
            place.items = list((list if issubclass(kind, list) else tuple).__iter__(value))
        for holder, fields in _FIELDS.items():
            if issubclass(kind, holder):
                for field in fields:
                    self._use(self._child(place, Fetch.FIELD, field, place.label))
        for holder, get in _CONTENTS.items():
            if issubclass(kind, holder):
                self._child(place, Fetch.CALL, get, place.label)
        self.hidden.add(place.label, value)
        if kind in (attrgetter, methodcaller):
            self.read_all(self.attributes)
        if kind is types.FunctionType:
            self._open_function(place)
        elif issubclass(kind, type):
            self._open_class(place)
        elif kind is types.ModuleType:
            self._open_module(place)
        else:
            self._open_instance(place)

    def _open_function(self, place: Place) -> None:
        function = place.value
        is_users = role_of_module(function.__globals__.get("__name__")) == Role.USER
        if function.__closure__:
            closure = self._child(place, Fetch.FIELD, "__closure__", place.label)
            for position, name in enumerate(function.__code__.co_freevars):
                cell = self._child(closure, Fetch.ITEM, position, name)
                find = partial(self._child, cell, Fetch.CELL, None, name)
                if is_users:
                    self._add_holder(self.cells, name, find, None)
                else:  # a library's decorator or a transform, which may hold the user's function
                    self._use(find())
        if not is_users:
            return
        code = self._child(place, Fetch.FIELD, "__code__", place.label)
        code.expected = Check.IDENTICAL, function.__code__
        for field in ("__defaults__", "__kwdefaults__"):
            if getattr(function, field):
                label = f"the defaults of {function.__name__}"
                self._use(self._child(place, Fetch.FIELD, field, label))
        self._add_namespace(self._child(place, Fetch.NAMESPACE, None, place.label), self.attributes)

    def _open_class(self, place: Place) -> None:
        if role_of_module(place.value.__module__) == Role.USER:
            holder = self._child(place, Fetch.NAMESPACE, None, place.value.__name__)
            self._add_namespace(holder, self.attributes)
            self._add_classes([*place.value.__mro__[1:], type(place.value)])

    def _add_classes(self, classes: Iterable[type]) -> None:
        for cls in classes:
            if id(cls) not in self._originals and role_of_module(cls.__module__) == Role.USER:
                place = self._place(None, Fetch.REFERENT, ref(cls), cls.__name__, cls)
                self._originals[id(cls)] = place
                self._use(place)

    def _open_module(self, place: Place) -> None:
        role = role_of_module(vars(place.value).get("__name__"))
        if role in (Role.USER, Role.LIBRARY):
            names = self.attributes if role == Role.USER else self.module_attributes
            self._add_namespace(self._child(place, Fetch.NAMESPACE, None, place.label), names)

    def _open_instance(self, place: Place) -> None:
        kind = type(place.value)
        roles = [role_of_module(cls.__module__) for cls in kind.__mro__[:-1]]
        if Role.USER not in roles and roles[:1] != [Role.LIBRARY]:
            if issubclass(kind, CachedCalls):  # on which a user may set attributes
                holder = self._child(place, Fetch.NAMESPACE, None, place.label)
                self._add_namespace(holder, self.attributes)
            return
        self._add_classes([kind])
        readers = [self.attributes, *([self.library_attributes] if Role.LIBRARY in roles else [])]
        if issubclass(kind, local):
            holder = self._child(place, Fetch.FIELD, "__dict__", place.label)
            self._add_namespace(holder, *readers)
        elif kind.__dictoffset__:
            self._add_namespace(self._child(place, Fetch.NAMESPACE, None, place.label), *readers)
        for cls in kind.__mro__:
            for name, member in vars(cls).items():
                label = f"{place.label}.{name}"
                if type(member) is types.MemberDescriptorType and "__slots__" in vars(cls):
                    find = partial(self._child, place, Fetch.CALL, member.__get__, label)
                    for names in readers:
                        self._add_holder(names, name, find, place)
                elif (
                    type(member) is types.GetSetDescriptorType
                    and not name.startswith("__")
                    and has_fields_in_c(cls)
                ):
                    field = partial(self._stored_field, place, member.__get__, label)
                    self._add_holder(self.attributes, name, field, None)

    def _stored_field(self, place: Place, get: Callable[[Any], Any], label: str) -> Place | None:
        """The place for an attribute written in C that stores a value, like torch's `grad`.

        None for one that makes a new object at each read, like torch's `T`.
        """
        value = fetched(place.value, Fetch.CALL, get)
        if is_plain(value) or value is fetched(place.value, Fetch.CALL, get):
            return self._child(place, Fetch.CALL, get, label, value)
        return None

    def _add_namespace(self, holder: Place, *readers: NameIndex) -> None:
        if not isinstance(holder.value, dict):
            return
        keys = frozenset(holder.value)
        for names in readers:
            names.namespaces.append((holder, keys))
            owner = None if names is self.module_attributes else holder.source
            for name in filter(lambda key: type(key) is str, keys):
                find = partial(self._child, holder, Fetch.ITEM, name, f"{holder.label}.{name}")
                self._add_holder(names, name, find, owner)

    def _add_holder(
        self, names: NameIndex, name: str, find: Callable[[], Place | None], owner: Place | None
    ) -> None:
        """Indexes one place under its name. Computed names can reach it if it has an `owner`."""
        if owner is not None and not name.startswith("__"):
            names.attributes.append(find)
            self._finders[id(owner.value)].append(find)
            if names.reads_all or id(owner.value) in self._inspected:
                self._use(find())
        names.holders[name].append(find)
        for use in names.uses.get(name, ()):
            self._use(find(), use)

    # Containers and arrays

    def _read_contents(self, place: Place, use: Use) -> None:
        kind = type(place.value)
        if place.items is not None:
            self._read_items(place, use if kind in _PLAIN_CONTAINERS else WHOLE)
        elif (reader := reader_for(place.value)) is not None:
            self._read_array(place, reader, use)
        if is_read(use):
            for holder, get in _CONTENTS.items():
                if issubclass(kind, holder) and not (kind is OrderedDict and type(use[0]) is Item):
                    self._use(place.children[Fetch.CALL, get])

    def _read_items(self, place: Place, use: Use) -> None:
        access, rest = use[0], use[1:] or WHOLE
        if isinstance(access, Item):
            value = fetched(place.items, Fetch.ITEM, access.key)
            label = f"{place.label}[{quoted(access.key)}]"
            self._use(self._child(place, Fetch.ITEM, access.key, label, value), rest)
        elif access is Access.MEASURE:
            self._read_length(place)
        elif access in (Access.READ, Access.ANY_ITEM):
            self._read_every_item(place, rest)

    def _read_length(self, place: Place) -> None:
        length = self._child(place, Fetch.CALL, len, place.label, None)
        length.expected = Check.EQUAL, len(place.items)

    def _read_every_item(self, place: Place, use: Use) -> None:
        holder, items = place, place.items
        is_dict = isinstance(items, dict)
        if is_dict:
            items = fetched(items, Fetch.FLATTENED, None)
            holder = self._child(place, Fetch.FLATTENED, None, place.label, items)
        expected = [item if is_plain(item) else OTHER for item in items]
        for position in [position for position, item in enumerate(expected) if item is OTHER]:
            key = items[position & ~1] if is_dict else position
            label = f"{place.label}[{quoted(key) if is_plain(key) else '...'}]"
            self._use(self._child(holder, Fetch.ITEM, position, label, items[position]), use)
            self._read_length(place)
        if is_read(use):
            check = self._child(place, Fetch.SOURCE, None, place.label, None)
            check.expected = Check.ITEMS, expected

    def _read_array(self, place: Place, reader: Reader, use: Use) -> None:
        measures = self._child(place, Fetch.CALL, _MEASURES, place.label)
        measures.expected = Check.EQUAL, measures.value
        is_measured = use == (Access.MEASURE,) and measures.value is not MISSING
        if is_measured or (Fetch.CALL, reader) in place.children:
            return
        elements = self._child(place, Fetch.CALL, reader, place.label)
        if elements.value is MISSING:
            self.hidden.reads_input(f"the elements of {place.label} cannot be compared")
        elif isinstance(elements.value, list):
            self._use(elements)
        elif isinstance(array := elements.value, np.ndarray):
            self._array_bytes += array.nbytes
            if self._array_bytes > MAX_ARRAY_BYTES:
                raise TooMuchState(
                    f"it can reach over {MAX_ARRAY_BYTES} bytes of arrays, such as {place.label}: "
                    "make them tensors beforehand, with tfbuf.asarray"
                )
            elements.expected = (
                Check.ELEMENTS,
                (array.dtype, array.shape, array.strides, array.tobytes("A")),
            )
        else:
            elements.expected = Check.EQUAL, elements.value
