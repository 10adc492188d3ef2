"""Running a function while noting the Python state that it reads, and what it does to that."""

from __future__ import annotations

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from enum import Enum
from functools import partial
from importlib.util import resolve_name
from types import BuiltinFunctionType, FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple, TypeVar

from tfbuf._lazy import package_of
from tfbuf.graph.state.code_reads import UsesByName, reads_of
from tfbuf.graph.state.origins import FRAMEWORKS, is_pure_module, role_of_module
from tfbuf.graph.state.reachable import ReachableState, TooMuchState
from tfbuf.tape.bytecode import WHOLE, Access, DottedName, Item, ParameterItem
from tfbuf_ext.bindings.base.errors import quoted
from tfbuf_ext.bindings.graph.call_hook import CallHook, Role
from tfbuf_ext.bindings.graph.guards import MISSING, Fetch, Guards, fetched, is_plain

Result = TypeVar("Result")

# Built-in functions whose results come from outside the program, by their module and name.
_CLOCKS = {"time", "time_ns", "monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns"}
_CLOCKS |= {"process_time", "process_time_ns", "thread_time", "clock_gettime", "clock_gettime_ns"}
_ALWAYS_CHANGING = {
    "time": _CLOCKS | {"localtime", "gmtime", "strftime", "ctime"},
    "datetime": {"now", "utcnow", "today"},
    "posix": {"urandom", "getrandom", "times"},
    "torch": {"seed"},
}
_READS_INPUT = {
    "posix": {"stat", "listdir", "scandir", "open", "read"},
    "io": {"open"},
    "_io": {"open", "read", "readline", "readlines", "readinto"},
    "builtins": {"input"},
    "numpy": {"fromfile"},
}
# These give results from other threads or processes, whose reads the hook cannot hear.
_CONCURRENCY = {"concurrent", "multiprocessing", "queue", "subprocess", "socket", "asyncio"}
# Their functions may read every attribute of their first argument.
_INTROSPECTING_PACKAGES = {"copy", "copyreg", "dataclasses", "inspect"}
_USUAL_SIGNALS = (signal.SIGALRM, signal.SIGPROF, signal.SIGCHLD, signal.SIGUSR1, signal.SIGUSR2)
_SEEDING = {"seed", "manual_seed", "set_state", "setstate", "state"}


class Findings(NamedTuple):
    """What watching one trace showed. The strings name state as the user would write it."""

    guards: Guards
    labels: list[str]  # one for each guard
    settings: frozenset[int]  # the guards on flags, numbers and modes, whose old values may recur
    failing: list[int]  # the guards on state that the function has itself changed
    advanced: list[str]  # the generators that it advanced
    counters: list[str]  # what it both read and updated, as with `+=`
    # Why its trace cannot be kept, whatever it does next time.
    unwatchable: str | None
    # Whether it reads files or the like, so that two traces may rightly differ.
    has_input: bool
    # Whether another thread could be the one that advanced a generator.
    has_other_threads: bool
    # Whether only a second trace can show that it always records the same graph.
    needs_second_trace: bool
    # Whether it may have advanced generators only to set itself up, or after seeding them.
    may_be_setting_up: bool

    @property
    def changed(self) -> list[str]:
        return [self.labels[position] for position in self.failing] + self.advanced


class Watcher(CallHook):
    """Watches one `run` of `function`, after which `findings` gives the guards for its trace.

    `objects` are the Python objects among its arguments, from which state can be reached too.
    """

    def __init__(self, name: str, function: object, objects: Sequence[Any] = ()) -> None:
        self.reads_closures = False
        self._name = name
        self._function = function
        self._objects = list(objects)
        self._state = ReachableState()
        self._interrupting_code = _interrupting_code()
        self._has_given_up = False
        self._seeds_random_state = False
        self._modules_called: set[object] = set()
        self._try_to_read(self._read_roots)

    def _read_roots(self) -> None:
        self._state.read_root(self._name, Fetch.FUNCTION, None, self._function)
        for position, value in enumerate(self._objects):
            self._state.read_root(type(value).__name__, Fetch.ARGUMENT, position, value)

    def read_gradient(self, function: Callable[..., Any], is_registered: bool) -> None:
        """Guards what a user's gradient function reads. The guards keep the function alive.

        Only tfbuf holds such a function, so no name leads to it. A custom gradient is skipped
        unless `reads_closures` is set: a closure that this very trace made holds nothing new.
        """
        if is_registered or self.reads_closures:
            self._try_to_read(
                self._state.read_root, "a gradient", Fetch.CONSTANT, function, function
            )

    def run_unheard(self, function: Callable[[], Result]) -> Result:
        """Runs a user's op. It will run at every call, so it is free to advance a generator."""
        return self._state.hidden.leaving_out(function)

    def _try_to_read(self, read: Callable[..., None], *arguments: Any) -> None:
        """Calls `read`, and gives up on guarding if that fails.

        The user's function then still gives the right results, as it is traced at each call.
        """
        try:
            if not self._has_given_up:
                read(*arguments)
        except Exception as error:  # perhaps from an odd object that the function never uses
            self._has_given_up = True
            reason = str(error) if type(error) is TooMuchState else f"{quoted(error)} hid its state"
            self._state.hidden.reads_input(reason)
        for _, frame in self._state.hidden.frames:
            self.watched_frames.setdefault(id(frame), False)

    # What the hook calls

    def role_of(self, frame: FrameType) -> Role:
        if frame.f_code in self._interrupting_code or frame.f_code.co_name == "__del__":
            return Role.IGNORED
        module = frame.f_globals.get("__name__")
        if (module, frame.f_code.co_qualname) == ("threading", "Thread.start"):
            self._state.hidden.reads_input("it starts a thread")
        return role_of_module(module)

    def enter(self, frame: FrameType, role: Role) -> None:
        read = self._read_users_code if role == Role.USER else self._read_library_code
        self._try_to_read(read, frame)

    def call_builtin(self, function: Any, role: Role) -> None:
        module, hidden = _module_of(function), self._state.hidden
        if function.__name__ == "urandom" and self._seeds_random_state:
            hidden.has_opaque_calls = True  # `RandomState(seed)` takes entropy, and then drops it
        elif function.__name__ in _ALWAYS_CHANGING.get(package_of(module), ()):
            hidden.cannot_watch(f"it calls {function.__name__}(), whose result keeps changing")
        elif function.__name__ in _READS_INPUT.get(package_of(module), ()):
            hidden.reads_input(f"it calls {function.__name__}(), whose result can change unseen")
        elif module not in self._modules_called:
            self._modules_called.add(module)
            if package_of(module) == "torch":
                hidden.add_torch_generator()
            hidden.has_opaque_calls |= not is_pure_module(module)

    def _read_users_code(self, frame: FrameType) -> None:
        state, reads = self._state, reads_of(frame.f_code)
        if reads.has_parameter_keys or reads.inspected:
            self.hear_again(frame.f_code)  # since what it reads depends on its arguments
        with_keys = partial(_with_keys, frame=frame) if reads.has_parameter_keys else dict
        state.read_globals(frame.f_globals, with_keys(reads.globals))
        if reads.reads_any_global:
            names = [name for name in frame.f_globals if not name.startswith("_")]
            state.read_globals(frame.f_globals, {name: {WHOLE} for name in names})
        for name, level in reads.imports:
            self._read_import("." * level + name, frame.f_globals.get("__package__"))
        if reads.imports_own_module:
            self._read_import(str(frame.f_globals.get("__name__")), None)
        state.read_names(state.cells, with_keys(reads.cells))
        if frame.f_code.co_name.startswith("__"):  # Python finds `__mul__` and the like by itself
            state.read_names(state.attributes, {frame.f_code.co_name: {WHOLE}})
        for name, uses in [("", reads.attributes), *reads.global_attributes.items()]:
            state.read_names(state.module_attributes, with_keys(uses))
            if not _is_library_module(frame.f_globals.get(name)):  # `np.log` is no `self.log`
                state.read_names(state.attributes, with_keys(uses))
        for dotted_name in reads.inspected:
            found = MISSING if dotted_name is None else _value_of(dotted_name, frame)
            if found is MISSING:
                state.read_all(state.attributes)
            else:
                state.read_all_of(found)
        self._seeds_random_state |= reads.seeds_random_state

    def _read_import(self, name: str, package: str | None) -> None:
        try:
            name = resolve_name(name, package)
        except ImportError:
            return  # the import statement will fail too
        for part in {name, package_of(name)}:
            # The guard notices if the statement loads it, and the next trace then looks into it.
            self._state.read_globals(sys.modules, {part: {WHOLE}})

    def _read_library_code(self, frame: FrameType) -> None:
        state, code = self._state, frame.f_code
        package = package_of(frame.f_globals.get("__name__"))
        state.read_names(state.library_attributes, {name: {WHOLE} for name in code.co_names})
        if "__dict__" in code.co_names:
            state.read_all(state.library_attributes)
        if package in _INTROSPECTING_PACKAGES and code.co_argcount:
            self.hear_again(code)
            state.read_all_of(frame.f_locals.get(code.co_varnames[0]))
        elif package == "torch":
            state.hidden.add_torch_generator()
        elif (package, code.co_name) == ("os", "getenv"):
            state.read_root("os.environ", Fetch.CONSTANT, os.environ, os.environ)
        if package in _CONCURRENCY:
            state.hidden.reads_input(f"it uses {package}")
        elif (package, code.co_name) == ("random", "seed") and frame.f_locals.get("a") is None:
            state.hidden.cannot_watch("it makes a random generator with no seed")
        elif package in FRAMEWORKS and not is_pure_module(package):
            state.hidden.has_opaque_calls = True

    # Afterwards

    def findings(self) -> Findings:
        state, hidden = self._state, self._state.hidden
        if not self.is_complete:
            hidden.reads_input("a debugger or a profiler hides what it reads")
        places, guard_list = state.finish()
        guards = Guards(guard_list)
        failing = guards.failing(self._function, self._objects)
        changed = [places[position] for position in failing]
        counters = [place.label for place in changed if place.is_counter]
        return Findings(
            guards=guards,
            labels=[place.label for place in places],
            settings=frozenset(i for i, place in enumerate(places) if _is_setting(place.value)),
            failing=failing,
            advanced=hidden.advanced(self.watched_frames),
            counters=counters,
            unwatchable=hidden.unwatchable,
            has_input=hidden.has_input,
            has_other_threads=threading.active_count() > 1,
            needs_second_trace=hidden.has_opaque_calls,
            may_be_setting_up=len(counters) < len(changed)
            or not _SEEDING.isdisjoint(state.attributes.uses.keys() | state.global_names),
        )

    def close(self) -> None:
        self._state.clear()


def _interrupting_code() -> list[object]:
    """The code of signal handlers and collector callbacks, which is no part of the function."""
    handlers = [*gc.callbacks, *map(signal.getsignal, _USUAL_SIGNALS)]
    return [getattr(handler, "__code__", None) for handler in handlers if callable(handler)]


def _module_of(builtin: Any) -> object:
    owner = builtin.__self__
    if owner is None or isinstance(owner, ModuleType):
        return builtin.__module__
    for cls in (owner if isinstance(owner, type) else type(owner)).__mro__:
        if builtin.__name__ in vars(cls) and role_of_module(cls.__module__) != Role.USER:
            return cls.__module__
    return type(owner).__module__


def _is_library_module(value: object) -> bool:
    return type(value) is ModuleType and role_of_module(value.__name__) != Role.USER


def _is_setting(value: object) -> bool:
    return is_plain(value) or issubclass(
        type(value), (Enum, type, FunctionType, BuiltinFunctionType)
    )


def _with_keys(uses: UsesByName, frame: FrameType) -> UsesByName:
    """Puts this call's arguments in the place of the parameters that are used as subscripts."""

    def known(access: Item | ParameterItem | Access) -> Item | Access:
        if not isinstance(access, ParameterItem):
            return access
        key = frame.f_locals.get(access.name)
        return Item(key) if type(key) in (int, str) else Access.ANY_ITEM

    return {name: {tuple(map(known, use)) for use in found} for name, found in uses.items()}


def _value_of(dotted_name: DottedName, frame: FrameType) -> object:
    """The expression's value in this frame, or `MISSING` if finding it would run any code."""
    namespace = frame.f_globals if dotted_name.is_global else frame.f_locals
    value = namespace.get(dotted_name.name, MISSING)
    for attribute in dotted_name.attributes:
        value = fetched(fetched(value, Fetch.NAMESPACE, None), Fetch.ITEM, attribute)
    return value
