"""Sizes that cost nothing to claim must cost little to answer."""

import ctypes

import numpy as np
import pytest

import tfbuf
from tests.support import native
from tfbuf.errors import InvalidArgumentError, ResourceExhaustedError

LONG = 2**58


def ones(*shape):
    return tfbuf.broadcast_to(tfbuf.asarray(np.float32(1)), shape)


def ints(value):
    return tfbuf.asarray(np.array(value, np.int64))


ON_EMPTY = {
    "Exp": lambda x, long_axis: [x],
    "AddV2": lambda x, long_axis: [x, x],
    "Softmax": lambda x, long_axis: [x],
    "Cumsum": lambda x, long_axis: [x, ints(long_axis)],
    "Sum": lambda x, long_axis: [x, ints(long_axis)],
    "ArgMax": lambda x, long_axis: [x, ints(long_axis)],
    "GatherV2": lambda x, long_axis: [x, ints([0]), ints(long_axis)],
    "ConcatV2": lambda x, long_axis: [[x, x], ints(long_axis)],
    "Tile": lambda x, long_axis: [x, ints([2, 2])],
    "Pad": lambda x, long_axis: [x, ints([[0, 0], [0, 0]])],
    "MatMul": lambda x, long_axis: [x, x.T] if long_axis else [x.T, x],
}


@pytest.mark.parametrize("long_axis", [0, 1])
@pytest.mark.parametrize("op", ON_EMPTY)
def test_an_empty_tensor_with_a_long_axis(op, long_axis):
    x = ones(0, LONG) if long_axis else ones(LONG, 0)
    assert tfbuf.execute(op, *ON_EMPTY[op](x, long_axis)).size == 0


@pytest.mark.parametrize("op", ["Sum", "Max", "ArgMax", "MatMul"])
def test_a_view_too_large_to_read(op):
    x = ones(1, 2**40)
    with pytest.raises(ResourceExhaustedError, match="compute before broadcasting"):
        tfbuf.execute(op, x, x.T if op == "MatMul" else ints(1))


def test_too_many_outputs():
    with pytest.raises(InvalidArgumentError, match="too many outputs"):
        tfbuf.execute("Split", tfbuf.asarray(np.int32(0)), ones(0), num_split=2**24 + 1)


@pytest.mark.parametrize("repeated", ["x0", "x15", "x16", "x39"])
def test_a_name_that_repeats_among_many_inputs(repeated):
    inputs = [f"{name}: float" for name in [*(f"x{index}" for index in range(40)), repeated]]
    library = native.load_library()
    library.TF_NewOpDefinitionBuilder.restype = library.TF_NewStatus.restype = ctypes.c_void_p
    library.TF_Message.restype = ctypes.c_char_p
    builder = ctypes.c_void_p(library.TF_NewOpDefinitionBuilder(b"Repeats"))
    status = ctypes.c_void_p(library.TF_NewStatus())
    for spec in inputs:
        library.TF_OpDefinitionBuilderAddInput(builder, spec.encode())
    library.TF_RegisterOpDefinition(builder, status)
    assert f'not in use at "{repeated}:' in library.TF_Message(status).decode().replace('" ', '"')
    library.TF_DeleteStatus(status)


@pytest.mark.parametrize("suffix", [".npz", ".safetensors", ".index"])
def test_saving(suffix, tmp_path):
    path = tmp_path / f"x{suffix}"
    tfbuf.io.save(path, {"x": ones(LONG, 0)})
    with pytest.raises(ResourceExhaustedError, match="the disk has"):
        tfbuf.io.save(path, {"x": ones(LONG)})
    assert tfbuf.io.load(path)["x"].shape == (LONG, 0)
