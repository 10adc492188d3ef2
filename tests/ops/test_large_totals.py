"""Totals of narrow integers, which must not need eight times their input's memory."""

import numpy as np
import pytest

import tfbuf


@pytest.mark.parametrize("name", ["sum", "mean"])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16"])
def test_a_large_total_makes_no_wide_copy(name, dtype):
    array = np.broadcast_to(np.array([0, 100, 255]).astype(dtype), (2**23, 3))
    with tfbuf.profile() as profile:
        result = getattr(tfbuf, name)(array, axis=-1, keepdims=True)[0]
        total = getattr(tfbuf, name)(array)
    expected = getattr(np, name)(array[0], keepdims=True)
    assert (result.dtype, result.tolist()) == (expected.dtype, expected.tolist())
    assert total.item() == pytest.approx(expected.item() * (2**23 if name == "sum" else 1))
    assert max(event.nbytes for event in profile.events) <= 2**23 * 8
