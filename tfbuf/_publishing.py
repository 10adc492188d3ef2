"""Keeps the private modules out of sight behind a public one.

`dir()` of a public module shows only its public names, and each of its functions and classes gives
it as their `__module__`. A pickle names them by that attribute. If it were the private module that
defines them, renaming that module would break the pickles that users have stored.
"""

import sys
from functools import partial
from types import BuiltinFunctionType, FunctionType
from typing import Any

from tfbuf_ext.bindings.base.type_names import set_module_of_compiled_class
from tfbuf_ext.former_modules import forward_from_loaded_modules

_HEAP_TYPE = 1 << 9  # in `__flags__`, of a class that was made at run time


def set_module(value: Any, module: str) -> None:
    """Makes a function, or a class and its methods, report `module` as their own."""
    if isinstance(value, type) and not value.__flags__ & _HEAP_TYPE:
        set_module_of_compiled_class(value, module)
    elif isinstance(value, type):
        for member in vars(value).values():
            if isinstance(member, FunctionType) and member.__module__ == value.__module__:
                member.__module__ = module
        value.__module__ = module
    elif isinstance(value, (FunctionType, BuiltinFunctionType)):
        value.__module__ = module


def _shown_names(namespace: dict[str, Any]) -> set[str]:
    """Those in `__all__`, and those that Python gives every module, such as `__doc__`."""
    return {*namespace["__all__"], *(name for name in namespace if name.startswith("__"))}


def publish(module_name: str, *unlisted: Any) -> None:
    """Each public module calls this last, for the names in its `__all__`.

    `unlisted` are the other things that pickles name, such as the classes of results. They become
    attributes of the module, so their names must not change, but they stay out of `__all__`.
    """
    namespace = vars(sys.modules[module_name])
    namespace.update({value.__name__: value for value in unlisted})
    namespace["__dir__"] = partial(_shown_names, namespace)
    listed = [namespace[name] for name in namespace["__all__"]]
    for value in [*filter(callable, listed), *unlisted]:
        # `tfbuf.linalg.matmul` is `tfbuf.matmul`, and keeps the shorter name.
        if value.__module__ != "tfbuf":
            set_module(value, module_name)
    forward_from_loaded_modules()
