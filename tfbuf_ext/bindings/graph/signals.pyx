"""Letting Python's signal handlers run while a plan does, so that Ctrl-C stops it."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t

from tfbuf_ext.bindings.ops.python_ops cimport hold_exception
from tfbuf_ext.core.base.observer cimport nanoseconds
from tfbuf_ext.core.base.types cimport TF_CANCELLED

cdef extern from * nogil:
    """
    #include <sys/syscall.h>
    #include <unistd.h>
    #define is_first_thread() (syscall(SYS_gettid) == getpid())
    static __thread int64_t next_signal_check;
    """
    bint is_first_thread() noexcept
    int64_t next_signal_check  # a time from nanoseconds()

cdef enum:
    # Between two checks for signals, in nanoseconds.
    SHORTEST_PAUSE = 1000 * 1000
    LONGEST_PAUSE = 250 * 1000 * 1000
    # A busy thread is slow to give up the GIL. Waiting for it may take one part of this many.
    GIL_WAIT_SHARE = 25


cdef int poll_signals(TF_Status* status) noexcept nogil:
    global next_signal_check
    cdef int64_t asked = nanoseconds()
    cdef int64_t pause
    if asked < next_signal_check:
        return 0
    # Handlers run on Python's main thread, which is another only if Python is embedded.
    pause = SHORTEST_PAUSE if is_first_thread() else LONGEST_PAUSE
    with gil:
        pause = max(pause, GIL_WAIT_SHARE * (nanoseconds() - asked))
        next_signal_check = asked + min(pause, <int64_t>LONGEST_PAUSE)
        return run_signal_handlers(status)


cdef int run_signal_handlers(TF_Status* status) noexcept:
    try:
        return PyErr_CheckSignals()
    except BaseException as error:
        hold_exception(error, status)
        status.code = TF_CANCELLED  # whatever was raised, no op is to blame
        return -1
