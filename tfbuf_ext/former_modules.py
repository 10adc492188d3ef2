"""Keeps the pickles of release 0.1 opening, however the private modules are renamed.

A pickle names a function or a class by its module, and that release wrote the private module that
defined it, as in `tfbuf.ops.spread.std`. Each such module is now answered by the public module
that has its names. Newer pickles name the public module themselves, so these tables never grow.
"""

from __future__ import annotations

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

# Each row: a package of that release, those of its modules that pickles name, and the public
# module that has their functions and classes.
_FORMER_MODULES = [
    ("tfbuf", "_accounting _paths _plugins", "tfbuf"),
    ("tfbuf", "_profiling", "tfbuf.timing"),
    ("tfbuf.graph", "interface", "tfbuf"),
    ("tfbuf.interop", "transfer", "tfbuf"),
    ("tfbuf.io", "_loading _proto _saving", "tfbuf.io"),
    ("tfbuf.linalg", "_determinants _eigen _inverses _norms", "tfbuf.linalg"),
    ("tfbuf.linalg", "_products _singular _triangular", "tfbuf.linalg"),
    ("tfbuf.nn", "_activations _classes", "tfbuf.nn"),
    ("tfbuf.ops", "arithmetic contraction creation datatypes diagonals differences", "tfbuf"),
    ("tfbuf.ops", "einsum gathering inspection joining logic manipulation matmul", "tfbuf"),
    ("tfbuf.ops", "positions ranges reductions registry running selection sets", "tfbuf"),
    ("tfbuf.ops", "sorting spread transcendental", "tfbuf"),
    ("tfbuf.tape", "custom gradient_tape user_rules variable", "tfbuf"),
    ("tfbuf.timing", "measuring results", "tfbuf.timing"),
    ("tfbuf.transforms", "checking derivatives", "tfbuf"),
    ("tfbuf_ext", "addresses buffer c_pointers convert dtypes memory tensor", "tfbuf"),
    ("tfbuf_ext", "errors", "tfbuf.errors"),
]
_PUBLIC_MODULE_OF = {
    f"{package}.{module}": public
    for package, modules, public in _FORMER_MODULES
    for module in modules.split()
}
_FORMER_PACKAGES = {package for package, _, _ in _FORMER_MODULES}
_RENAMED = {"as_dtype": "_unpickle_dtype"}


def _forward_missing_names(module: ModuleType) -> None:
    def look_up(name: str) -> object:
        # Tools probe every module for names like `__file__`, which must not start an import.
        is_probe = name.startswith("__") and name != "__array_namespace_info__"
        if not is_probe:
            public_module = import_module(_PUBLIC_MODULE_OF[module.__name__])
            value = getattr(public_module, _RENAMED.get(name, name), None)
            if callable(value):
                return value
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    vars(module).setdefault("__getattr__", look_up)


def forward_from_loaded_modules() -> None:
    """Serves a module that still exists, but from which a function or a class has moved."""
    for name in _PUBLIC_MODULE_OF:
        if name in sys.modules:
            _forward_missing_names(sys.modules[name])


class FormerModuleImporter:
    """Serves a module that no longer exists. It is asked only after the real importers fail."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in _PUBLIC_MODULE_OF and name not in _FORMER_PACKAGES:
            return None
        from importlib.machinery import ModuleSpec

        return ModuleSpec(name, self, is_package=name in _FORMER_PACKAGES)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Leaves it to Python to make an empty module."""

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in _PUBLIC_MODULE_OF:
            _forward_missing_names(module)
