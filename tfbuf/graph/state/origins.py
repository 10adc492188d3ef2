"""Telling the user's modules from libraries and from tfbuf, since each is guarded differently."""

from __future__ import annotations

import os
import sys

from tfbuf._lazy import package_of
from tfbuf_ext.bindings.graph.call_hook import Role

_OWN = {"tfbuf", "tfbuf_ext"}
# These only do output or bookkeeping, which never affects a trace's results.
_IGNORED = {"logging", "warnings", "_py_warnings", "importlib", "zipimport", "linecache"}
_IGNORED |= {"traceback", "abc", "re", "pprint"}
_IGNORED |= {"bdb", "pdb", "codecs", "encodings", "_frozen_importlib", "_frozen_importlib_external"}
_IGNORED_PACKAGES = {"tqdm", "rich", "loguru", "IPython", "ipykernel", "debugpy", "coverage"}
_IGNORED_PACKAGES |= {"_pytest", "pytest"}
# We assume that the globals of these never change. Any other package outside the standard library
# counts as the user's, wherever it is installed.
FRAMEWORKS = {"torch", "jax", "jaxlib", "tensorflow", "keras", "scipy", "pandas", "pyarrow"}
FRAMEWORKS |= {"sklearn", "matplotlib", "numpy", "ml_dtypes"}

# The results of their C functions depend only on the arguments, or on state that we watch.
_PURE = {"builtins", "numpy", "ml_dtypes", "math", "cmath", "sys", "types", "_thread", "_abc"}
_PURE |= {"operator", "_operator", "functools", "_functools", "itertools", "_contextvars", "_io"}
_PURE |= {"collections", "_collections", "_struct", "_bisect", "_heapq", "_weakref", "_random"}
_PURE |= {"weakref", "typing", "_typing"}

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def _is_standard(package: str) -> bool:
    """Checks the path too, as a user's module may have the name of a standard one."""
    if package not in sys.stdlib_module_names:
        return False
    path = getattr(sys.modules.get(package), "__file__", None)
    return path is None or path.startswith(_STANDARD_LIBRARY) or "lib-dynload" in path


def role_of_module(module_name: object) -> Role:
    package = package_of(module_name)
    if package in _OWN:
        return Role.OWN
    if package.startswith("namedtuple_"):  # the code that `namedtuple` generates
        return Role.LIBRARY
    if package in _IGNORED_PACKAGES:
        return Role.IGNORED
    if _is_standard(package):
        return Role.IGNORED if package in _IGNORED else Role.LIBRARY
    return Role.LIBRARY if package in FRAMEWORKS else Role.USER


def is_pure_module(module_name: object) -> bool:
    """Whether its C functions depend only on their arguments, or on state that we watch."""
    return package_of(module_name) in _PURE or role_of_module(module_name) in (
        Role.OWN,
        Role.IGNORED,
    )


def has_fields_in_c(cls: type) -> bool:
    """Whether its C attributes need guards. An array's do not: they only describe the elements."""
    return package_of(cls.__module__) not in ("builtins", "numpy", "jax", "jaxlib") and (
        role_of_module(cls.__module__) in (Role.USER, Role.LIBRARY)
    )
