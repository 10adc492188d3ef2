"""Finding the line of the user's code that tfbuf is working for."""

import sys
from types import FrameType

# Ourselves, and what commonly stands between the user and us.
LIBRARIES = ("tfbuf", "tfbuf_ext", "numpy", "copy", "contextlib")


def user_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in LIBRARIES:
        frame = frame.f_back
    return frame


def user_line() -> str | None:
    frame = user_frame()
    return None if frame is None else f"{frame.f_code.co_filename}:{frame.f_lineno}"


def is_augmented_assignment() -> bool:
    """Whether the user's code is at the last step of `x[key] += value`, `-=` or the like."""
    from opcode import opmap  # late, since only a clash between threads comes here

    frame = user_frame()
    if frame is None:
        return False
    # The result goes under `x` and the key, which are still on the stack, and is then stored.
    ending = bytes([opmap["SWAP"], 3, opmap["SWAP"], 2, opmap["STORE_SUBSCR"]])
    return frame.f_code.co_code[: frame.f_lasti + 1].endswith(ending)
