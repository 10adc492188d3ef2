"""Submodules that load at first use, to keep `import tfbuf` quick."""

from importlib import import_module
from types import ModuleType


def lazy_module(name: str) -> ModuleType:
    """A stand-in that forwards to the module. Importing that puts it in the stand-in's place.

    A `__getattr__` on the package would do too, but CPython then stops caching lookups of the
    package's other names, which slows every `tfbuf.f(x)`.
    """
    stand_in = ModuleType(name)

    def forward(attribute: str) -> object:
        return getattr(import_module(name), attribute)

    vars(stand_in).update(__getattr__=forward, __dir__=lambda: dir(import_module(name)))
    return stand_in
