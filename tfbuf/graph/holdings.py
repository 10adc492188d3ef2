"""What a trace under a tape holds on to, through its tape's saved values and users' closures."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator
from types import FrameType, FunctionType, ModuleType
from typing import Any

from tfbuf.graph.examples import zeros_of
from tfbuf_ext.bindings.graph.cached_calls import CachedCalls
from tfbuf_ext.bindings.graph.guards import is_traced
from tfbuf_ext.bindings.graph.symbols import replace_elements
from tfbuf_ext.bindings.graph.tracer_blocks import untraced
from tfbuf_ext.bindings.graph.value_types import Type
from tfbuf_ext.bindings.ops.views import broadcast
from tfbuf_ext.bindings.tensor.sharing import is_saved
from tfbuf_ext.bindings.tensor.tensor import Tensor

# These lead to the whole program, and live on whatever a trace does.
_SHARED = (type, ModuleType, FrameType, CachedCalls, Tensor)


def held_by(roots: Iterable[object]) -> Iterator[object]:
    """Each object that the roots keep alive, other than through a module or a class."""
    seen: dict[int, object] = {}
    pending = list(roots)
    while pending:
        held = pending.pop()
        if id(held) in seen:
            continue
        seen[id(held)] = held
        yield held
        if type(held) is FunctionType:
            pending += [held.__closure__, held.__defaults__, held.__kwdefaults__]
        elif not issubclass(type(held), _SHARED):
            pending += gc.get_referents(held)


def _examples_in(tapes: Iterable[object]) -> list[Tensor]:
    found: list[Any] = [held for held in held_by(tapes) if issubclass(type(held), Tensor)]
    return [tensor for tensor in found if is_traced(tensor) and not tensor._symbol.scope.is_open]


def drop_examples(tapes: Iterable[object]) -> None:
    """Tracing a gradient needs only their shapes and dtypes, so one zero stands for each."""
    with untraced():
        for tensor in _examples_in(tapes):
            replace_elements(tensor, broadcast(zeros_of(Type(tensor.dtype, ())), tensor.shape))


def restore_examples(tapes: Iterable[object]) -> None:
    """Gives memory back to those that a gradient function's closure could change in place."""
    with untraced():
        for tensor in _examples_in(tapes):
            if not is_saved(tensor):
                replace_elements(tensor, zeros_of(Type(tensor.dtype, tensor.shape)))
