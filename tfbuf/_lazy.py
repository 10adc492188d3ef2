"""Submodules and hooks that load at first use, to keep `import tfbuf` quick."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

from tfbuf_ext import hooks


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
