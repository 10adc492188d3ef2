"""State that no attribute shows: that of random generators, iterators and foreign functions."""

from __future__ import annotations

import gc
import io
import itertools
import sys
import types
from collections.abc import Callable
from functools import partial
from operator import length_hint
from typing import Any, TypeAlias, TypeVar
from weakref import ProxyTypes

from tfbuf.graph.state.origins import is_pure_module

Result = TypeVar("Result")
# Gives a value that changes when a generator advances.
Probe: TypeAlias = Callable[[], object]

# Iterators that advance the ones which they hold.
_WRAPPERS = (map, filter, zip, enumerate)


class HiddenState:
    """The hidden state that one trace could reach.

    None of it needs a guard. We only find out whether the function advanced it, in which case the
    trace is not kept.
    """

    def __init__(self) -> None:
        # Why no trace can be kept, if there is a reason.
        self.unwatchable: str | None = None
        self.has_input = False
        # Whether code that we cannot see into may have run. Only a second trace can then show that
        # the function records the same graph each time.
        self.has_opaque_calls = False
        # The frames of Python's generators. One has advanced if the hook has heard its frame run.
        self.frames: list[tuple[str, types.FrameType]] = []
        # A label, a probe, and what the probe gave at first.
        self._probes: list[tuple[str, Probe, object]] = []
        self._advanced: list[str] = []
        self._has_torch_generator = False

    def reads_input(self, reason: str) -> None:
        """Notes a use of files, threads or the like, which may rightly differ between calls."""
        self.has_input = True
        self.cannot_watch(reason)

    def cannot_watch(self, reason: str) -> None:
        self.unwatchable = self.unwatchable or reason

    def add(self, label: str, value: Any) -> None:
        """Starts to watch the value, if it is a random generator, an iterator or a C callable."""
        kind = type(value)
        if kind in ProxyTypes:  # a weak proxy has every special method, whatever it refers to
            return
        if (probe := _random_probe(value)) is not None:
            self._probes.append((label, probe, probe()))
        elif _is_written_in_c(kind, "__next__"):
            self._add_iterator(label, value)
        elif _is_written_in_c(kind, "__call__") and not issubclass(kind, type):
            # The hook hears calls of functions and methods, but not of other callables.
            is_heard = kind in (types.FunctionType, types.MethodType, types.BuiltinFunctionType)
            self.has_opaque_calls |= not (is_heard or _is_pure_callable(value))

    def add_torch_generator(self) -> None:
        """Watches torch's default generator, which its code uses without being passed it."""
        if not self._has_torch_generator:
            self._has_torch_generator = True
            self.add("torch's random generator", sys.modules["torch"].default_generator)

    def _add_iterator(self, label: str, iterator: Any) -> None:
        kind = type(iterator)
        if kind is types.GeneratorType:
            if iterator.gi_frame is not None:
                self.frames.append((label, iterator.gi_frame))
        elif kind is itertools.count or hasattr(kind, "__length_hint__"):
            probe = partial(repr if kind is itertools.count else length_hint, iterator)
            self._probes.append((label, probe, probe()))
        elif kind in _WRAPPERS:
            held = gc.get_referents(iterator)
            for item in held + [item for group in held if type(group) is tuple for item in group]:
                if hasattr(type(item), "__next__"):
                    self._add_iterator(label, item)
        elif not (isinstance(iterator, io.IOBase) and (iterator.closed or iterator.writable())):
            self.cannot_watch(f"there is no telling whether it advances {label}")

    def leaving_out(self, function: Callable[[], Result]) -> Result:
        """Calls the function, and takes no notice of what it advances."""
        self._advanced = self.advanced({})
        try:
            return function()
        finally:
            self._probes = [(label, probe, probe()) for label, probe, _ in self._probes]

    def advanced(self, frames_that_ran: dict[int, bool]) -> list[str]:
        """The labels of the generators and iterators that have advanced since they were added."""
        labels = [label for label, probe, first in self._probes if probe() != first]
        labels += [label for label, frame in self.frames if frames_that_ran.get(id(frame))]
        return list(dict.fromkeys(self._advanced + labels))


def _is_written_in_c(kind: type, method: str) -> bool:
    found = next((vars(cls)[method] for cls in kind.__mro__ if method in vars(cls)), None)
    return type(found) is types.WrapperDescriptorType


def _is_pure_callable(value: object) -> bool:
    modules = [cls.__module__ for cls in type(value).__mro__ if "__call__" in vars(cls)]
    return is_pure_module(modules[0]) or is_pure_module(getattr(value, "__module__", None))


def _is_instance(value: object, module: str, name: str) -> bool:
    """Imports nothing: a module that is not loaded has no instances."""
    cls = getattr(sys.modules.get(module), name, None)
    return isinstance(cls, type) and issubclass(type(value), cls)


def _random_probe(value: Any) -> Probe | None:
    """None unless the value is a random generator."""
    if _is_instance(value, "numpy.random", "Generator"):
        value = value.bit_generator
    if _is_instance(value, "numpy.random", "BitGenerator"):
        return lambda: (_comparable(value.state), getattr(value.seed_seq, "n_children_spawned", 0))
    if _is_instance(value, "numpy.random", "RandomState"):
        return lambda: _comparable(value.get_state(legacy=False))
    if _is_instance(value, "numpy.random", "SeedSequence"):
        return lambda: value.n_children_spawned
    if _is_instance(value, "torch", "Generator"):
        return lambda: value.get_state().tolist()
    if _is_instance(value, "_random", "Random"):
        return partial(sys.modules["_random"].Random.getstate, value)
    return None


def _comparable(state: Any) -> object:
    if isinstance(state, dict):
        return [_comparable(value) for value in state.values()]
    return state.tobytes() if hasattr(state, "tobytes") else state
