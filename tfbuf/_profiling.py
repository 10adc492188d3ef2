"""`Profile`: what tfbuf did within a block."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from tfbuf._text import seconds_text, table_text
from tfbuf_ext import events as log
from tfbuf_ext.errors import BadState


class Event(NamedTuple):
    """One op, allocation or copy. Times are in seconds from the start of the profile."""

    kind: str  # "op", "allocation" or "copy"
    name: str  # of the op, or the reason for the copy
    start: float
    duration: float
    nbytes: int
    thread: int
    line: str | None  # of the user's code that led to a copy


def _grouped(events: Iterable[Event]) -> list[list[Event]]:
    groups: dict[object, list[Event]] = {}
    for event in events:
        groups.setdefault((event.name, event.line), []).append(event)
    return list(groups.values())


class Profile:
    """The events of one `with tfbuf.profile()` block, once it has ended. Print it for a summary."""

    def __init__(self) -> None:
        self._opened: tuple[int, int] | None = None
        self._events: list[Event] | None = None

    def __enter__(self) -> Self:
        if self._opened is not None:
            raise BadState("a profile records one block: call tfbuf.profile() again")
        self._process = os.getpid()
        self._opened = log.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._opened is None or self._events is not None:
            raise BadState("the profile is not recording")
        position, origin = self._opened
        self._events = []
        if self._process != os.getpid():  # the fork ended the log
            return
        for kind, name, start, end, nbytes, thread, line in log.stop(position):
            times = (start - origin) / 1e9, (end - start) / 1e9
            self._events.append(Event(kind, name, *times, nbytes, thread, line))

    @property
    def events(self) -> list[Event]:
        """In the order in which they ended."""
        if self._events is None:
            raise BadState("a profile has its events only once its `with` block has ended")
        return self._events

    def _of_kind(self, kind: str) -> list[Event]:
        return [event for event in self.events if event.kind == kind]

    def summary(self) -> str:
        """Ops by their total time, the allocations, and copies by their reason and line."""
        sections = []
        timed = [
            (sum(event.duration for event in ops), ops) for ops in _grouped(self._of_kind("op"))
        ]
        rows = [
            [ops[0].name, str(len(ops)), seconds_text(total), seconds_text(total / len(ops))]
            for total, ops in sorted(timed, key=lambda entry: -entry[0])
        ]
        sections.append(table_text([["op", "calls", "total", "mean"], *rows]) if rows else "no ops")
        allocations = self._of_kind("allocation")
        allocated = sum(event.nbytes for event in allocations)
        sections.append(f"{len(allocations):,} allocations of {allocated:,} bytes in all")
        rows = [
            [
                copies[0].name,
                str(len(copies)),
                f"{sum(event.nbytes for event in copies):,}",
                copies[0].line or "outside Python",
            ]
            for copies in _grouped(self._of_kind("copy"))
        ]
        header = ["copy", "count", "bytes", "line"]
        sections.append(table_text([header, *rows]) if rows else "no copies")
        return "\n\n".join(sections)

    def __repr__(self) -> str:
        return "<unfinished tfbuf profile>" if self._events is None else self.summary()

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes the events as JSON that Perfetto and chrome://tracing open."""
        import json

        trace = json.dumps({"traceEvents": [_trace_event(event) for event in self.events]})
        with open(path, "w", encoding="utf-8") as file:
            file.write(trace)


def _trace_event(event: Event) -> dict[str, Any]:
    common = {"cat": event.kind, "ts": event.start * 1e6, "pid": os.getpid(), "tid": event.thread}
    if event.kind == "op":
        return common | {"name": event.name, "ph": "X", "dur": event.duration * 1e6}
    details: dict[str, object] = {"bytes": event.nbytes}
    if event.kind == "copy":
        details |= {"reason": event.name, "line": event.line}
    return common | {"name": event.kind, "ph": "i", "s": "t", "args": details}
