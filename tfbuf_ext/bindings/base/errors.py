"""The exception classes, which `tfbuf.errors` publishes, and how their messages quote values."""

from __future__ import annotations

import re
import reprlib
from typing import Any, ClassVar

# In characters. A word is a path or a name, as far as a message can tell.
_MESSAGE_LIMIT = 900
_WORD_LIMIT = 240
_QUOTE_LIMIT = 120


def escaped(text: str) -> str:
    """`text`, with what a terminal would act on or cannot show written as in a Python string."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _shortened(text: str, limit: int) -> str:
    """Drops the middle, since a message starts with the cause and ends with the remedy."""
    if len(text) <= limit:
        return text
    kept = (limit - 3) // 2
    return f"{text[:kept]}...{text[-kept:]}"


class _Quoter(reprlib.Repr):
    """Stops after a few items and levels, so a value that is huge or holds itself costs little."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 3
        self.maxtuple = self.maxlist = 8
        self.maxstring = self.maxother = _QUOTE_LIMIT

    def repr_int(self, x: int, level: int) -> str:
        if x.bit_length() <= 128:
            return repr(x)
        return f"<{'a negative' if x < 0 else 'an'} integer of {x.bit_length()} bits>"

    def repr_instance(self, x: Any, level: int) -> str:
        # reprlib goes by the name of the type, so it would print the whole of a subclass.
        for container in (list, tuple, dict, set):
            if isinstance(x, container):
                text: str = getattr(self, f"repr_{container.__name__}")(x, level)
                return text
        if isinstance(x, slice):
            return "slice" + self.repr1((x.start, x.stop, x.step), level)
        if isinstance(x, (bytes, bytearray)):
            x = x[: 2 * _QUOTE_LIMIT]
        return super().repr_instance(x, level)


def quoted(value: object) -> str:
    """A short `repr`, for a message about a value that the caller gave."""
    return _shortened(escaped(_Quoter().repr(value)), _QUOTE_LIMIT)


def _presentable(message: str) -> str:
    """Short, and safe to print. Only a line break that is followed by an indent stays one."""
    if len(message) > _WORD_LIMIT:
        message = _shortened(message, 100 * _MESSAGE_LIMIT)
        message = re.sub(r"[^ ]+", lambda word: _shortened(word[0], _WORD_LIMIT), message)
    return _shortened("\n  ".join(map(escaped, message.split("\n  "))), _MESSAGE_LIMIT)


class Error(Exception):
    """The base of every error that tfbuf raises. `code` is its `TF_Code`."""

    code: ClassVar[int] = 2

    def __init__(self, *args: Any) -> None:
        args = tuple([_presentable(arg) if isinstance(arg, str) else arg for arg in args])
        super().__init__(*args)
        self.args = args  # which NumPy's AxisError does not set

    def __init_subclass__(cls) -> None:
        if cls.__module__ == __name__:
            cls.__module__ = "tfbuf.errors"

    def __str__(self) -> str:
        # KeyError and OSError would otherwise dress the message up.
        return Exception.__str__(self)


Error.__module__ = "tfbuf.errors"


class CancelledError(Error):
    """The operation was cancelled."""

    code = 1


class UnknownError(Error):
    """A failure that no other code describes."""

    code = 2


class InvalidArgumentError(Error):
    """An argument has the wrong value, shape, dtype or layout."""

    code = 3


class DeadlineExceededError(Error):
    """The operation timed out."""

    code = 4


class NotFoundError(Error):
    """An op, attr, kernel or file does not exist."""

    code = 5


class AlreadyExistsError(Error):
    """The name is taken."""

    code = 6


class PermissionDeniedError(Error):
    """The caller may not do this."""

    code = 7


class ResourceExhaustedError(Error):
    """Memory or another resource ran out."""

    code = 8


class FailedPreconditionError(Error):
    """The object is not in a state that allows the call."""

    code = 9


class AbortedError(Error):
    """The operation was abandoned because of a conflict."""

    code = 10


class OutOfRangeError(Error):
    """A position lies past the end."""

    code = 11


class UnimplementedError(Error):
    """The operation is not supported."""

    code = 12


class InternalError(Error):
    """An invariant was broken."""

    code = 13


class UnavailableError(Error):
    """A resource cannot be reached for now."""

    code = 14


class DataLossError(Error):
    """Data is truncated or corrupt."""

    code = 15


class UnauthenticatedError(Error):
    """The caller has no valid credentials."""

    code = 16


_BASE_OF_CODE = {base.code: base for base in Error.__subclasses__()}

# Indexed by the core's Cause.
_CAUSES = (
    None,
    ValueError,
    TypeError,
    IndexError,
    KeyError,
    BufferError,
    MemoryError,
    FileNotFoundError,
)


class CopyError(FailedPreconditionError, BufferError, ValueError):
    """An exchange needs a copy, which `copy=False` or `no_copy()` forbids."""


_COMBINED: dict[tuple[type, type], type[Error]] = {}


def with_builtin(base: type[Error], builtin: type[Exception]) -> type[Error]:
    """The subclass of `base` that is also the exception that a NumPy user would catch."""

    def reduce(self: Error) -> tuple[Any, ...]:
        return _restore, (base, builtin, self.args), self.__dict__

    if (base, builtin) not in _COMBINED:
        members = {"__module__": __name__, "__reduce__": reduce}
        _COMBINED.setdefault((base, builtin), type(base.__name__, (base, builtin), members))
    return _COMBINED[base, builtin]


def _restore(base: type[Error], builtin: type[Exception], args: tuple[Any, ...]) -> Error:
    return with_builtin(base, builtin)(*args)


def error_class(code: int, cause: int) -> type[Error]:
    base = _BASE_OF_CODE.get(code, UnknownError)
    builtin = _CAUSES[cause]
    return base if builtin is None else with_builtin(base, builtin)


# What the rest of the package raises.
BadValue = with_builtin(InvalidArgumentError, ValueError)
BadType = with_builtin(InvalidArgumentError, TypeError)
BadIndex = with_builtin(InvalidArgumentError, IndexError)
BadBuffer = with_builtin(InvalidArgumentError, BufferError)
BadNumber = with_builtin(InvalidArgumentError, OverflowError)
BadState = with_builtin(FailedPreconditionError, RuntimeError)
UnknownName = with_builtin(NotFoundError, KeyError)
OutOfMemory = with_builtin(ResourceExhaustedError, MemoryError)


class NotAnArray(InvalidArgumentError, TypeError):
    """No import route takes the object."""
