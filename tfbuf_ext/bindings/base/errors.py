"""The exception classes, which `tfbuf.errors` publishes, and how their messages quote values."""

from __future__ import annotations

import re
import reprlib
import sys
from typing import Any, ClassVar

from tfbuf_ext.bindings.base.error_subjects import with_users_subject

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
    """The base of every error that tfbuf raises.

    What is raised is usually also the builtin exception that a NumPy user would catch.

    Attributes:
        code: The error's `TF_Code`, as a C caller would get it.

    Examples:
        >>> try:
        ...     tfbuf.ones(2) + tfbuf.ones(3)
        ... except tfbuf.errors.Error as error:
        ...     print(error.code, isinstance(error, ValueError), error)
        3 True add: shapes (2,) and (3,) do not broadcast
    """

    code: ClassVar[int] = 2

    def __init__(self, *args: Any) -> None:
        if args and isinstance(args[0], str):
            args = (with_users_subject(args[0]), *args[1:])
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
    """The operation was stopped before it finished. A C caller gets this code for an interrupt.

    Examples:
        >>> tfbuf.errors.CancelledError.code
        1
    """

    code = 1


class UnknownError(Error):
    """A failure that no other code describes, such as one that a plugin reports as `TF_UNKNOWN`.

    Examples:
        >>> tfbuf.errors.UnknownError.code
        2
    """

    code = 2


class InvalidArgumentError(Error):
    """An argument has the wrong value, shape, dtype or layout.

    It is usually also a `ValueError`, a `TypeError` or an `IndexError`.

    Examples:
        >>> try:
        ...     tfbuf.zeros(-1)
        ... except tfbuf.errors.InvalidArgumentError as error:
        ...     print(error)
        zeros: shape (-1,) has a negative dimension
    """

    code = 3


class DeadlineExceededError(Error):
    """The operation ran out of time. Only a plugin or an op of your own reports this.

    Examples:
        >>> tfbuf.errors.DeadlineExceededError.code
        4
    """

    code = 4


class NotFoundError(Error):
    """An op, an attr, a kernel, a gradient rule, a file or a tensor in a file does not exist.

    It is also a `FileNotFoundError` for a file, and usually a `KeyError` for a name.

    Examples:
        >>> try:
        ...     tfbuf.io.load("missing.npy")
        ... except tfbuf.errors.NotFoundError as error:
        ...     print(error)
        missing.npy: No such file or directory
    """

    code = 5


class AlreadyExistsError(Error):
    """The name of an op is taken, or the op has a gradient already.

    Examples:
        >>> try:
        ...     tfbuf.register_gradient("Exp")(lambda op, upstream: upstream)
        ... except tfbuf.errors.AlreadyExistsError as error:
        ...     print(error)
        Exp already has a gradient
    """

    code = 6


class PermissionDeniedError(Error):
    """The process may not read or write a file. It is then also a `PermissionError`.

    Examples:
        >>> tfbuf.errors.PermissionDeniedError.code
        7
    """

    code = 7


class ResourceExhaustedError(Error):
    """Memory or disk space ran out. It is also a `MemoryError` or an `OSError`.

    Examples:
        >>> try:
        ...     tfbuf.empty(2**60, dtype=tfbuf.uint8)
        ... except tfbuf.errors.ResourceExhaustedError as error:
        ...     print(isinstance(error, MemoryError))
        True
    """

    code = 8


class FailedPreconditionError(Error):
    """The arguments are valid, but an object is not in a state that allows the call.

    Examples:
        >>> try:
        ...     tfbuf.GradientTape().stop_recording()
        ... except tfbuf.errors.FailedPreconditionError as error:
        ...     print(error)
        the tape is not recording, so it cannot stop
    """

    code = 9


class AbortedError(Error):
    """The operation was abandoned part way, as a plugin may report after a conflict.

    Examples:
        >>> tfbuf.errors.AbortedError.code
        10
    """

    code = 10


class OutOfRangeError(Error):
    """A plugin went past the end of something, such as its op's inputs.

    A bad index into a tensor raises `InvalidArgumentError`, and not this.

    Examples:
        >>> tfbuf.errors.OutOfRangeError.code
        11
    """

    code = 11


class UnimplementedError(Error):
    """tfbuf does not support the operation, or it needs a package that is not installed.

    Examples:
        >>> np.save("dates.npy", np.array(["2020-01-01"], "datetime64[D]"))
        >>> try:
        ...     tfbuf.io.load("dates.npy")
        ... except tfbuf.errors.UnimplementedError as error:
        ...     print(isinstance(error, TypeError))
        True
    """

    code = 12


class InternalError(Error):
    """Code broke its own contract, as when a plugin's kernel leaves an output unset.

    Examples:
        >>> tfbuf.errors.InternalError.code
        13
    """

    code = 13


class UnavailableError(Error):
    """Something cannot be reached for now, such as a Python op while the interpreter exits.

    Examples:
        >>> tfbuf.errors.UnavailableError.code
        14
    """

    code = 14


class DataLossError(Error):
    """A file is truncated or corrupt. It is then also a `ValueError`.

    Examples:
        >>> import os
        >>> tfbuf.io.save("cut.npy", tfbuf.ones(100))
        >>> os.truncate("cut.npy", 200)
        >>> try:
        ...     tfbuf.io.load("cut.npy")
        ... except tfbuf.errors.DataLossError as error:
        ...     print(isinstance(error, ValueError))
        True
    """

    code = 15


class UnauthenticatedError(Error):
    """The caller has no valid credentials. Only a plugin or an op of your own reports this.

    Examples:
        >>> tfbuf.errors.UnauthenticatedError.code
        16
    """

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
    """An exchange needs a copy, which `copy=False` or `no_copy` forbids.

    The message says why the copy is needed. This is a `FailedPreconditionError`, and also the
    `BufferError` that DLPack asks for and the `ValueError` that the Array API standard does.

    Examples:
        >>> try:
        ...     tfbuf.asarray(np.ones(2), dtype=tfbuf.float32, copy=False)
        ... except tfbuf.errors.CopyError as error:
        ...     print(error)
        copy=False, but a copy is needed: the data is float64, and float32 was asked for
    """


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


def name_operator_in_error(operator: str) -> None:
    """Makes an operator the subject of the exception under way, if that is one of ours."""
    error = sys.exception()
    if isinstance(error, Error) and error.args and isinstance(error.args[0], str):
        error.args = (_presentable(with_users_subject(error.args[0], operator)), *error.args[1:])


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


class NoInterface(InvalidArgumentError, TypeError, AttributeError):
    """A tensor withholds `__array_interface__`. This says why, and `hasattr` takes it for a no."""
