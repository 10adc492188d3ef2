"""Hiding work from tracing."""

from tfbuf_ext.recorders import swap_tracer, unrecorded
from tfbuf_ext.tracing import SUSPENDED


class untraced:
    """A block that neither this thread's tracer nor its tapes see."""

    def __enter__(self) -> None:
        self._hidden = unrecorded()
        self._hidden.__enter__()
        self._tracer = swap_tracer(SUSPENDED)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        swap_tracer(self._tracer)
        self._hidden.__exit__(kind, error, traceback)
