"""The members of a file that are known, once it is listed, to be beyond reading."""

from __future__ import annotations

import copy

from tfbuf.io._interface import Row
from tfbuf_ext.bindings.base.errors import Error, UnimplementedError

# What is listed for a member whose dtype and shape could not be read either.
UNREADABLE: Row = ("unreadable", (), 0)


def is_damage(error: Error) -> bool:
    """False for a member that is sound, but of a kind that tfbuf does not read."""
    return not isinstance(error, UnimplementedError)


def renewed(error: Error) -> Error:
    """A copy with no traceback, whose frames would keep the file open for as long as it is kept."""
    return copy.copy(error)
