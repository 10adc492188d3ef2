"""Makes an error name the function that the user called, and not the op that failed for it.

A message starts with its subject, as in "AddV2: shapes (2,) and (3,) do not broadcast". The core
can only name the op, and a function that is composed of others would name one of those. So when an
error is made, the call stack is searched for the function that the user's code called. A call that
succeeds pays nothing for this.
"""

import re
import sys
from types import FrameType

from tfbuf_ext.bindings.base.frames import user_frame

_OP_PACKAGES = ("tfbuf.ops.", "tfbuf.nn.", "tfbuf.linalg.", "tfbuf.fft.")
# The private functions that serve some syntax, or a compiled function, and what to call those.
_HOOKS = {"get_item": "indexing", "set_item": "assignment", "stack_nested": "asarray"}
# What a tensor's methods run with no Python frame, as `x.sum()` and `x[mask]` do.
_SHORTCUTS = {
    "Sum": "sum",
    "TfbufMean": "mean",
    "TfbufMax": "max",
    "TfbufMin": "min",
    "gather": "indexing",
}


def _name_for_users(frame: FrameType) -> str | None:
    """None unless the frame is that of a hook, or of a public function of arrays."""
    module, name = frame.f_globals.get("__name__", ""), frame.f_code.co_qualname
    if not module.startswith(_OP_PACKAGES):
        return None
    # A public function reports its public module, and not the one that defines it.
    is_public = getattr(frame.f_globals.get(name), "__module__", module) != module
    return name if is_public else _HOOKS.get(name)


def _library_frames() -> list[FrameType]:
    """The frames between the user's code and `with_users_subject`, the outermost first."""
    frames, last = [], user_frame()
    # Not from here, since a frame that holds itself keeps its callers' tensors alive.
    frame: FrameType | None = sys._getframe(2)
    while frame is not None and frame is not last:
        frames.append(frame)
        frame = frame.f_back
    return frames[::-1]


def with_users_subject(message: str, operator: str | None = None) -> str:
    """`message`, with what the user called as its subject.

    An `operator` such as "add" has no frame, so it says its own name. That counts unless the
    operator is itself working for a public function.
    """
    subject, colon, rest = message.partition(": ")
    if re.search(r":\d+$", subject):  # the user's file and line, which say more
        return message
    if not (colon and re.fullmatch(r"\w+", subject)):
        subject, rest = "", message
    frames = _library_frames()
    name = next(filter(None, map(_name_for_users, frames)), operator)
    if name is None and frames and frames[0].f_globals["__name__"].startswith("tfbuf_ext."):
        name = _SHORTCUTS.get(subject)
    # Who calls `execute` has written the op's own name.
    return message if name in (None, "execute") else f"{name}: {rest}"
