"""Turning a thread's tracer on and off. It is compiled, so that Ctrl-C cannot land half way."""

cimport cython

from tfbuf_ext.bindings.tensor.recorders import swap_tracer, unrecorded
from tfbuf_ext.bindings.tape.recording import Feed
from tfbuf_ext.bindings.tensor.tracing import SUSPENDED


def call_traced(tracer, function):
    """Calls the function with the tracer, and its tape if it has one, in place of the thread's."""
    scope, tape, feed = tracer.scope, tracer.tape, None
    with unrecorded():
        previous = swap_tracer(tracer)
        try:
            scope.is_open = True
            if tape is not None:
                feed = Feed(tape)
            return function()
        finally:
            swap_tracer(previous)
            scope.is_open = False
            if feed is not None:
                feed.close()


@cython.final
cdef class untraced:
    """A block that neither this thread's tracer nor its tapes see."""

    cdef object hidden
    cdef object tracer

    def __enter__(self):
        self.hidden = unrecorded()
        self.hidden.__enter__()
        self.tracer = swap_tracer(SUSPENDED)

    def __exit__(self, kind, error, traceback):
        swap_tracer(self.tracer)
        self.hidden.__exit__(kind, error, traceback)
