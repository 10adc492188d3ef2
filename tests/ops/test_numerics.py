"""Reductions, products, nn, linalg and fft: what the op table does not reach."""

import re
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tfbuf
from tests.support.gradient_rows import real
from tfbuf import linalg, nn

WIDE = real(2, 3)
TEXT = ["a", "b"]

WITH_OUT = {
    **{
        name: lambda xp, x, name=name, **out: getattr(xp, name)(x, axis=0, **out)
        for name in (
            *("sum", "prod", "mean", "max", "min", "std", "var", "all", "any", "argmax", "argmin"),
            *("cumulative_sum", "cumulative_prod"),
        )
    },
    "matmul": lambda xp, x, **out: xp.matmul(x, x, **out),
    "matmul-vector": lambda xp, x, **out: xp.matmul(x, x[0], **out),
    "einsum": lambda xp, x, **out: xp.einsum("ij,kj->ik", x, x, **out),
}


@pytest.mark.parametrize("name", WITH_OUT)
def test_out_receives_the_result_and_must_have_its_shape(name):
    x = real(3, 3)
    expected = WITH_OUT[name](np, x)
    shared = np.zeros((*expected.shape, 2), expected.dtype)
    out = tfbuf.asarray(shared[..., 0])
    with tfbuf.no_copy():
        assert WITH_OUT[name](tfbuf, x, out=out) is out
    assert_allclose(shared[..., 0], expected, rtol=1e-13)
    assert not shared[..., 1].any()
    with pytest.raises(ValueError, match=r"but out has shape \(2, "):
        WITH_OUT[name](tfbuf, x, out=np.stack([expected] * 2))


@pytest.mark.parametrize("size", [3, 150])
def test_out_may_be_an_operand(size):
    array = real(size, size)
    x = tfbuf.asarray(array.copy())
    x @= x
    assert_allclose(x.numpy(), array @ array, atol=1e-12)
    tfbuf.sum(x, axis=1, out=x[-1])
    assert_allclose(x[-1].numpy(), (array @ array).sum(axis=1), atol=1e-10)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "int64", "int8"])
def test_large_products_read_any_strides(dtype):
    x, y = (10 * real(2, 300, 140)).astype(dtype), (10 * real(150, 140)).astype(dtype)
    left, right = x[:, ::-2], y.T
    with tfbuf.no_copy():
        product = tfbuf.matmul(left, right)
    assert product.is_aligned
    assert_allclose(product.numpy(), left @ right, atol=0.01)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float8_e4m3fn", "int4"])
def test_narrow_dtypes(dtype):
    array = np.array([[1, 2], [0, 1]])
    x = tfbuf.astype(tfbuf.asarray(array), dtype)
    assert (x @ x).dtype is x.max().dtype is x.dtype
    for name in (
        "sum",
        "prod",
        "mean",
        "max",
        "argmax",
        "var",
        "cumulative_sum",
        "cumulative_prod",
    ):
        assert getattr(tfbuf, name)(x, axis=0).tolist() == getattr(np, name)(array, axis=0).tolist()
    assert (x @ x).tolist() == (array @ array).tolist()


def test_float16_does_not_overflow_on_the_way():
    x = tfbuf.asarray(np.tile(np.float16([300, -300]), 50_000))
    assert float(tfbuf.std(x)) == 300
    assert float(linalg.vector_norm(x[:4])) == 600
    assert float(nn.logsumexp(abs(x) * 0)) == pytest.approx(np.log(100_000), rel=1e-3)
    assert_allclose(tfbuf.grad(tfbuf.mean)(x).numpy(), 1e-5, rtol=0.01)


def test_variance_survives_a_large_mean():
    assert float(tfbuf.var(1e9 + np.array([1.0, 2, 3]), correction=1)) == 1


def test_einsum_broadcasts_axes_of_size_one():
    assert tfbuf.einsum("ij,ij->i", [[1, 2]], [[3], [4]]).tolist() == [9, 12]


def test_einsum_orders_its_contractions():
    # From left to right, the first product would take 8 TB.
    ones = np.ones(1_000_000)
    assert float(tfbuf.einsum("i,j,i,j", ones, ones, ones, ones)) == 1e12


@pytest.mark.parametrize(
    ("call", "kind", "text"),
    [
        (lambda: tfbuf.sum(WIDE, axis=2), np.exceptions.AxisError, "sum: axis 2 .* (2, 3)"),
        (lambda: tfbuf.var(WIDE, axis=2), np.exceptions.AxisError, "var: axis 2 .* (2, 3)"),
        (lambda: tfbuf.asarray(WIDE).mean(-3), IndexError, "mean: axis -3 .* (2, 3)"),
        (lambda: tfbuf.prod(WIDE, axis=(0, -2)), ValueError, "prod: an axis is repeated"),
        (lambda: tfbuf.min(WIDE, axis=0.5), TypeError, "min: axis must be an integer"),
        (lambda: tfbuf.max(WIDE[:0], axis=0), ValueError, "^max: .* (0, 3) is empty"),
        (lambda: tfbuf.argmin(WIDE[:0], axis=0), ValueError, "^argmin: .* (0, 3) is empty"),
        (lambda: tfbuf.sum(TEXT), TypeError, "sum: cannot be applied to string"),
        (lambda: tfbuf.matmul(TEXT, TEXT), TypeError, "matmul: cannot be applied to string"),
        (lambda: tfbuf.cumulative_sum(WIDE), ValueError, "cumulative_sum: needs an axis .* (2, 3)"),
        (lambda: tfbuf.asarray(WIDE) @ WIDE, ValueError, "matmul: .* (2, 3) and (2, 3)"),
        (lambda: tfbuf.matmul(WIDE, 2.0), ValueError, "matmul: .* (2, 3) and ()"),
        (lambda: tfbuf.matmul(real(2, 1, 1), real(3, 1, 1)), ValueError, "do not broadcast"),
        (lambda: tfbuf.tensordot(WIDE, WIDE.T), ValueError, "tensordot: .* (2, 3) and (3, 2)"),
        (lambda: tfbuf.vecdot(WIDE, WIDE[:, :1]), ValueError, "vecdot: .* (2, 3) and (2, 1)"),
        (lambda: tfbuf.einsum("ij,jk", WIDE, WIDE), ValueError, "einsum: .*'j' has sizes 3 and 2"),
        (lambda: tfbuf.einsum("ii", WIDE), ValueError, "'i' has sizes 2 and 3"),
        (lambda: tfbuf.einsum("i", WIDE), ValueError, "'i' does not name 2 axes"),
        (lambda: tfbuf.einsum("ij->k", WIDE), ValueError, "'k' is repeated, or is in no operand"),
        (lambda: tfbuf.einsum("...j->j", WIDE), ValueError, "needs an ellipsis"),
        (lambda: tfbuf.einsum("i1", WIDE), ValueError, "'1' is not a letter"),
        (lambda: tfbuf.einsum("ij,j", WIDE), ValueError, "2 terms for 1 operands"),
    ],
)
def test_errors_say_what_is_wrong(call, kind, text):
    with pytest.raises(kind, match=re.sub(r"([()])", r"\\\1", text)) as caught:
        call()
    assert isinstance(caught.value, tfbuf.errors.InvalidArgumentError)


def test_the_extensions_load_at_first_use():
    program = """
import sys, tfbuf
assert not {"tfbuf.linalg", "tfbuf.fft", "numpy.fft"} & set(sys.modules)
assert {"linalg", "fft"} <= set(dir(tfbuf)) and not hasattr(tfbuf, "fourier")
print(tfbuf.linalg.det([[2.0]]).item(), tfbuf.fft.rfftfreq(2).tolist())
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output == "2.0 [0.0, 0.5]\n"
