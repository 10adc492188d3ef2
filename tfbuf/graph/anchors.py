"""Hearing when an object in a signature is no longer used, even if it takes no weak reference."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable
from weakref import WeakKeyDictionary, WeakValueDictionary, ref

Callback = Callable[[object], None]


class _Holder:
    """Our only reference to an object with slots. The collector's runs check if it is the last."""

    def __init__(self, value: object) -> None:
        self.value = value
        self.callbacks: WeakKeyDictionary[Callback, None] = WeakKeyDictionary()

    def count(self) -> int:
        return sys.getrefcount(self.value)


_ALONE = _Holder(object()).count()
_holders: WeakValueDictionary[int, _Holder] = WeakValueDictionary()


def anchor(value: object, callback: Callback) -> object:
    """While the result lives, `callback` is called before another object can get the value's id."""
    if type(value).__weakrefoffset__:
        return ref(value, callback)
    if _sweep not in gc.callbacks:
        gc.callbacks.append(_sweep)
    holder = _holders.setdefault(id(value), _Holder(value))
    holder.callbacks[callback] = None
    return holder, callback


def _sweep(phase: str, details: dict[str, int]) -> None:
    if phase == "start" and details["generation"] > 0:
        for holder in list(_holders.values()):
            if holder.count() == _ALONE:
                for callback in list(holder.callbacks):
                    callback(None)
