"""Saying, once, why a function keeps being traced again."""

from __future__ import annotations

import warnings
from collections import deque

from tfbuf.graph.arguments import Arguments
from tfbuf_ext.bindings.base.errors import escaped, quoted
from tfbuf_ext.bindings.base.frames import user_frame
from tfbuf_ext.bindings.graph.guards import is_plain
from tfbuf_ext.bindings.graph.signatures import is_array
from tfbuf_ext.bindings.tensor import trees

# So many traces, beyond the first, within so many calls.
TRACES = 8
CALLS = 100


class Retracing:
    def __init__(self, name: str) -> None:
        self._name = name
        self._calls: deque[int] = deque(maxlen=TRACES)
        self._last_arguments: dict[str, list[str]] | None = None
        self._has_warned = False

    def note(
        self, call_count: int, arguments: Arguments, cause: str | None, is_method: bool
    ) -> None:
        """For each trace. `cause` is None if the signature is new."""
        if self._has_warned:
            return
        previous, self._last_arguments = self._last_arguments, _summary(arguments, is_method)
        if cause is None and previous is not None:
            cause = _difference(previous, self._last_arguments, arguments, is_method)
        if cause is None:
            return
        self._calls.append(call_count)
        if len(self._calls) == TRACES and call_count - self._calls[0] < CALLS:
            self._has_warned = True
            frame = user_frame()
            warnings.warn_explicit(
                escaped(f"{self._name} keeps being traced again, which is slow: {cause}"),
                RuntimeWarning,
                "<unknown>" if frame is None else frame.f_code.co_filename,
                0 if frame is None else frame.f_lineno,
            )


def _summary(arguments: Arguments, is_method: bool) -> dict[str, list[str]]:
    named = [*enumerate(arguments.args), *arguments.kwargs.items()]
    return {
        f"argument {name}": list(map(_described, arguments.leaves(value))) for name, value in named
    }


def _described(leaf: object) -> str:
    if is_array(leaf):
        return f"{getattr(leaf, 'dtype', '')} of shape {tuple(getattr(leaf, 'shape', ()))}"
    if is_plain(leaf) or (trees.is_dataclass_instance(leaf) and type(leaf).__hash__ is not None):
        return quoted(leaf)
    return f"the {type(leaf).__name__} at {id(leaf):#x}"


def _difference(
    old: dict[str, list[str]], new: dict[str, list[str]], arguments: Arguments, is_method: bool
) -> str | None:
    """None if only `self` differs, or nothing: each layer of a model needs its own trace."""
    if is_method and old.get("argument 0") != new.get("argument 0"):
        return None
    for name, leaves in new.items():
        for before, after in zip(old.get(name, ()), leaves, strict=False):
            if before != after:
                advice = "pad to fewer shapes" if " of shape " in after else "pass it as an array"
                return f"{name} was {before}, and is now {after}; {advice}"
    return None if old == new else "the structure of its arguments changes"
