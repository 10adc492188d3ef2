"""Reductions and softmax give results that fit, whatever happens on the way to them."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tfbuf
from tfbuf import nn

DTYPES = ["bfloat16", "float32", "float64", "complex64", "complex128"]


def among_ones(line, dtype, place):
    """40 columns, one of which is `line`. They lie in rows or in columns, depending on `place`."""
    columns = np.ones((len(line), 40), order="CF"[place % 2])
    columns[:, place] = line
    return tfbuf.astype(columns, dtype)


@pytest.mark.parametrize("place", [0, 17, 39])
@pytest.mark.parametrize("dtype", DTYPES)
def test_partial_results_out_of_range(dtype, place):
    huge = 2.0 ** (math.frexp(tfbuf.finfo(dtype).max)[1] - 1)
    cases = [
        (tfbuf.mean, [huge] * 4, huge),
        (tfbuf.sum, [huge] * 33 + [-huge] * 32, huge),
        (tfbuf.prod, [huge] * 64 + [2 / huge] * 64, 2.0**64),
        (tfbuf.prod, [2 / huge] * 64 + [huge] * 64, 2.0**64),
        (tfbuf.prod, [huge] * 64 + [0], 0),
        (tfbuf.sum, [huge] * 4, math.inf),
    ]
    for function, line, expected in cases:
        columns = among_ones(line, dtype, place)
        results = function(columns, axis=0).tolist()
        assert results.pop(place) == function(columns[::-1, place]).item() == expected
        assert set(results) == {len(line) if function is tfbuf.sum else 1}


@pytest.mark.parametrize("length", [700, 5000, 70_000])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_long_products_at_the_edges_of_the_range(dtype, length):
    """Each column leaves the range on the way, and ends just inside or outside it."""
    info = np.finfo(dtype)
    lowest, highest = info.minexp - info.nmant, info.maxexp
    ends = [lowest - 9000, lowest - 3, lowest + 12, 0, highest - 1, highest + 1, highest + 9000]
    for first in (-100, 100):
        # 1.44 is where a number's bits are furthest from its logarithm.
        columns = np.full((length, len(ends)), 1.44, dtype)
        exponents = np.zeros(columns.shape, int)
        exponents[:256], exponents[256:512] = first, -first
        for column, end in enumerate(ends):
            missing = end - round(length * math.log2(columns[0, 0]))
            each, extra = divmod(missing, length - 512)
            exponents[512:, column] = each
            exponents[512 : 512 + extra, column] += 1
        columns = np.ldexp(columns, exponents)
        with np.errstate(over="ignore"):
            expected = np.exp2(np.log2(columns.astype(np.longdouble)).sum(axis=0)).astype(dtype)
        assert_allclose(tfbuf.prod(columns, axis=0), expected, rtol=1e-3)
        assert_allclose(tfbuf.prod(columns.T.copy(), axis=1), expected, rtol=1e-3)


def test_a_subnormal_factor_counts_in_full():
    line = np.array([2.0**127] * 128 + [2.0**-149] * 109, "float32")
    assert tfbuf.prod(line).item() == 2.0 ** (127 * 128 - 149 * 109)


def test_an_overflow_on_any_thread_is_seen():
    for place in (0, 500_000, 999_936):
        line = np.zeros(1_000_000, "float32")
        line[place : place + 64] = 2.0**127
        assert tfbuf.mean(line).item() == np.float32(2.0**133 / len(line))


def test_an_infinite_element_still_shows():
    assert tfbuf.mean([1e308, 1e308, math.inf]).item() == math.inf
    assert math.isnan(tfbuf.prod([0, math.inf]).item())


@pytest.mark.parametrize("length", [2, 19, 5000])
@pytest.mark.parametrize(("dtype", "gap"), [("float32", 30), ("float64", 300), ("float32", 14)])
def test_a_nearly_certain_class_keeps_its_small_loss(dtype, gap, length):
    logits = np.full(length, -gap, dtype)
    logits[1] = 0
    others = (length - 1) * math.exp(-gap)
    loss, slopes = tfbuf.value_and_grad(
        lambda x: nn.sparse_softmax_cross_entropy_with_logits(1, x)
    )(logits)
    got = [-nn.log_softmax(logits)[1].item(), loss.item(), -slopes[1].item()]
    assert_allclose(got, [math.log1p(others)] * 2 + [others / (1 + others)], rtol=2e-6)
