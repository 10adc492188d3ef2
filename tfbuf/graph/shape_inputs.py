"""The inputs whose values decide the shape of an op's result."""

from collections.abc import Sequence

from tfbuf_ext.bindings.tensor.tensor import Tensor

_ALL = slice(None)
_SECOND = slice(1, 2)
_SHAPE_INPUTS = {
    **dict.fromkeys(
        ["Sum", "Prod", "Mean", "Max", "Min", "All", "Any", "ArgMax", "ArgMin"], _SECOND
    ),
    **dict.fromkeys(["TfbufMean", "TfbufMax", "TfbufMin", "TfbufArgMax", "TfbufArgMin"], _SECOND),
    **dict.fromkeys(["TfbufWideSum", "TfbufWideMean"], _SECOND),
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
    if op_name == "TfbufNumpyGather":
        return [index for index in range(1, len(inputs)) if inputs[index].dtype._kind == "bool"]
    return range(len(inputs))[_SHAPE_INPUTS[op_name]] if op_name in _SHAPE_INPUTS else ()
