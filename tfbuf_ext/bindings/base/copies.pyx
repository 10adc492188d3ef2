"""Counting copies, and forbidding them."""

cimport cython
from libc.stdint cimport int64_t

from tfbuf_ext.bindings.base.status cimport checked
from tfbuf_ext.core.base.copy_clock cimport start_copy
from tfbuf_ext.core.base.counters cimport (
    COPY_REASON_LIMIT, TFBUF_CopyReason, TFBUF_ReadCounter, count_copy
)
from tfbuf_ext.core.base.status cimport TF_Status, init_status
from tfbuf_ext.core.base.types cimport (
    TFBUF_BYTES_COPIED, TFBUF_COPIES, TFBUF_LIVE_BYTES, TFBUF_LIVE_STORAGES, TFBUF_SNAPSHOT_BYTES
)
from tfbuf_ext.core.tensor.copy cimport clone
from tfbuf_ext.core.tensor.dtype cimport is_plain_dtype
from tfbuf_ext.core.tensor.handle cimport byte_size

from contextvars import ContextVar

import numpy as np

from tfbuf_ext.bindings.base.errors import BadState, BadType, CopyError, quoted

copies_forbidden = ContextVar("tfbuf.no_copy", default=False)

cdef list REASONS = [TFBUF_CopyReason(index, NULL).decode() for index in range(COPY_REASON_LIMIT)]


@cython.final
cdef class Switch:
    """A truth value that can be changed from outside the context that holds it."""

    cdef object value

    def __bool__(self):
        return bool(self.value)


@cython.no_gc_clear
cdef class CopyBan:
    """A block in which an exchange that would copy raises.

    Ctrl-C cannot land inside these methods, and a block that is dropped while open ends itself.
    """

    cdef Switch switch_state
    cdef object outer
    cdef object token  # while the block is open

    def __enter__(self):
        if self.token is not None:
            raise BadState("the block is already open: call no_copy() again to nest another")
        self.switch_state = Switch()
        self.switch_state.value = True
        self.outer = copies_forbidden.get()
        self.token = copies_forbidden.set(self.switch_state)

    def __exit__(self, kind, error, traceback):
        token, self.token = self.token, None
        copies_forbidden.reset(token)

    def __dealloc__(self):
        # This may run in another context, so the variable cannot be reset.
        if self.token is not None:
            self.switch_state.value = self.outer


cpdef object copy_flag(object copy):
    """A `copy=` argument as exactly None, True or False."""
    if copy is None or copy is True or copy is False:
        return copy
    if isinstance(copy, np.bool_):
        return bool(copy)
    raise BadType(f"copy must be True, False or None, not {quoted(copy)}")


cdef int allow_copy(str why, object copy) except -1:
    """Call it just before a counted copy, which the profiler times from here."""
    if copy is False:
        raise CopyError(f"copy=False, but a copy is needed: {why}")
    if copies_forbidden.get():
        raise CopyError(f"no_copy() is in force, but a copy is needed: {why}")
    start_copy()
    return 0


cdef Handle* plain_clone(Handle* source) except NULL:
    cdef TF_Status status
    cdef Handle* target
    init_status(&status)
    # Another thread that assigns a string, say, frees its old text.
    if source.count < RELEASE_GIL_ELEMENTS or not is_plain_dtype(source.dtype):
        target = clone(source, &status)
    else:
        with nogil:
            target = clone(source, &status)
    return checked(target, &status)


cdef Handle* exchange_clone(Handle* source, CopyReason reason, str why, object copy) except NULL:
    allow_copy(why, copy)
    cdef Handle* target = plain_clone(source)
    count_copy(reason, byte_size(target))
    return target


def check_copy(str why, copy):
    """Raises CopyError if a copy is forbidden. Call it before copying."""
    allow_copy(why, copy_flag(copy))


def record_copy(str reason, size_t nbytes):
    """Counts a copy that was made outside the core."""
    count_copy(<CopyReason><int>REASONS.index(reason), nbytes)


def read_counters():
    cdef int64_t copies = 0
    reasons = {}
    for index, name in enumerate(REASONS):
        TFBUF_CopyReason(index, &copies)
        reasons[name] = copies
    return (
        TFBUF_ReadCounter(TFBUF_LIVE_STORAGES),
        TFBUF_ReadCounter(TFBUF_LIVE_BYTES),
        TFBUF_ReadCounter(TFBUF_COPIES),
        TFBUF_ReadCounter(TFBUF_BYTES_COPIED),
        TFBUF_ReadCounter(TFBUF_SNAPSHOT_BYTES),
        reasons,
    )
