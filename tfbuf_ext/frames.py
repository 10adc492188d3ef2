"""Finding the line of the user's code that tfbuf is working for."""

import os
import sys
from types import FrameType

_ROOT = os.path.dirname(os.path.dirname(__file__))
_OUR_FOLDERS = tuple(os.path.join(_ROOT, name, "") for name in ("tfbuf", "tfbuf_ext"))


def user_frame() -> FrameType | None:
    """The innermost frame outside tfbuf."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(_OUR_FOLDERS):
        frame = frame.f_back
    return frame


def user_line() -> str | None:
    frame = user_frame()
    return None if frame is None else f"{frame.f_code.co_filename}:{frame.f_lineno}"
