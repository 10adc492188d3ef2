"""Totals in a wider dtype, which must not need a wider copy of their input."""

import numpy as np
import pytest

import tfbuf


@pytest.mark.parametrize("name", ["sum", "mean"])
@pytest.mark.parametrize(
    ("dtype", "wanted"),
    [("bool", None), ("uint8", None), ("int16", None), ("int64", None), ("float16", "float32")],
)
@pytest.mark.parametrize("axis", [0, 1, None])
def test_a_total_makes_no_wide_copy(name, dtype, wanted, axis):
    array = np.resize(np.array([0, 100, 7]).astype(dtype), (300, 400))
    with tfbuf.profile() as profile:
        result = getattr(tfbuf, name)(array, axis=axis, dtype=wanted, keepdims=True)
    expected = getattr(np, name)(array, axis, wanted, keepdims=True)
    np.testing.assert_allclose(result.numpy(), expected, rtol=1e-6, strict=True)
    assert max(event.nbytes for event in profile.events) < array.size


@pytest.mark.parametrize(("name", "share"), [("sum", 1), ("mean", 1 / 257)])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("wanted", [None, "float32"])
def test_the_gradient_has_the_inputs_dtype_and_is_rounded_once(name, share, dtype, wanted):
    x = tfbuf.ones(257, dtype=dtype)
    gradient = tfbuf.grad(lambda x: getattr(tfbuf, name)(x, dtype=wanted))(x)
    assert gradient.dtype is x.dtype
    assert gradient.tolist() == tfbuf.full(257, share, dtype=dtype).tolist()
