"""What a trace cannot hold, and errors that point at the user's line."""

from __future__ import annotations

import linecache
from collections.abc import Sequence

from tfbuf_ext.errors import BadState
from tfbuf_ext.frames import user_frame
from tfbuf_ext.tensor import Tensor

_ALL = slice(None)
_SECOND = slice(1, 2)
# The inputs whose values decide the shape of an op's result.
_SHAPE_INPUTS = {
    **dict.fromkeys(
        ["Sum", "Prod", "Mean", "Max", "Min", "All", "Any", "ArgMax", "ArgMin"], _SECOND
    ),
    **dict.fromkeys(["TfbufMean", "TfbufMax", "TfbufMin", "TfbufArgMax", "TfbufArgMin"], _SECOND),
    **dict.fromkeys(["TfbufNumpyMax", "TfbufNumpyMin", "TfbufNumpyRepeat"], _SECOND),
    **dict.fromkeys(["Reshape", "Transpose", "BroadcastTo", "ExpandDims"], _SECOND),
    **dict.fromkeys(["OneHot", "Pad", "Tile"], _SECOND),
    **dict.fromkeys(["Range", "TfbufNumpyArange", "TfbufNumpyNonzero", "TfbufNumpyUnique"], _ALL),
    **dict.fromkeys(["Fill", "Split"], slice(0, 1)),
    **dict.fromkeys(["ConcatV2", "GatherV2"], slice(-1, None)),
    **dict.fromkeys(["Slice", "StridedSlice"], slice(1, None)),
}


def shape_inputs(op_name: str, inputs: Sequence[Tensor]) -> Sequence[int]:
    """The positions of the inputs that must be known while tracing."""
    positions = range(len(inputs))
    if op_name == "TfbufNumpyGather":
        return [index for index in positions[1:] if inputs[index].dtype._kind == "bool"]
    return positions[_SHAPE_INPUTS[op_name]] if op_name in _SHAPE_INPUTS else ()


def refusal(problem: str, advice: str) -> Exception:
    frame = user_frame()
    if frame is None:
        return BadState(f"{problem}: {advice}")
    path, line = frame.f_code.co_filename, frame.f_lineno
    source = linecache.getline(path, line).strip()
    return BadState(f"{path}:{line}: {problem}: {advice}" + (f"\n    {source}" if source else ""))


def described(tensor: Tensor) -> str:
    return f"{tensor.dtype} of shape {tensor.shape}"
