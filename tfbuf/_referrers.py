"""Finding a chain of references that leads from a variable to an object, for reports of leaks."""

from __future__ import annotations

import gc
import inspect
import sys
from collections import deque
from collections.abc import Iterator
from types import CellType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from tfbuf_ext.bindings.base.frames import LIBRARIES

_ATOMS = frozenset({str, bytes, int, float, bool, type(None)})


def _is_users(module_name: object) -> bool:
    return str(module_name).partition(".")[0] not in LIBRARIES


def _variables_of(frame: FrameType) -> dict[str, Any]:
    namespace = frame.f_locals
    variables = dict(namespace)
    # Before Python 3.13, a function's frame keeps the copy that it has just made for us. That would
    # keep alive the very tensors that the user goes on to delete.
    is_copy = frame.f_code.co_flags & inspect.CO_OPTIMIZED and type(namespace) is dict
    # A debugger may be using it, or the user may have kept it from `locals()`.
    is_in_use = frame.f_trace is not None or sys.getrefcount(namespace) > 3
    if is_copy and not is_in_use:
        namespace.clear()
    return variables


def _roots() -> Iterator[tuple[str, object]]:
    """The local variables of every thread, then the globals of every module, by name."""
    frames = sys._current_frames()
    try:
        while frames:
            frame: FrameType | None = frames.popitem()[1]
            while frame is not None:
                is_module = not frame.f_code.co_flags & inspect.CO_OPTIMIZED and (
                    frame.f_locals is frame.f_globals
                )
                if _is_users(frame.f_globals.get("__name__")):
                    prefix = "" if is_module else f"{frame.f_code.co_name}(): "
                    for name, value in _variables_of(frame).items():
                        yield f"{prefix}{name}", value
                frame = frame.f_back
    finally:
        frames.clear()
    for module_name, module in list(sys.modules.items()):
        if issubclass(type(module), ModuleType):
            # Not `vars`, which would make a lazy module load itself.
            for name, value in list(object.__getattribute__(module, "__dict__").items()):
                yield f"{module_name}.{name}", value


def _children(parent: object) -> list[object]:
    if issubclass(type(parent), (ModuleType, FrameType)):
        return []  # their variables are roots, or ours
    children = gc.get_referents(parent)
    if issubclass(type(parent), np.ndarray):  # which the garbage collector cannot see through
        children.append(np.ndarray.__dict__["base"].__get__(parent))
    return children


def _attributes(parent: object) -> dict[str, Any]:
    try:
        return dict(object.__getattribute__(parent, "__dict__"))
    except (AttributeError, TypeError):
        return {}


def _step(parent: Any, child: object) -> str:
    """How Python code would get from `parent` to `child`, or else the type that it passes."""
    kind = type(parent)
    if issubclass(kind, dict):
        for key, value in list(dict.items(parent)):
            if value is child:
                return f"[{key!r}]" if type(key) in _ATOMS else "[...]"
    elif kind in (list, tuple, deque):
        for index, value in enumerate(list(parent)):
            if value is child:
                return f"[{index}]"
    elif issubclass(kind, np.ndarray):
        return ".base"
    elif kind is CellType:
        return ".cell_contents"
    elif kind is FunctionType and child is parent.__closure__:
        return ".__closure__"
    for name, value in _attributes(parent).items():
        if value is child:
            return f".{name}"
    return f"<{kind.__name__}>"


def _path_text(root_name: str, chain: list[object]) -> str:
    text = root_name
    while len(chain) > 1:
        # An attribute is one step, even where the object keeps it in a dictionary.
        is_attribute = (
            len(chain) > 2
            and type(chain[1]) is dict
            and _step(chain[0], chain[1]).startswith("<")
            and _step(chain[0], chain[2]).startswith(".")
        )
        following = chain[2:] if is_attribute else chain[1:]
        text += _step(chain[0], following[0])
        chain = following
    return text


def paths_to(wanted: set[int]) -> dict[int, str]:
    """For the `id` of each object that a variable leads to, a shortest way there."""
    paths: dict[int, str] = {}
    root_names: dict[int, str] = {}
    # These hold each object that was seen, so that no other can take its id meanwhile.
    parents: dict[int, tuple[object, object]] = {}
    queue: deque[object] = deque()
    for name, value in _roots():
        if id(value) not in parents:
            root_names[id(value)] = name
            parents[id(value)] = (value, None)
            queue.append(value)
    while queue and len(paths) < len(wanted):
        found = queue.popleft()
        if id(found) in wanted:
            chain = [found]
            while id(chain[-1]) not in root_names:
                chain.append(parents[id(chain[-1])][1])
            paths[id(found)] = _path_text(root_names[id(chain[-1])], chain[::-1])
        for child in _children(found):
            if type(child) not in _ATOMS and id(child) not in parents:
                parents[id(child)] = (child, found)
                queue.append(child)
    return paths
