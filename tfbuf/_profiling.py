"""`Profile`: what tfbuf did within a block."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple

from tfbuf._publishing import set_module
from tfbuf._text import seconds_text, table_text
from tfbuf_ext.bindings.base.events import Recording


class Event(NamedTuple):
    """One op, allocation or copy in a profile.

    Attributes:
        kind: "op", "allocation" or "copy".
        name: The op's name, or the reason for the copy.
        start: When it began, in seconds from the start of the profile.
        duration: How long an op or a copy took, in seconds.
        nbytes: The size of an allocation or a copy.
        thread: The id of the thread that it happened on.
        line: For a copy, the line of your code that led to it. Otherwise None.

    Examples:
        >>> with tfbuf.profile() as profile:
        ...     x = tfbuf.empty(4)
        >>> [(event.kind, event.nbytes) for event in profile.events]
        [('allocation', 32)]
    """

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


class Profile(Recording):
    """What tfbuf did within one `with tfbuf.profile()` block. Read it once the block has ended.

    Printing a profile shows its `summary`.

    Examples:
        >>> x = tfbuf.ones((2, 3))
        >>> with tfbuf.profile() as profile:
        ...     y = x.T.compact()
        >>> [event.name for event in profile.events if event.kind == "copy"]
        ['strided']
    """

    @cached_property
    def events(self) -> list[Event]:
        """An `Event` for each op, allocation and copy, in the order in which they ended."""
        return [Event(*row) for row in self._rows()]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (), {"_events": self.events if self._has_ended else None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["_events"] is not None:
            with self:  # which marks the profile as ended
                pass
            self.events = state["_events"]

    def _of_kind(self, kind: str) -> list[Event]:
        return [event for event in self.events if event.kind == kind]

    def summary(self) -> str:
        """Returns a report of the ops by total time, the allocations, and the copies by reason.

        Examples:
            >>> with tfbuf.profile() as profile:
            ...     x = tfbuf.empty(4)
            >>> print(profile.summary())
            no ops
            <BLANKLINE>
            1 allocations of 32 bytes in all
            <BLANKLINE>
            no copies
        """
        sections = []
        timed = [
            (sum(event.duration for event in ops), ops) for ops in _grouped(self._of_kind("op"))
        ]
        rows = [
            [ops[0].name, str(len(ops)), seconds_text(total), seconds_text(total / len(ops))]
            for total, ops in sorted(timed, key=lambda pair: -pair[0])
        ]
        sections.append(table_text([["op", "calls", "total", "mean"], *rows]) if rows else "no ops")
        allocations = self._of_kind("allocation")
        allocated = sum(event.nbytes for event in allocations)
        sections.append(f"{len(allocations):,} allocations of {allocated:,} bytes in all")
        rows = [
            [
                seconds_text(sum(event.duration for event in copies)),
                copies[0].name,
                str(len(copies)),
                f"{sum(event.nbytes for event in copies):,}",
                copies[0].line or "outside Python",
            ]
            for copies in _grouped(self._of_kind("copy"))
        ]
        header = ["total", "copy", "count", "bytes", "line"]
        sections.append(table_text([header, *rows]) if rows else "no copies")
        return "\n\n".join(sections)

    def __repr__(self) -> str:
        return self.summary() if self._has_ended else "<unfinished tfbuf profile>"

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes the events to a JSON file that Perfetto and chrome://tracing open.

        An existing file is replaced atomically.

        Raises:
            OSError: If the file cannot be written.

        Examples:
            >>> with tfbuf.profile() as profile:
            ...     x = tfbuf.exp(tfbuf.ones(3))
            >>> profile.export_chrome_trace("trace.json")
        """
        import json

        records = [record for event in self.events for record in _trace_records(event)]
        trace = json.dumps({"traceEvents": records})
        # By name, as with hooks, since files are a layer above this one.
        import_module("tfbuf.io._reports").save_report(path, trace.encode())


# `tfbuf.timing` publishes these two, but a profile may be pickled before that is imported.
set_module(Event, "tfbuf.timing")
set_module(Profile, "tfbuf.timing")


def _trace_records(event: Event) -> list[dict[str, Any]]:
    common = {"cat": event.kind, "ts": event.start * 1e6, "pid": os.getpid(), "tid": event.thread}
    if event.kind == "op":
        return [common | {"name": event.name, "ph": "X", "dur": event.duration * 1e6}]
    common["name"] = event.kind
    if event.kind == "allocation":
        return [common | {"ph": "i", "s": "t", "args": {"bytes": event.nbytes}}]
    # A beginning and an end, between which lie the ops and the allocation that the copy needed.
    details = {"bytes": event.nbytes, "reason": event.name, "line": event.line}
    ended = (event.start + event.duration) * 1e6
    return [common | {"ph": "B"}, common | {"ph": "E", "ts": ended, "args": details}]
