"""`einsum` rounds 16-bit floats once, at the end."""

import numpy as np
import pytest

import tfbuf


@pytest.mark.parametrize(
    ("subscripts", "operands"),
    [("ij,k->k", [[[6e4, 6e4]], [0.01]]), ("i,i,i->", [[300, 2], [300, 2], [0.001, 1]])],
)
def test_a_partial_result_may_be_out_of_range(subscripts, operands):
    halves = [np.array(operand, np.float16) for operand in operands]
    expected = np.einsum(subscripts, *[half.astype(float) for half in halves]).astype(np.float16)
    np.testing.assert_array_equal(tfbuf.einsum(subscripts, *halves).numpy(), expected, strict=True)
