"""The methods and attributes that tensors and dtypes share with NumPy's."""

import re
import sys
from fractions import Fraction

import numpy as np
import pytest

import tfbuf
from tests.support.op_rows import leaves
from tfbuf_ext.bindings.base.dtypes import NUMPY_NAMES, all_dtypes

MATRIX = np.array([[4.25, 1.0, -0.5], [0.0, 3.14159, 27.5]])

DIFFERENTIABLE = """
    x.ravel(); x.T.ravel(); x.ravel("F"); x.flatten(); x.flatten("F"); x[None].squeeze()
    x[None, :1].squeeze(1); x.swapaxes(0, -1); x.diagonal(1); x.trace(); x.view(); x.take([5, 0])
    x.take([1], 1); x.repeat(2); x.repeat([1, 2], axis=0); x.clip(0.5, 4); x.clip(max=2); x.conj()
    x.conjugate(); x.dot(x.T); x.dot(2); x.cumsum(); x.cumsum(1); x.cumprod(0); x.var(); x.std()
    x.var(1, ddof=1); x.std(0, keepdims=True); x.round(3)
"""
OTHERS = """
    x.argsort(); x.argsort(None); x.argsort(0, "stable"); x.nonzero(); x[1].searchsorted(x[0])
    x.round(); x.round(1); x.round(-1); (x * (1 + 3j)).round(1); x.astype("f").round(2)
    x.astype("int16").round(-1); x.astype("int16").round(2); x.std(dtype="f"); x.cumsum(dtype="f")
    x.view("int64"); x.view("uint16"); x[:, :2].copy().view("complex128"); x[:, 1:].view("int32")
    x[:, ::3].view("int32"); x[:0].view("int8"); (x * 1j).conj()
"""


def each_call(text):
    return pytest.mark.parametrize("call", [c.strip() for c in re.split("[;\n]", text.strip())])


@each_call(DIFFERENTIABLE + OTHERS.lstrip("\n"))
def test_a_method_gives_numpys_result_as_a_tensor_eagerly_and_traced(call):
    function = eval(f"lambda x: {call}")
    for version in (function, tfbuf.function(function)):
        results = leaves(version(tfbuf.asarray(MATRIX, copy=True)))
        for result, expected in zip(results, leaves(function(MATRIX)), strict=True):
            assert isinstance(result, tfbuf.Tensor)
            np.testing.assert_allclose(result.numpy(), expected, rtol=1e-6, strict=True)


@each_call(DIFFERENTIABLE)
def test_gradients_flow_through_methods(call):
    tfbuf.check_gradients(eval(f"lambda x: {call}"), MATRIX)


def test_which_methods_share_memory():
    x = tfbuf.zeros((2, 2))
    for view in (x.ravel(), x.squeeze(), x.swapaxes(0, 1), x.view(), x.view("uint8")):
        assert view.data_ptr() == x.data_ptr()
    with tfbuf.no_copy():
        assert x.flatten().data_ptr() != x.data_ptr()
        assert x.T.flatten().shape == (4,)


def test_methods_that_write():
    x, out = tfbuf.asarray([[3.0, 1.0], [0.0, 2.0]]), np.zeros(4)
    assert x.sort(0) is None and x.tolist() == [[0, 1], [3, 2]]
    x.cumsum(out=out)
    assert out.tolist() == [0, 1, 4, 6]
    assert x[0].fill(7) is None and x.tolist() == [[7, 7], [3, 2]]


@pytest.mark.parametrize("dtype", ["uint8", "float32", "bfloat16", "complex128"])
@pytest.mark.parametrize("order", "CF")
def test_tobytes(dtype, order):
    x = tfbuf.arange(6).astype(dtype).reshape(2, 3)[:, ::-2]
    assert x.tobytes(order) == x.numpy().tobytes(order)
    assert x.itemsize == x.numpy().itemsize


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("x.ravel('K')", ValueError, "order must be"),
        ("x.T.view('int32')", ValueError, "compact"),
        ("x.view('complex128')", ValueError, "no whole number"),
        ("x.sum().view('int32')", ValueError, "0-d"),
        ("x.fill([1, 2, 3])", ValueError, "single value"),
        ("x.round(0.5)", TypeError, "decimals"),
        ("tfbuf.broadcast_to(x, (2, 2, 3)).sort()", ValueError, "read-only"),
        ("tfbuf.asarray(['a']).tobytes()", TypeError, "strings"),
        ("round(x.sum() * np.nan)", ValueError, "NaN"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        eval(call, {"x": tfbuf.asarray(MATRIX, copy=True), "tfbuf": tfbuf, "np": np})


def test_pythons_round():
    loss = tfbuf.asarray([2.567]).mean()
    assert (type(round(loss)), round(loss), round(tfbuf.asarray(2.5))) == (int, 3, 2)
    assert (float(round(loss, 2)), round(tfbuf.asarray(2**63 - 1))) == (2.57, 2**63 - 1)
    assert round(tfbuf.asarray([0.5, 1.5])).tolist() == [0, 2]


@pytest.mark.parametrize("decimals", [-25, -18, -2, -1])
def test_integers_round_exactly(decimals):
    values = [0, 5, 15, 25, -5, -15, -149, -150, 251, 2**62 + 5, -(2**62) - 51]
    assert tfbuf.asarray(values).round(decimals).tolist() == [round(v, decimals) for v in values]


@pytest.mark.parametrize("decimals", [-400, -40, 4, 40, 400])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_scaling_for_round_does_not_overflow(dtype, decimals):
    x = tfbuf.asarray([0, 1000.5, tfbuf.finfo(dtype).max / 4, np.inf, np.nan], dtype=dtype)
    expected = [float(round(Fraction(value), decimals)) for value in x[:3].tolist()]
    np.testing.assert_allclose(x.round(decimals), [*expected, np.inf, np.nan], rtol=1e-7)


def test_getsizeof_counts_memory_once_and_only_where_it_is_ours():
    x = tfbuf.zeros((1000, 100))
    results = (x, x + 1, tfbuf.sort(x), x.sum(1, keepdims=True).repeat(100, 1), tfbuf.Variable(x))
    for owner in (*results, tfbuf.ones(100_000).reshape(10, -1)):
        for _ in range(2):
            assert 800_000 < sys.getsizeof(owner) < 801_000
            owner.numpy()
    array = np.zeros(100_000)
    for other in (x[:], x.T, x[:5], tfbuf.asarray(array), tfbuf.broadcast_to(x[0, 0], 10**9)):
        assert sys.getsizeof(other) < 1000
    assert 5000 < sys.getsizeof(tfbuf.asarray(["a" * 5000, "b"])) < 6000


@pytest.mark.parametrize("dtype", all_dtypes(), ids=str)
def test_a_dtype_answers_as_its_numpy_counterpart_and_equals_only_its_name(dtype):
    for name in ("kind", "char", "type", "str", "isnative", "hasobject", "names"):
        assert getattr(dtype, name) == getattr(dtype.dtype, name)
    assert [other for other in all_dtypes() if dtype == other.name] == [dtype]
    assert sum(other.name != dtype for other in all_dtypes()) == len(all_dtypes()) - 1
    if dtype.name in NUMPY_NAMES:
        assert dtype == dtype.char and dtype == dtype.str
        assert hash(dtype) == hash(np.dtype(dtype.name))


def test_other_spellings_of_a_dtype():
    assert [tfbuf.float64, tfbuf.int64, tfbuf.bool, tfbuf.float32] == [float, int, bool, "f4"]
    assert tfbuf.float32 not in (float, "float", ">f4", "no such dtype", "", "f4,(", "\ud800")
    assert tfbuf.qint8 not in ("int8", "i1")
