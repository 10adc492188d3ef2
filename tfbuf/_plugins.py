"""Adding ops: `load_library` for native ones, and `register_op` for those written in Python."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tfbuf_ext.bindings.base.errors import (
    AlreadyExistsError,
    BadType,
    BadValue,
    quoted,
    with_builtin,
)
from tfbuf_ext.bindings.ops.dispatch import has_op

Function = TypeVar("Function", bound=Callable[..., Any])


def _c_text(text: bytes) -> bytes:
    if b"\0" in text:
        raise BadValue(f"{quoted(text)} contains a NUL")
    return text


def _joined(specs: str | Sequence[str]) -> bytes:
    parts = [specs] if isinstance(specs, str) else specs
    if not isinstance(parts, (list, tuple)) or not all(isinstance(part, str) for part in parts):
        raise BadType(f"specs must be a str, or a list or tuple of them, not {quoted(specs)}")
    # A surrogate is then refused by the parser, like any other strange character.
    return _c_text(";".join(parts).encode(errors="backslashreplace"))


def load_library(path: str | os.PathLike[str]) -> tuple[str, ...]:
    """Loads a plugin that was linked with `tfbuf config --libs`, and returns the names of its ops.

    Run them with `tfbuf.execute`. Loading a plugin again only returns the names. Raises
    `errors.NotFoundError` if the file cannot be loaded. Nothing of a plugin that is refused stays.

    Examples:
        >>> try:
        ...     names = tfbuf.load_library("missing.so")
        ... except tfbuf.errors.NotFoundError:
        ...     names = ()
        >>> names
        ()
    """
    from tfbuf_ext.bindings.ops.plugins import load_plugin  # here, to keep `import tfbuf` quick

    try:
        encoded = os.fsencode(os.path.abspath(path))
    except TypeError:
        raise BadType(f"a plugin's path must be a str or a Path, not {quoted(path)}") from None
    except UnicodeEncodeError:
        raise BadValue(f"no file can have the name {quoted(path)}") from None
    return load_plugin(_c_text(encoded))


def register_op(
    name: str,
    *,
    inputs: str | Sequence[str] = (),
    outputs: str | Sequence[str] = (),
    attrs: str | Sequence[str] = (),
    shapes: Callable[..., Any] | None = None,
) -> Callable[[Function], Function]:
    """Returns a decorator that makes a function an op, for `tfbuf.execute` and for C callers.

    The specs are in TensorFlow's language: "x: T", "T: {float, double}", "scale: float = 1.0". The
    function gets a read-only tensor for each input, or a list for a list, and as keywords the attrs
    that are not inferred from the inputs. It returns an array for each output, in a tuple if there
    are several. An exception in it becomes the op's status.

    `shapes` is the op's shape function. It is called like the function, but with a shape in place
    of each tensor, and returns a shape in place of each result. A size that depends on the data is
    None. An op that has one is never run on example values while a function is traced.

    Raises `ValueError` if a spec is malformed or the name is taken.

    Examples:
        >>> @tfbuf.register_op("Halve", inputs="x: double", outputs="y: double", shapes=lambda x: x)
        ... def halve(x):
        ...     return x.numpy() / 2
        >>> tfbuf.execute("Halve", [3.0]).tolist()
        [1.5]
    """
    from tfbuf_ext.bindings.ops.plugins import register_function

    if not isinstance(name, str):
        raise BadType(f"the op's name must be a str, not {type(name).__name__}")
    if shapes is not None and not callable(shapes):
        raise BadType(f"{name}: `shapes` must be a function, not {type(shapes).__name__}")

    def register(function: Function) -> Function:
        if not callable(function):
            raise BadType(f"{name}: {type(function).__name__} is not callable")
        if has_op(name):
            raise with_builtin(AlreadyExistsError, ValueError)(
                f"an op is already named {quoted(name)}"
            )
        register_function(
            _joined(name), _joined(inputs), _joined(outputs), _joined(attrs), function, shapes
        )
        return function

    return register
