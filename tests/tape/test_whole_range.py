"""Functions and their slopes over the whole range of each dtype, against long double."""

import itertools
import math

import numpy as np
import pytest

import tfbuf
from tfbuf import fft, linalg, nn

REALS = ["float16", "bfloat16", "float32", "float64"]
COMPLEXES = ["complex64", "complex128"]
LN2, LN10 = np.log(np.longdouble(2)), np.log(np.longdouble(10))

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def exact(x):
    if x.dtype._kind == "complex":
        return x.numpy().astype(np.clongdouble)
    return tfbuf.astype(x, tfbuf.float64).numpy().astype(np.longdouble)


def sizes(dtype, count):
    """From the least subnormal to nearly the greatest number, and more closely near the ends."""
    limits = tfbuf.finfo(dtype)
    low, high = math.log2(limits.smallest_normal * limits.eps), math.log2(limits.max) - 0.05
    ends = [low + 3.3, math.log2(limits.smallest_normal) - 0.4, high / 2 + 0.6, high - 0.7]
    ordinary = [0.01, 0.3, 0.99, 1.01, 1.7, 5.5, 13, 30]
    return np.concatenate([2 ** np.linspace(low, high, count), 2 ** np.array(ends), ordinary])


def points(dtype, count):
    turns = [1, -1] if dtype in REALS else [1, 1j, -0.6 + 0.8j, 0.8 - 0.6j, 1 + 1e-3j, -1 - 1j]
    return tfbuf.astype(np.outer(sizes(dtype, count), turns).ravel(), dtype)


def assert_close(got, true, inputs, ulps=16, scale=None):
    """Wherever the true result fits. An error counts against `scale`, or the result itself."""
    limits = tfbuf.finfo(got.dtype)
    size = abs(true) if scale is None else scale
    slack = ulps * limits.eps * np.maximum(size, limits.smallest_normal)
    wrong = (abs(true) < limits.max * 0.98) & ~(abs(exact(got) - true) <= slack)
    at = [np.broadcast_to(value, wrong.shape)[wrong][:3] for value in inputs]
    assert not wrong.any(), f"{exact(got)[wrong][:3]} is not {true[wrong][:3]}, at {at}"


def slopes(function, *inputs, weight=None):
    with tfbuf.GradientTape() as tape:
        tape.watch(inputs)
        result = function(*inputs)
    seed = None if weight is None else tfbuf.astype(weight, result.dtype)
    return result, tape.gradient(result, list(inputs), seed)


def sigmoid(x):
    return np.where(x < 0, np.exp(x) / (1 + np.exp(x)), 1 / (1 + np.exp(-x)))


def normal_cdf(x):
    return np.array([math.erfc(-value / math.sqrt(2)) / 2 for value in x.astype(float)], x.dtype)


def log1p(x):
    return np.where(abs(x) < 1e-5, x - x**2 / 2 + x**3 / 3 - x**4 / 4, np.log(1 + x))


# Each function's value and slope.
UNARY = {
    "sqrt": (np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "reciprocal": (lambda x: 1 / x, lambda x: -1 / x / x),
    "exp": (np.exp, np.exp),
    "expm1": (np.expm1, np.exp),
    "log": (np.log, lambda x: 1 / x),
    "log2": (lambda x: np.log(x) / LN2, lambda x: 1 / x / LN2),
    "log10": (lambda x: np.log(x) / LN10, lambda x: 1 / x / LN10),
    "log1p": (log1p, lambda x: 1 / (1 + x)),
    "sin": (np.sin, np.cos),
    "cos": (np.cos, lambda x: -np.sin(x)),
    "tan": (np.tan, lambda x: 1 / np.cos(x) / np.cos(x)),
    "sinh": (np.sinh, np.cosh),
    "cosh": (np.cosh, np.sinh),
    "asin": (np.arcsin, lambda x: 1 / np.sqrt(-(x - 1)) / np.sqrt(x + 1)),
    "acos": (np.arccos, lambda x: -1 / np.sqrt(-(x - 1)) / np.sqrt(x + 1)),
    "atan": (np.arctan, lambda x: 1 / (1 + x * x)),
    "asinh": (np.arcsinh, lambda x: 1 / np.sqrt(1 + x * x)),
    "acosh": (np.arccosh, lambda x: 1 / np.sqrt(x - 1) / np.sqrt(x + 1)),
    "atanh": (np.arctanh, lambda x: 1 / (1 - x) / (1 + x)),
    "abs": (abs, lambda x: np.conj(x) / abs(x)),
}


def check_unary(function, x, value, slope, **tolerance):
    got, (gradient,) = slopes(function, x)
    x = exact(x)
    assert_close(got, value(x), [x], **tolerance)
    fits = abs(value(x)) < tfbuf.finfo(got.dtype).max
    assert_close(gradient, np.where(fits, np.conj(slope(x)), np.nan), [x], **tolerance)


@pytest.mark.parametrize("dtype", REALS + COMPLEXES)
@pytest.mark.parametrize("name", UNARY)
def test_unary(name, dtype):
    x = points(dtype, 40)
    check_unary(getattr(tfbuf, name), x, *UNARY[name])
    for one in x[::7]:  # an ordinary value by itself takes a shorter course
        check_unary(getattr(tfbuf, name), one[None], *UNARY[name])


@pytest.mark.parametrize("dtype", COMPLEXES)
def test_complex_signs_powers_and_quotients(dtype):
    x = points(dtype, 40)
    assert_close(tfbuf.sign(x), exact(x) / abs(exact(x)), [exact(x)])
    y = x[abs(exact(x)) > tfbuf.finfo(dtype).smallest_normal][:, None]
    check_unary(lambda x: x**-3, y, lambda x: 1 / x / x / x, lambda x: -3 / x / x / x / x)
    assert_close(y / y.T, exact(y) / exact(y).T, [exact(y), exact(y).T])


@pytest.mark.parametrize("dtype", REALS)
def test_activations(dtype):
    x = points(dtype, 40)
    check_unary(nn.softplus, x, lambda x: np.logaddexp(0, x), sigmoid)

    def slope(x):
        return normal_cdf(x) + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi)

    # In the tail, one rounding of x changes the result by x * x of them.
    check_unary(nn.gelu, x, lambda x: x * normal_cdf(x), slope, ulps=16 if "16" in dtype else 1000)


BINARY = {
    "divide": (np.divide, lambda x, y: (1 / y, -x / y / y)),
    "hypot": (np.hypot, lambda x, y: (x / np.hypot(x, y), y / np.hypot(x, y))),
    "atan2": (np.arctan2, lambda x, y: (y / (x * x + y * y), -x / (x * x + y * y))),
}


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("name", BINARY)
def test_binary(name, dtype):
    value, slope = BINARY[name]
    inputs = tfbuf.meshgrid(points(dtype, 12), points(dtype, 12))
    got, gradients = slopes(getattr(tfbuf, name), *inputs)
    x, y = map(exact, inputs)
    assert_close(got, value(x, y), [x, y])
    limits = tfbuf.finfo(dtype)
    fits = (abs(value(x, y)) < limits.max) & (abs(value(x, y)) > limits.smallest_normal)
    if name == "atan2":  # a subnormal leg has too few digits for its slope
        fits &= np.minimum(abs(x), abs(y)) >= limits.smallest_normal
    for gradient, true in zip(gradients, slope(x, y), strict=True):
        assert_close(gradient, np.where(fits | (name == "hypot"), true, np.nan), [x, y])


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("power", [0, 1e-3, 0.1, 0.75, 2, 3, -0.01, -1, -2])
def test_powers(power, dtype):
    y = float(tfbuf.astype(power, dtype))
    check_unary(lambda x: x**y, points(dtype, 40), lambda x: x**y, lambda x: y * x**y / x)


@pytest.mark.parametrize("dtype", REALS[1:])
@pytest.mark.parametrize(
    ("function", "power"),
    [
        (lambda x: 1 / x, -1),
        (tfbuf.reciprocal, -1),
        (lambda x: x**-1, -1),
        (lambda x: tfbuf.execute("Rsqrt", x), -0.5),
    ],
)
def test_a_large_or_small_cotangent_makes_up_for_the_slope(function, power, dtype):
    far = tfbuf.finfo(dtype).max ** 0.9
    x = tfbuf.astype([1 / far, 3, far], dtype)
    _, (gradient,) = slopes(lambda x: tfbuf.log(function(x)), x)
    assert_close(gradient, power / exact(x), [exact(x)])


def power_norm(order):
    def value(x):
        unit = abs(x).max(-1, keepdims=True)
        return ((abs(x) / unit) ** order).sum(-1, keepdims=True) ** (
            1 / np.longdouble(order)
        ) * unit

    return (
        lambda x: linalg.vector_norm(x, axis=-1, keepdims=True, ord=order),
        value,
        lambda x: x / abs(x) * (abs(x) / value(x)) ** (order - 1),
    )


def centred(x):
    x = x - x[..., :1]
    return x - x.mean(-1, keepdims=True)


def variance(x):
    return (abs(centred(x)) ** 2).mean(-1, keepdims=True)


# Each function of a line, its value and its gradient.
OF_LINES = {
    **{f"norm-{order}": power_norm(order) for order in (2, 3, 1.5, 20, 300, -1, -3)},
    "var": (
        lambda x: tfbuf.var(x, axis=-1, keepdims=True),
        variance,
        lambda x: centred(x) * 2 / x.shape[-1],
    ),
    "std": (
        lambda x: tfbuf.std(x, axis=-1, keepdims=True),
        lambda x: np.sqrt(variance(x)),
        lambda x: centred(x) / np.sqrt(variance(x)) / x.shape[-1],
    ),
}


@pytest.mark.parametrize("dtype", REALS + COMPLEXES)
@pytest.mark.parametrize("name", OF_LINES)
def test_lines(name, dtype):
    function, value, slope = OF_LINES[name]
    eps = tfbuf.finfo(dtype).eps
    shapes = [[0.3, -0.4, 0.5], [1, -1, -1], [1, 1, 1 - eps], [1, 1, 1], [1, 0.01, -0.02]]
    lines = np.multiply.outer(sizes(dtype, 15), shapes).reshape(-1, 3)
    if dtype in COMPLEXES:  # whose magnitudes are rounded
        lines = lines[abs(lines).min(-1) > tfbuf.finfo(dtype).smallest_normal] * (0.6 + 0.8j)
    x = tfbuf.astype(lines, dtype)
    for some in (x, *[row[None] for row in x[::11]]):
        got, (gradient,) = slopes(function, some)
        given = exact(some)
        assert_close(got, value(given), [given[:, :1]])
        true = np.where(np.isfinite(exact(got)) & (exact(got) != 0), slope(given), np.nan)
        scale = np.fmax.reduce(abs(true), -1, keepdims=True)
        assert_close(gradient, true, [given], ulps=300 if "300" in name else 16, scale=scale)


@pytest.mark.parametrize("name", OF_LINES)
def test_a_trace_made_on_ordinary_values_serves_all(name):
    function = tfbuf.value_and_grad(lambda x: tfbuf.sum(OF_LINES[name][0](x)))
    traced = tfbuf.function(function)
    for scale in (1, 1e-25, 1e19, 1e30, 0):
        x = np.float32([[0.3, -0.4, 0.5], [1, 2, 4]]) * scale
        assert [part.tolist() for part in traced(x)] == [part.tolist() for part in function(x)]


@pytest.mark.parametrize("name", OF_LINES)
def test_a_line_that_where_passes_over_has_no_slopes(name):
    x = np.array([[1, 2, 4], [np.nan, 1, np.inf]])
    taken = np.array([[True], [False]])
    gradient = tfbuf.grad(lambda x: tfbuf.sum(tfbuf.where(taken, OF_LINES[name][0](x), 0)))(x)
    assert gradient[1].tolist() == [0, 0, 0] and all(gradient[0].tolist()[:1])


@pytest.mark.parametrize(("dtype", "gap"), [("float16", 9), ("float32", 30), ("float64", 300)])
def test_a_nearly_certain_class(dtype, gap):
    x = tfbuf.astype([-gap, 0], dtype)
    small = sigmoid(np.longdouble(-gap))
    cases = [
        (nn.logsumexp, np.log1p(np.exp(np.longdouble(-gap))), [small, 1 - small]),
        (lambda x: nn.softmax(x)[1], 1 - small, [-small * (1 - small), small * (1 - small)]),
        (lambda x: nn.log_softmax(x)[1], np.log1p(-small), [-small, small]),
        (
            lambda x: nn.softmax_cross_entropy_with_logits([0, 1], x),
            -np.log1p(-small),
            [small, -small],
        ),
    ]
    for function, value, slope in cases:
        got, (gradient,) = slopes(function, x)
        assert_close(got[None], np.array([value]), [])
        assert_close(gradient, np.array(slope), [])


@pytest.mark.parametrize("dtype", REALS + COMPLEXES)
def test_products_whose_parts_are_out_of_range(dtype):
    far = tfbuf.finfo(dtype).max ** 0.8
    for line in set(itertools.permutations([far, far, 1 / far, 1 / far])):
        x = tfbuf.astype(line, dtype)
        got, (gradient,) = slopes(tfbuf.prod, x)
        assert_close(got[None], exact(x).prod(keepdims=True), [])
        assert_close(gradient, exact(x).prod() / exact(x), [exact(x)])
        assert_close(tfbuf.cumulative_prod(x), exact(x).cumprod(), [exact(x)])


TALL = np.array([[2, 1], [-1, 3], [0.5, 1]])
# Each function of a matrix, and the power by which it scales with it.
HOMOGENEOUS = {
    "svd-left": (lambda x: linalg.svd(x, full_matrices=False).U ** 2, 0),
    "svd-right": (lambda x: linalg.svd(x).Vh ** 2, 0),
    "svdvals": (linalg.svdvals, 1),
    "eigh": (lambda x: linalg.eigh(x[:2]).eigenvectors ** 2, 0),
    "eig": (lambda x: abs(linalg.eig(x[1:]).eigenvectors).sum(axis=1), 0),
    "qr": (lambda x: linalg.qr(x).Q, 0),
    "cholesky": (lambda x: linalg.cholesky(x[:2]), 0.5),
    "slogdet": (lambda x: tfbuf.exp(linalg.slogdet(x[:2]).logabsdet / 2), 1),
    "det": (lambda x: linalg.det(x[:2]), 2),
    "inv": (lambda x: linalg.inv(x[:2]), -1),
    "pinv": (linalg.pinv, -1),
    "solve": (lambda x: linalg.solve(x[:2], x[2]), 0),
    **{f"norm-{p}": (lambda x, p=p: linalg.matrix_norm(x, ord=p), 1) for p in ("fro", "nuc", 2)},
}


@pytest.mark.parametrize("exponent", [-100, -56, 56, 100])
@pytest.mark.parametrize("name", HOMOGENEOUS)
def test_matrices_of_any_scale(name, exponent):
    function, degree = HOMOGENEOUS[name]
    if abs(exponent * degree) > 120:
        exponent //= 2
    weights = np.cos(np.arange(function(TALL).size)).reshape(function(TALL).shape)
    value, (slope,) = slopes(function, tfbuf.asarray(TALL), weight=weights)
    x = tfbuf.astype(TALL * 2.0**exponent, "float32")
    got, (gradient,) = slopes(function, x, weight=weights)
    for part, true, power in ((got, value, degree), (gradient, slope, degree - 1)):
        true = exact(true) * 2.0 ** (exponent * power)
        if abs(true).max() < 1e38:
            assert_close(part, true, [], ulps=100, scale=abs(true).max())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_transforms_whose_partial_sums_overflow(dtype):
    huge = tfbuf.finfo(dtype).max * 0.75
    x = np.full(8, huge, dtype)
    for got in (fft.ifft(x), fft.irfft(x[:5]), fft.rfft(x, norm="forward")):
        assert_close(got, np.eye(got.size)[0] * huge, [], scale=huge)


def test_cross_product_of_narrow_floats():
    x, y = np.float16([300, 300, 0]), np.float16([300, 301, 0])
    assert linalg.cross(x, y).tolist() == [0, 0, 300]


def test_rank_and_inverse_whose_singular_values_overflow():
    x = np.float32([[3e38, 3e38], [3e38, -3e38]])
    assert linalg.matrix_rank(x).item() == 2
    assert_close(linalg.pinv(x), np.sign(x, dtype=float) / 6e38, [])


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (linalg.det, np.diag([1e30, 1e30, 1e-30, 0]), np.diag([0, 0, 0, 1e30])),
        (
            lambda x: tfbuf.cumulative_prod(x)[-1],
            [1e-20, 1e-20, 1, 1e20, 1e20],
            [1e20, 1e20, 1, 1e-20, 1e-20],
        ),
        (lambda x: linalg.vector_norm(x, ord=0.5), [0, 1, 4], [0, 3, 1.5]),
    ],
)
def test_slopes_at_the_edges(function, x, expected):
    assert_close(tfbuf.grad(function)(np.float32(x)), np.array(expected), [])
