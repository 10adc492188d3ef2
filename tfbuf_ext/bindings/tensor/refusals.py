"""Errors for what a trace cannot hold, which point at the user's line."""

from __future__ import annotations

import linecache
from typing import TYPE_CHECKING

from tfbuf_ext.bindings.base.errors import BadState
from tfbuf_ext.bindings.base.frames import user_frame

if TYPE_CHECKING:
    from tfbuf_ext.bindings.tensor.tensor import Tensor


def refusal(problem: str, advice: str) -> Exception:
    frame = user_frame()
    if frame is None:
        return BadState(f"{problem}: {advice}")
    path, line = frame.f_code.co_filename, frame.f_lineno
    source = linecache.getline(path, line).strip()
    return BadState(f"{path}:{line}: {problem}: {advice}" + (f"\n    {source}" if source else ""))


def described(tensor: Tensor) -> str:
    return f"{tensor.dtype} of shape {tensor.shape}"
