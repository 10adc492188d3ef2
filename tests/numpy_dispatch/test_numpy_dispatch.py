"""NumPy's functions, given tensors."""

import re

import numpy as np
import pytest

import tfbuf
from tests.support.op_rows import leaves
from tfbuf.numpy_dispatch.functions import EQUIVALENTS
from tfbuf.ops.elementwise import BY_UFUNC

MATRIX = np.array([[4.0, 1.0, -0.5], [1.0, 3.0, 0.25], [-0.5, 0.25, 2.5]])

# Each is evaluated with `x` as an array, and then as a tensor. `a` is always an array.
CALLS = """
    a + x; a @ x; a < x; np.float32(2) * x; np.divmod(x, 2); np.matmul(a, x)
    np.vecdot(x, a, axis=0); np.astype(x, np.float32); np.atleast_1d(x[0, 0]); np.atleast_2d(x[0])
    np.copy(x); np.ravel(x.T); np.broadcast_arrays(x[0], a); np.broadcast_to(x, (2, 3, 3))
    np.concatenate([a, x], 1); np.concatenate((x, a), axis=None); np.hstack([x, a])
    np.hstack([x[0], 1]); np.vstack([x[0], a]); np.stack([x, a], -1); np.unstack(x, axis=1)
    np.expand_dims(x, 1); np.squeeze(x[:1]); np.empty_like(x[:0]); np.zeros_like(x, int)
    np.ones_like(x); np.full_like(x, 2); np.flip(x); np.flip(x, 1); np.matrix_transpose(x)
    np.meshgrid(x[0], a[0], indexing="ij"); np.moveaxis(x, 0, 1); np.swapaxes(x[None], 0, -1)
    np.swapaxes(x, 1, -1); np.transpose(x[None]); np.transpose(x[None], (1, 0, 2)); np.repeat(x, 2)
    np.reshape(x, shape=-1); np.roll(x, 1, 0); np.take(x, [1, 5])
    np.take_along_axis(x, np.array([4, 0]), None); np.tile(x, 2); np.tril(x, -1); np.triu(x)
    np.argsort(x, None); np.sort(x, 0); np.sort(x, None); np.around(x); np.round(x)
    np.clip(x, 0, 1); np.clip(x, max=1); np.diff(x, 2, 0); np.nonzero(x); np.real(x * 1j)
    np.imag(x * 1j); np.where(a > 1, x, 0); np.add.reduce(x); np.add.accumulate(x)
    np.multiply.reduce(x, None); np.multiply.accumulate(x, 1); np.maximum.reduce(x)
    np.minimum.reduce(x, axis=1); np.all(x > 0, 0); np.any(x > 3); np.amax(x, 1); np.amin(x)
    np.max(x, axis=0, keepdims=True); np.min(x); np.argmax(x); np.argmin(x, 1); np.cumsum(x)
    np.cumprod(x, 1); np.cumulative_sum(x[0], include_initial=True); np.cumulative_prod(x, axis=0)
    np.mean(x, 0); np.prod(x); np.sum(x); np.sum(x, 1, np.float32); np.std(x, ddof=1); np.var(x, 0)
    np.diagonal(x, 1); np.trace(x); np.dot(x, a[0]); np.dot(x, 2); np.dot(x, a[None])
    np.outer(x, a); np.einsum("ij,kj", x, a); np.tensordot(x, a, 1); np.linalg.matrix_power(x, 2)
    np.linalg.norm(x); np.linalg.norm(x, 1); np.linalg.norm(x, 1, 0); np.linalg.norm(x[0], 3)
    np.linalg.solve(x, a[0]); np.linalg.svd(x); np.linalg.svdvals(x); np.linalg.cholesky(x)
    np.linalg.det(x); np.linalg.eigh(x); np.linalg.eigvalsh(x); np.linalg.inv(x); np.linalg.qr(x)
    np.linalg.slogdet(x); np.fft.fft(x, 4); np.fft.ifft(x, axis=0); np.fft.rfft(x, norm="ortho")
    np.fft.irfft(x); np.fft.fftn(x); np.fft.ifftn(x); np.fft.fft2(x[None]); np.fft.ifft2(x)
"""

LEFT_TO_NUMPY = """
    np.median(x); np.cbrt(x); np.modf(x); np.add(x, x, dtype="f"); np.add.outer(x, x)
    np.round(x, 1); np.sum(x, where=a > 1); np.sum(x, 0, None, None, True, 5)
    np.reshape(x, 9, order="F"); np.pad(x, 1); np.block([[x, a]]); np.interp(0.5, a[0], fp=x[0])
    np.tril(x[0]); np.add(a.astype("g"), x); np.concatenate([x, a.astype(">f8")]); np.linalg.cond(x)
    np.sum(x, dtype="g"); np.take(x, [True]); np.max(x, keepdims=np._NoValue)
"""

WITHOUT_FLOATS = """
    np.where(x > 1, "high", "low")
    np.shape(x); np.ndim(x); np.size(x); np.size(x, 0); np.allclose(x, a); np.array_equal(x, a)
    np.argsort(x, kind="stable"); np.isclose(x, a); np.where(x); np.iscomplexobj(x)
    np.count_nonzero(x); np.result_type(x, 1); np.array2string(x); np.testing.assert_allclose(x, a)
    np.testing.assert_array_equal(a, x)
"""


def each_call(text):
    return pytest.mark.parametrize(
        "call", [call.strip() for call in re.split("[;\n]", text.strip())]
    )


def evaluate(call, x):
    return eval(call, {"np": np, "x": x, "a": MATRIX.copy()})


@pytest.fixture
def x():
    return tfbuf.asarray(MATRIX.copy())


def assert_like_numpy(call, results):
    for result, expected in zip(leaves(results), leaves(evaluate(call, MATRIX)), strict=True):
        np.testing.assert_allclose(np.asarray(result), expected, rtol=1e-6, atol=1e-14, strict=True)


@each_call(CALLS)
def test_common_functions_run_our_ops(call, x):
    with tfbuf.GradientTape() as tape:
        tape.watch(x)
        results = evaluate(call, x)
    assert all(isinstance(result, tfbuf.Tensor) for result in leaves(results))
    assert_like_numpy(call, results)


def test_every_equivalent_is_called():
    called = {f"numpy.{name}" for name in re.findall(r"np\.([\w.]+)\(", CALLS + WITHOUT_FLOATS)}
    assert EQUIVALENTS.keys() - called == set()


@pytest.mark.parametrize("ufunc", BY_UFUNC, ids=lambda ufunc: ufunc.__name__)
def test_ufuncs_run_our_ops(ufunc):
    operands = [np.array([1, 2, 3], np.int32)] * ufunc.nin
    with np.errstate(all="ignore"):
        expected = ufunc(*operands)
    result = ufunc(*operands[:-1], tfbuf.asarray(operands[-1]))
    assert isinstance(result, tfbuf.Tensor)
    np.testing.assert_allclose(result.numpy(), expected, strict=True)


def test_the_gradient_flows_through_numpys_spelling():
    gradient = tfbuf.grad(lambda x: np.sum(MATRIX + np.exp(np.concatenate([x[:1], x[1:]]))))(MATRIX)
    np.testing.assert_allclose(gradient, np.exp(MATRIX))


@each_call(LEFT_TO_NUMPY)
def test_the_rest_run_on_views_but_drop_no_gradient(call, x):
    with tfbuf.no_copy():
        results = evaluate(call, x)
    assert not any(isinstance(result, tfbuf.Tensor) for result in leaves(results))
    assert_like_numpy(call, results)
    with tfbuf.GradientTape() as tape:
        assert_like_numpy(call, evaluate(call, x))
        tape.watch(x)
        with pytest.raises(TypeError, match=r"numpy\..*drop the gradient"):
            evaluate(call, x)
        assert_like_numpy(call, evaluate(call, tfbuf.stop_gradient(x)))
        with tape.stop_recording():
            assert_like_numpy(call, evaluate(call, x))


@each_call(WITHOUT_FLOATS)
def test_functions_with_no_float_result_work_under_a_tape(call, x):
    with tfbuf.GradientTape() as tape:
        tape.watch(x)
        np.testing.assert_equal(evaluate(call, x), evaluate(call, MATRIX))


def test_a_variable_is_recorded_without_being_watched():
    with tfbuf.GradientTape(), pytest.raises(TypeError, match=r"numpy\.median"):
        np.median(tfbuf.Variable([1.0]))


WRITES = """
    a.__iadd__(x); np.exp(x, out=a); np.sum(x, 0, None, a[0]); np.matmul(x, x, out=a)
    np.cbrt(x, out=a); np.copyto(a, x); np.add.at(a, [0, 0, 1], x); np.put(a, [0], x[1, 1])
    np.cumsum(x, 0, None, a); np.median(x, 0, a[0])
"""


@each_call(WRITES)
def test_an_array_can_be_written_unless_that_drops_a_gradient(call, x):
    expected, ours = MATRIX.copy(), MATRIX.copy()
    returned = eval(call, {"np": np, "x": MATRIX, "a": expected})
    with tfbuf.GradientTape() as tape:
        tape.watch(x)
        with pytest.raises(TypeError, match="gradient that is being recorded"):
            eval(call, {"np": np, "x": x, "a": ours.copy()})
    assert type(eval(call, {"np": np, "x": x, "a": ours})) is type(returned)
    np.testing.assert_allclose(ours, expected)


def test_a_tensor_as_out_is_returned(x):
    out = tfbuf.zeros((3, 3))
    assert np.exp(MATRIX, out=out) is out
    np.testing.assert_allclose(out, np.exp(MATRIX))
    assert np.cbrt(x, out=out) is out
    np.testing.assert_allclose(out, np.cbrt(MATRIX))


def test_operands_that_only_numpy_understands():
    steps = tfbuf.asarray([1, 2])
    days = np.array(["2000-01-01"], "datetime64[D]") + steps
    assert days.astype(str).tolist() == ["2000-01-02", "2000-01-03"]
    assert np.add(np.ma.array([1, 2], mask=[0, 1]), steps).tolist() == [2, None]


def test_another_library_gets_its_turn(x):
    class Other:
        def __array_ufunc__(self, *args, **kwargs):
            return "ufunc"

        def __array_function__(self, *args):
            return "function"

    assert np.add(x, Other()) == "ufunc"
    assert np.concatenate([x, Other()]) == "function"


@each_call("np.cbrt(a, out=x); np.copyto(x, a)")
def test_numpy_cannot_write_to_a_recorded_result_through_another_view(call, x):
    with tfbuf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
        with pytest.raises(ValueError, match="read-only"):
            evaluate(call, tfbuf.stop_gradient(y))
    np.testing.assert_array_equal(y, MATRIX * MATRIX)
