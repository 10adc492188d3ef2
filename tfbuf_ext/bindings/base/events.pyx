"""The log behind `tfbuf.profile`. Any thread may add to it, with or without the GIL."""

from cpython.exc cimport PyErr_SetInterrupt
from libc.stdint cimport int64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport free, malloc, realloc
from libc.string cimport memcpy

from tfbuf_ext.bindings.base.owner cimport run_with_gil
from tfbuf_ext.core.base.builtins cimport atomic_store_pointer
from tfbuf_ext.core.base.locks cimport lock, unlock
from tfbuf_ext.core.base.observer cimport EVENT_COPY, EventKind, current_observer, nanoseconds
from tfbuf_ext.core.base.pthread cimport pthread_mutex_t

import os

from tfbuf_ext.bindings.base.errors import BadState, OutOfMemory
from tfbuf_ext.bindings.base.frames import user_line

cdef extern from "Python.h":
    void* PyGILState_GetThisThreadState() nogil
    unsigned long PyThread_get_thread_native_id() nogil

cdef struct Event:
    EventKind kind
    int line  # an index into `lines`, or -1
    unsigned long thread
    int64_t started
    int64_t ended
    size_t nbytes
    char name[56]

cdef pthread_mutex_t log_lock
cdef Event* events
cdef size_t count, capacity
cdef bint overflowed
cdef int readers = 0
cdef int forks = 0  # between the first process and this one
cdef dict lines = {}

# Indexed by EventKind.
cdef tuple KINDS = ("op", "allocation", "copy")


cdef void note_line(void* event) noexcept:
    try:
        (<Event*>event).line = lines.setdefault(user_line(), len(lines))
    except KeyboardInterrupt:
        PyErr_SetInterrupt()  # nothing can be raised from here, so it is delivered again


cdef void append(const Event* event) noexcept nogil:
    global events, count, capacity, overflowed
    cdef void* grown
    if count == capacity:
        grown = realloc(events, (2 * capacity + 256) * sizeof(Event))
        if grown == NULL:
            overflowed = True
            return
        events = <Event*>grown
        capacity = 2 * capacity + 256
    events[count] = event[0]
    count += 1


cdef void log(EventKind kind, const char* name, int64_t started, size_t nbytes) noexcept nogil:
    cdef Event event
    event.ended = nanoseconds()
    event.started = started if started != 0 else event.ended
    event.kind = kind
    event.line = -1
    event.thread = PyThread_get_thread_native_id()
    event.nbytes = nbytes
    snprintf(event.name, sizeof(event.name), "%s", name)
    if kind == EVENT_COPY and PyGILState_GetThisThreadState() != NULL:
        run_with_gil(note_line, &event)
    lock(&log_lock)
    if readers > 0:
        append(&event)
    unlock(&log_lock)


cdef size_t start() noexcept:
    """Starts logging, if it is not on already. Returns the position to give to `take_events`."""
    global readers
    lock(&log_lock)
    readers += 1
    cdef size_t position = count
    unlock(&log_lock)
    atomic_store_pointer(&current_observer, <void*>log)
    return position


cdef Event* take_events(size_t position, size_t* taken) noexcept:
    """A copy for the caller to free, or NULL if memory ran out. The last reader ends the log."""
    global readers, events, count, capacity, overflowed
    lock(&log_lock)
    taken[0] = count - min(position, count)
    cdef Event* copy = NULL if overflowed else <Event*>malloc((taken[0] + 1) * sizeof(Event))
    if copy != NULL and taken[0] > 0:
        memcpy(copy, events + position, taken[0] * sizeof(Event))
    readers -= 1
    if readers == 0:
        atomic_store_pointer(&current_observer, NULL)
        free(events)
        events = NULL
        count = capacity = 0
        overflowed = False
    unlock(&log_lock)
    return copy


cdef class Recording:
    """The events of one `with` block.

    Entering and leaving run no Python code, so Ctrl-C cannot land in them and leave the log on.
    """

    cdef bint is_started
    cdef readonly bint _has_ended
    cdef int forks_at_start
    cdef size_t position
    cdef int64_t origin
    cdef bint is_incomplete  # memory ran out
    cdef Event* events
    cdef size_t count

    def __enter__(self):
        if self.is_started:
            raise BadState("a profile records one block: call tfbuf.profile() again")
        self.is_started = True
        self.forks_at_start = forks
        self.origin = nanoseconds()
        self.position = start()
        return self

    def __exit__(self, kind, error, traceback):
        if not self.is_started or self._has_ended:
            raise BadState("the profile is not recording")
        self._has_ended = True
        if self.forks_at_start == forks:  # or else the fork ended the log
            self.events = take_events(self.position, &self.count)
            self.is_incomplete = self.events == NULL

    def __dealloc__(self):
        if self.is_started and not self._has_ended and self.forks_at_start == forks:
            self.events = take_events(self.position, &self.count)
        free(self.events)

    def _rows(self):
        """Each event's kind, name, start, duration, nbytes, thread and line. Times are seconds."""
        if not self._has_ended:
            raise BadState("a profile has its events only once its `with` block has ended")
        if self.is_incomplete:
            raise OutOfMemory("the profile ran out of memory: profile a shorter block")
        cdef Event* event
        cdef size_t index
        known_lines = [*lines, None]
        rows = []
        for index in range(self.count):
            event = &self.events[index]
            rows.append((
                KINDS[<int>event.kind], event.name.decode("utf-8", "replace"),
                (event.started - self.origin) / 1e9, (event.ended - event.started) / 1e9,
                event.nbytes, event.thread, known_lines[event.line],
            ))
        return rows


def end_in_child():
    # A worker never leaves the block that forked it, so its log would grow for good. Another
    # thread may have been adding an event, so the old one cannot be freed.
    global readers, events, count, capacity, overflowed, forks
    atomic_store_pointer(&current_observer, NULL)
    forks += 1
    events = NULL
    readers = count = capacity = 0
    overflowed = False


os.register_at_fork(after_in_child=end_in_child)
