"""The exception classes. `tfbuf.errors` publishes them."""

from __future__ import annotations

from typing import Any, ClassVar


class Error(Exception):
    """The base of every error that tfbuf raises. `code` is its `TF_Code`."""

    code: ClassVar[int] = 2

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
BadState = with_builtin(FailedPreconditionError, RuntimeError)
UnknownName = with_builtin(NotFoundError, KeyError)
OutOfMemory = with_builtin(ResourceExhaustedError, MemoryError)


class NotAnArray(InvalidArgumentError, TypeError):
    """No import route takes the object."""


NotAnArray.__module__ = __name__
