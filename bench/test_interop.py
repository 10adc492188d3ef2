"""The cost of a hand-off with torch, checks included."""

import numpy as np
import pytest

import tfbuf


@pytest.fixture
def names():
    import torch
    import tvm_ffi

    array = np.ones((4, 4), np.float32)
    return {
        "tfbuf": tfbuf,
        "torch": torch,
        "tvm_ffi": tvm_ffi,
        "array": array,
        "x": torch.ones(4, 4),
    }


def test_asarray_of_torch_tensor(compare, names):
    compare(
        {"tfbuf": "tfbuf.asarray(x)", "tvm-ffi": "tvm_ffi.from_dlpack(x)"}, names=names, target=1
    )


def test_ndarray_to_torch(compare, names):
    cases = {"tfbuf": "tfbuf.to(array, 'torch')", "torch": "torch.from_dlpack(array)"}
    compare(cases, names=names, target=1)
