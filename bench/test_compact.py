"""`compact()` of strided tensors, beside the same copy in NumPy and torch."""

import numpy as np
import pytest

import tfbuf

TO_NHWC = (0, 2, 3, 1)
TO_NCHW = (0, 3, 1, 2)


def candidates(shape, axes, dtype="float32"):
    import torch

    array = np.ones(shape, dtype).transpose(axes)
    return {
        "tfbuf": tfbuf.asarray(array).compact,
        "numpy": array.copy,
        "torch": torch.from_numpy(array).contiguous,
    }


def test_compact_transposed_2048(compare):
    compare(candidates((2048, 2048), (1, 0)), target=3)


def test_compact_transposed_2048_beside_a_plain_copy(compare):
    plain = tfbuf.asarray(np.ones((2048, 2048), np.float32))
    compare({"transposed": plain.T.compact, "plain": plain.copy})


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float64", "complex128"])
def test_compact_element_sizes(compare, dtype):
    compare(candidates((2048, 2048), (1, 0), dtype), rounds=5)


@pytest.mark.parametrize("shape", [(4, 4), (100, 100), (1000, 3000), (2047, 2049)], ids=str)
def test_compact_transposed(compare, shape):
    compare(candidates(shape, (1, 0)), rounds=7)


@pytest.mark.parametrize("shape", [(16, 3, 224, 224), (16, 64, 56, 56)], ids=str)
def test_compact_to_nhwc(compare, shape):
    compare(candidates(shape, TO_NHWC), rounds=7)


@pytest.mark.parametrize("shape", [(16, 224, 224, 3), (16, 56, 56, 64)], ids=str)
def test_compact_to_nchw(compare, shape):
    compare(candidates(shape, TO_NCHW), rounds=7)
