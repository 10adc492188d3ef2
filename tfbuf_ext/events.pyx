"""The log behind `tfbuf.profile`. Any thread may add to it, with or without the GIL."""

from libc.stdint cimport int64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport free, malloc, realloc
from libc.string cimport memcpy, memset

from tfbuf_ext.core.builtins cimport atomic_store_pointer
from tfbuf_ext.core.observer cimport EVENT_COPY, EventKind, current_observer, nanoseconds
from tfbuf_ext.core.pthread cimport pthread_mutex_lock, pthread_mutex_t, pthread_mutex_unlock
from tfbuf_ext.owner cimport run_with_gil

import os

from tfbuf_ext.errors import OutOfMemory
from tfbuf_ext.frames import user_line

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

cdef pthread_mutex_t lock
cdef Event* events
cdef size_t count, capacity
cdef bint overflowed
cdef int readers = 0
cdef dict lines = {}

# Indexed by EventKind.
cdef tuple KINDS = ("op", "allocation", "copy")


cdef void note_line(void* event) noexcept:
    (<Event*>event).line = lines.setdefault(user_line(), len(lines))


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
    pthread_mutex_lock(&lock)
    if readers > 0:
        append(&event)
    pthread_mutex_unlock(&lock)


def start():
    """Starts logging, if it is not on already. Returns the position to give to `stop`."""
    global readers
    pthread_mutex_lock(&lock)
    readers += 1
    cdef size_t position = count
    pthread_mutex_unlock(&lock)
    atomic_store_pointer(&current_observer, <void*>log)
    return position, nanoseconds()


cdef Event* take_events(size_t position, size_t* taken) noexcept:
    """A copy for the caller to free, or NULL if memory ran out. The last reader ends the log."""
    global readers, events, count, capacity, overflowed
    pthread_mutex_lock(&lock)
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
    pthread_mutex_unlock(&lock)
    return copy


def stop(size_t position):
    """Returns (kind, name, started, ended, nbytes, thread, line) for each event since `start`."""
    cdef size_t taken, index
    cdef Event* copy = take_events(position, &taken)
    if copy == NULL:
        raise OutOfMemory("the profile ran out of memory")
    try:
        known_lines = [*lines, None]
        return [
            (
                KINDS[<int>copy[index].kind], copy[index].name.decode("utf-8", "replace"),
                copy[index].started, copy[index].ended, copy[index].nbytes, copy[index].thread,
                known_lines[copy[index].line],
            )
            for index in range(taken)
        ]
    finally:
        free(copy)


def end_in_child():
    # A worker never leaves the block that forked it, so its log would grow for good. Another
    # thread may have been adding an event, so the old one cannot be freed.
    global readers, events, count, capacity, overflowed
    atomic_store_pointer(&current_observer, NULL)
    memset(&lock, 0, sizeof(lock))
    events = NULL
    readers = count = capacity = 0
    overflowed = False


os.register_at_fork(after_in_child=end_in_child)
