"""The errors that tfbuf raises.

Each `TF_Code` has a class here. What is raised is usually a subclass that is also the builtin
exception that a NumPy user would catch, such as `ValueError`, `TypeError` or `IndexError`.
"""

from tfbuf._publishing import publish as _publish
from tfbuf_ext.bindings.base.errors import (
    AbortedError,
    AlreadyExistsError,
    CancelledError,
    CopyError,
    DataLossError,
    DeadlineExceededError,
    Error,
    FailedPreconditionError,
    InternalError,
    InvalidArgumentError,
    NotAnArray,
    NotFoundError,
    OutOfRangeError,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnauthenticatedError,
    UnavailableError,
    UnimplementedError,
    UnknownError,
    _restore,
)

__all__ = [
    "AbortedError",
    "AlreadyExistsError",
    "CancelledError",
    "CopyError",
    "DataLossError",
    "DeadlineExceededError",
    "Error",
    "FailedPreconditionError",
    "InternalError",
    "InvalidArgumentError",
    "NotFoundError",
    "OutOfRangeError",
    "PermissionDeniedError",
    "ResourceExhaustedError",
    "UnauthenticatedError",
    "UnavailableError",
    "UnimplementedError",
    "UnknownError",
]

_publish(__name__, NotAnArray, _restore)
