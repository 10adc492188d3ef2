"""Finding the line of the user's code that tfbuf is working for."""

import sys
from types import FrameType

# Ourselves, and what commonly stands between the user and us.
_LIBRARIES = ("tfbuf", "tfbuf_ext", "numpy", "copy", "contextlib")


def user_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame = frame.f_back
    return frame


def user_line() -> str | None:
    frame = user_frame()
    return None if frame is None else f"{frame.f_code.co_filename}:{frame.f_lineno}"
