"""Turning a tape on and off, in steps that Ctrl-C cannot cut short. See also recorders.pyx."""

cimport cython

from tfbuf_ext.bindings.tensor.tensor cimport tick

from math import inf

from tfbuf_ext.bindings.base.errors import BadState
from tfbuf_ext.bindings.tape.recording import Feed, Recording


@cython.no_gc_clear
cdef class TapeBlock:
    """The base of `GradientTape`: whether it is recording, and when it was."""

    cdef readonly object _recording
    # The stamps between which the block was open.
    cdef readonly list _periods
    cdef object feed  # while the block is open
    cdef int pauses
    cdef bint spent

    def __cinit__(self):
        self._periods = []

    def __init__(self, snapshot):
        self._recording = Recording(snapshot)

    def __enter__(self):
        if self.feed is not None:
            raise BadState("the tape is already recording: nest a new GradientTape instead")
        self._check_unspent()
        self._periods.append((tick(), inf))
        self.feed = Feed(self._recording)
        return self

    def __exit__(self, kind=None, error=None, traceback=None):
        feed, self.feed = self.feed, None
        if feed is not None:
            feed.close()
            self._periods[-1] = (self._periods[-1][0], tick())

    def __dealloc__(self):
        if self.feed is not None:
            self.feed.close()

    @property
    def _is_open(self):
        return self.feed is not None

    cpdef _check_unspent(self):
        if self.spent:
            raise BadState(
                "this tape has already given its one answer: use GradientTape(persistent=True)"
            )

    def _spend(self):
        self.spent = True
        self.update_feed()

    def _forget(self):
        self._recording.clear()
        self._periods = [] if self.feed is None else self._periods[-1:]
        self.spent = False
        self.update_feed()

    cdef int update_feed(self) except -1:
        if self.feed is not None:
            self.feed.paused = self.spent or self.pauses > 0
        return 0


@cython.final
@cython.no_gc_clear
cdef class Pause:
    """A block in which a tape records nothing."""

    cdef TapeBlock tape
    cdef int depth

    def __cinit__(self, TapeBlock tape not None):
        self.tape = tape

    def __enter__(self):
        self.change_depth(1)

    def __exit__(self, kind, error, traceback):
        self.change_depth(-1)

    def __dealloc__(self):
        if self.depth:
            self.change_depth(-self.depth)

    cdef int change_depth(self, int change) except -1:
        self.depth += change
        self.tape.pauses += change
        return self.tape.update_feed()
