"""Ops along an axis give the same bits in a misaligned destination, or over their own input."""

import ctypes

import numpy as np
import pytest

import tfbuf
from tests.support.cases import FLOATS, compact, misaligned, sample
from tests.support.reruns import LIBRARY

SHAPES = [(70, 11), (3, 3), (2, 5000)]


def call(name, *arguments):
    function = LIBRARY[name]
    function.restype = ctypes.c_void_p
    return ctypes.c_void_p(function(*arguments))


def execute_in_place(name, *arrays):
    """From C, where an op that is its input's only holder may overwrite it."""
    status, options = call("TF_NewStatus"), call("TFE_NewContextOptions")
    context = call("TFE_NewContext", options, status)
    op = call("TFE_NewOp", context, name.encode(), status)
    addresses = []
    for array in arrays:
        source = tfbuf.asarray(array, copy=True).to_c()
        handle = call("TFE_NewTensorHandle", source, status)
        addresses.append(call("TFBUF_HandleData", handle).value)
        call("TFE_OpAddInput", op, handle, status)
        call("TFE_DeleteTensorHandle", handle)
        del source
    output = ctypes.c_void_p()
    call("TFE_Execute", op, ctypes.byref(output), ctypes.byref(ctypes.c_int(1)), status)
    result = tfbuf.from_c(call("TFE_TensorHandleResolve", output, status).value, own=True)
    call("TFE_DeleteTensorHandle", output)
    call("TFE_DeleteOp", op)
    call("TFE_DeleteContext", context)
    call("TFE_DeleteContextOptions", options)
    call("TF_DeleteStatus", status)
    assert result.data_ptr() == addresses[0]
    return result


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    ("op", "axes"), [("Softmax", []), ("LogSoftmax", []), ("Cumsum", [0]), ("Cumsum", [1])]
)
def test_over_the_input(op, axes, dtype):
    for shape in SHAPES:
        arrays = [sample(np.random.default_rng(11), dtype, *shape)]
        arrays += [np.array(axis) for axis in axes]
        expected = tfbuf.execute(op, *map(compact, arrays)).numpy()
        assert execute_in_place(op, *arrays).numpy().tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_into_a_misaligned_destination(shape, dtype):
    x = compact(sample(np.random.default_rng(12), dtype, *shape))
    calls = [(tfbuf.matmul, (x, x.T), {})]
    for function in (tfbuf.sum, tfbuf.mean, tfbuf.max):
        calls += [(function, (x,), {"axis": axis}) for axis in (0, 1, None)]
    for function, operands, options in calls:
        expected = function(*operands, **options).numpy()
        out = misaligned(np.zeros_like(expected))
        function(*operands, **options, out=out)
        assert out.numpy().tobytes() == expected.tobytes()
