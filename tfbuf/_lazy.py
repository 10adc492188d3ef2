"""Loading at first use, to keep `import tfbuf` quick, and what that means for a fork.

A thread holds a module's lock for as long as it imports it. In a child that is forked meanwhile
the thread is gone, so whoever next needs the module would wait for ever. A fork therefore waits for
such imports. It takes no lock to do so, since the program's own fork handlers could deadlock with
that. So an import can still slip in, and the child undoes it.
"""

import importlib._bootstrap
import os
import sys
import time
from _thread import get_ident
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

from tfbuf_ext.bindings.base import hooks

# With the standard library, these hold all that tfbuf imports late. The program's own modules are
# left alone, because importing one may take as long as the program runs.
LATE_PACKAGES = frozenset(
    {"tfbuf", "tfbuf_ext", "numpy", "ml_dtypes", "matplotlib"}
    | {"torch", "jax", "tensorflow", "pyarrow", "tvm_ffi"}
)
# For an import that loads nothing more: it may be waiting for the forking thread.
_PATIENCE_SECONDS = 2.0
_POLL_SECONDS = 0.001


class LazyModule(ModuleType):
    """A stand-in that forwards to the module. Importing that puts it in the stand-in's place.

    A `__getattr__` on the package would do too, but CPython then stops caching lookups of the
    package's other names, which slows every `tfbuf.f(x)`.
    """

    def __getattribute__(self, attribute: str) -> object:
        # Tools that walk a namespace ask each value for these two, and should load nothing.
        if attribute in ("__class__", "__name__"):
            return super().__getattribute__(attribute)
        return getattr(import_module(self.__name__), attribute)

    def __dir__(self) -> list[str]:
        return dir(import_module(self.__name__))


def lazy_hook(module: str, name: str) -> Callable[..., Any]:
    """A hook whose first call replaces it with the module's function of the same name."""

    def first_call(*arguments: Any) -> Any:
        function = getattr(import_module(module), name)
        hooks.install(**{name: function})
        return function(*arguments)

    return first_call


def package_of(module_name: object) -> str:
    """The top-level package of a module. It is empty for a `__module__` that is not a string."""
    return module_name.partition(".")[0] if isinstance(module_name, str) else ""


def _is_late(name: str) -> bool:
    package = package_of(name)
    return package in LATE_PACKAGES or package in sys.stdlib_module_names


def _module_locks() -> dict[str, object]:
    """The interpreter's own table of the imports under way. No public call lists them."""
    return getattr(importlib._bootstrap, "_module_locks", {})


def _imports_of_other_threads() -> list[str]:
    """The late modules under way, and the modules that those are importing in turn."""
    names, importers = [], set()
    for name, reference in _module_locks().copy().items():  # the outermost first
        lock = reference() if callable(reference) else None
        owner = getattr(lock, "owner", None)
        if lock is None or owner == get_ident():
            continue
        if _is_late(name) or owner in importers:
            names.append(name)
            if owner is not None:
                importers.add(owner)
    return names


def _wait_for_imports() -> None:
    loaded, deadline = -1, 0.0
    while _imports_of_other_threads():
        if len(sys.modules) > loaded:
            loaded, deadline = len(sys.modules), time.monotonic() + _PATIENCE_SECONDS
        if time.monotonic() > deadline:
            return
        time.sleep(_POLL_SECONDS)


def _undo_stranded_imports() -> None:
    """In a child: drops each lock, and each module that is half made, to be imported afresh."""
    for name in _imports_of_other_threads():
        _module_locks().pop(name, None)
        spec = getattr(sys.modules.get(name), "__spec__", None)
        if getattr(spec, "_initializing", False):
            del sys.modules[name]


os.register_at_fork(before=_wait_for_imports, after_in_child=_undo_stranded_imports)
