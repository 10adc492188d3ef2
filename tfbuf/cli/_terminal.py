"""Text for people: safe to print, whatever a file holds."""

import os
import sys
import time
import unicodedata
from typing import Self

from tfbuf_ext.bindings.base.errors import escaped

_REDRAW_SECONDS = 0.1
_BAR_COLUMNS = 24


def columns_of(text: str) -> int:
    """The width on a terminal."""
    if text.isascii():
        return len(text)
    return sum(
        2 if unicodedata.east_asian_width(char) in "WF" else 1
        for char in text
        if not unicodedata.combining(char)
    )


def size_text(nbytes: int) -> str:
    for power, unit in enumerate(("B", "kB", "MB", "GB")):
        if nbytes < 999.5 * 1000**power:
            return f"{nbytes / 1000**power:.3g} {unit}"
    return f"{nbytes / 1000**4:.3g} TB"


def total_text(count: int, nbytes: int) -> str:
    return f"{count} tensor{'' if count == 1 else 's'}, {size_text(nbytes)}"


def complain(message: str) -> None:
    print(f"tfbuf: {escaped(message)}", file=sys.stderr)


class ProgressBar:
    """One line on standard error, if that is a terminal. It is wiped at the end."""

    def __init__(self, total_bytes: int) -> None:
        self._total = total_bytes
        self._done = 0
        self._shown = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._next_draw = 0.0

    def begin(self, name: str, nbytes: int) -> None:
        """Says that the earlier tensors are done, and that this one is under way."""
        is_large = nbytes * 100 > self._total
        if self._shown and (is_large or time.monotonic() >= self._next_draw):
            self._draw(name)
            self._next_draw = time.monotonic() + _REDRAW_SECONDS
        self._done += nbytes

    def _draw(self, name: str) -> None:
        fraction = self._done / max(self._total, 1)
        bar = ("#" * round(fraction * _BAR_COLUMNS)).ljust(_BAR_COLUMNS, "-")
        line = f"{fraction:4.0%} [{bar}] of {size_text(self._total)}  {escaped(name)}"
        # A line that wraps cannot be drawn over.
        room = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
        line = line[:room]
        while columns_of(line) > room:
            line = line[:-1]
        print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
