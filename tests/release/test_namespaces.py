"""Each public namespace shows its public names, and nothing of the private modules behind it."""

import pkgutil
from importlib import import_module
from types import ModuleType

import pytest

import tfbuf

SUBMODULES = [name for name in tfbuf.__all__ if isinstance(getattr(tfbuf, name), ModuleType)]
NAMESPACES = ["tfbuf", *(f"tfbuf.{name}" for name in SUBMODULES)]


def without_dunders(names):
    return {name for name in names if not name.startswith("__")}


@pytest.mark.parametrize("name", NAMESPACES)
def test_dir_shows_exactly_the_public_names(name):
    namespace = import_module(name)
    public = without_dunders(namespace.__all__)
    assert without_dunders(dir(namespace)) == public
    assert not any(each.startswith("_") for each in public)
    assert all(hasattr(namespace, each) for each in namespace.__all__)


def test_dir_is_the_same_before_a_namespace_has_loaded(run_python):
    shown = run_python("import tfbuf; print(*dir(tfbuf.fft))").split()
    assert without_dunders(shown) == set(tfbuf.fft.__all__)


@pytest.mark.parametrize("name", NAMESPACES)
def test_a_module_in_a_public_package_is_public_or_starts_with_an_underscore(name):
    """A folder of `tfbuf` that `__all__` leaves out, such as ops/, is private as a whole."""
    namespace = import_module(name)
    misnamed = [
        module.name
        for module in pkgutil.iter_modules(vars(namespace).get("__path__", []))
        if not module.name.startswith("_")
        and f"{name}.{module.name}" not in NAMESPACES
        and not (module.ispkg and namespace is tfbuf)
    ]
    assert misnamed == []
