"""Pickling a traced function, so that it goes wherever its Python function would.

Its traces stay behind, and are made again where it is called. Stored pickles name this module's
`_restore` and the attribute `_stand_in`, so neither name may change.
"""

from __future__ import annotations

import sys
from functools import reduce
from types import FunctionType
from typing import Any


def _found_by_name(module: object, qualified_name: str) -> Any:
    start = sys.modules.get(module) if isinstance(module, str) else None
    return reduce(lambda owner, name: getattr(owner, name, None), qualified_name.split("."), start)


def reduce_function(traced: Any, fn: Any, options: dict[str, Any]) -> str | tuple[Any, ...]:
    """`options` are the keywords that `tfbuf.function` was given with `fn`."""
    name = getattr(traced, "__qualname__", "")
    if _found_by_name(traced.__module__, name) is traced:
        # It has taken its function's name, as a decorator's result does.
        if traced.__module__ != "__main__" or type(fn) is not FunctionType:
            return name
        fn = traced._stand_in
    return _restore, (fn, options)


def stand_in_for(fn: Any) -> FunctionType:
    """A twin of a decorated function, under a name at which it can be found.

    Each pickler then treats it as it does any function of a script: `pickle` sends the name, and
    cloudpickle sends the code, since a worker may be running another script.
    """
    twin = FunctionType(fn.__code__, fn.__globals__, fn.__name__, fn.__defaults__, fn.__closure__)
    twin.__kwdefaults__ = fn.__kwdefaults__
    twin.__dict__.update(fn.__dict__)
    twin.__doc__, twin.__module__ = fn.__doc__, fn.__module__
    twin.__qualname__ = f"{fn.__qualname__}._stand_in"
    return twin


def _restore(fn: Any, options: dict[str, Any]) -> Any:
    name = getattr(fn, "__qualname__", "")
    if name.endswith("._stand_in"):
        name = name.removesuffix("._stand_in")
        original = _found_by_name(fn.__module__, name)
        if getattr(original, "_stand_in", None) is fn:
            return original
        fn.__qualname__ = name
    return sys.modules["tfbuf"].function(fn, **options)
