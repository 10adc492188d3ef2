"""Inputs that hold themselves, are absurdly large, or are empty with a long axis.

A failure here is a hang, or an error that is not tfbuf's.
"""

import functools

import numpy as np
import pytest

import tfbuf
from tfbuf import fft, linalg, nn
from tfbuf_ext.bindings.base.errors import BadValue, quoted

LONG = 2**56
LOOP = []
LOOP += [LOOP, LOOP]
SHARED = functools.reduce(lambda row, _: [row, row], range(55), [0])
SHARED_EMPTY = functools.reduce(lambda row, _: (row, row), range(55), ())
ABSURD = {
    "loop": LOOP,
    "shared": SHARED,
    "shared-empty": SHARED_EMPTY,
    "ragged": [0, SHARED],
    "shared-arrays": [[np.broadcast_to(0.0, 2**30)] * 2**13] * 2**13,
    "range": range(2**58),
    "uncountable": range(10**30),
    "integer": 10**5000,
    "text": "\x1b[2J\udc80\n" * 10**5,
}
SQUARE = np.eye(2)

CALLS = {
    "asarray": lambda bad: tfbuf.asarray([bad], dtype="int8"),
    "operand": lambda bad: tfbuf.add(SQUARE, [bad]),
    "execute": lambda bad: tfbuf.execute("Sqrt", bad),
    "attr": lambda bad: tfbuf.execute("Squeeze", SQUARE, squeeze_dims=bad),
    "concat": lambda bad: tfbuf.concat(bad),
    "shape": lambda bad: tfbuf.zeros(bad),
    "reshape": lambda bad: tfbuf.reshape(SQUARE, bad),
    "axis": lambda bad: tfbuf.sum(SQUARE, axis=bad),
    "tile": lambda bad: tfbuf.tile(SQUARE, bad),
    "roll": lambda bad: tfbuf.roll(SQUARE, bad, axis=(0, 1, 0)),
    "eye": lambda bad: tfbuf.eye(bad),
    "arange": lambda bad: tfbuf.arange(bad),
    "linspace": lambda bad: tfbuf.linspace(0, 1, bad),
    "correction": lambda bad: tfbuf.var(SQUARE, correction=bad),
    "side": lambda bad: tfbuf.searchsorted([1], 1, side=bad),
    "ord": lambda bad: linalg.vector_norm(SQUARE, ord=bad),
    "matrix-ord": lambda bad: linalg.matrix_norm(SQUARE, ord=bad),
    "matrix_power": lambda bad: linalg.matrix_power(SQUARE, bad),
    "mode": lambda bad: linalg.qr(SQUARE, mode=bad),
    "lengths": lambda bad: fft.fftn(SQUARE, s=bad),
    "norm": lambda bad: fft.fft(SQUARE, norm=bad),
    "depth": lambda bad: nn.one_hot([0], bad),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_an_absurd_argument_gets_a_short_error_of_ours(call):
    for name, bad in ABSURD.items():
        with pytest.raises(tfbuf.errors.Error) as caught:
            call(bad)
        assert len(str(caught.value)) <= 900 and str(caught.value).isprintable(), name


@pytest.mark.parametrize("stop", [2**63 - 1, 2**63, 1e300, float("inf"), float("nan")])
def test_a_range_that_is_too_long_is_not_taken_for_empty(stop):
    with pytest.raises(tfbuf.errors.InvalidArgumentError):
        tfbuf.arange(stop)


def test_rows_may_be_shared():
    row = list(range(100))
    assert tfbuf.asarray([[row] * 3] * 2).tolist() == [[row] * 3] * 2


LAPACK = ["cholesky", "eig", "eigh", "eigvalsh", "inv", "qr", "svd", "svdvals"]


def parts(result):
    return list(result) if isinstance(result, tuple) else [result]


@pytest.mark.parametrize("name", LAPACK)
def test_a_long_stack_of_empty_matrices(name):
    for part in parts(getattr(linalg, name)(tfbuf.empty((LONG, 0, 0), dtype="float32"))):
        assert part.shape[:2] == (LONG, 0)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (2, 3, 0), (0, 3, 2), (0, 0)])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("qr", {}),
        ("qr", {"mode": "complete"}),
        ("svd", {}),
        ("svd", {"full_matrices": False}),
        ("svdvals", {}),
    ],
)
def test_empty_matrices_decompose_as_in_numpy(name, options, shape):
    x = np.empty(shape, np.complex64)
    ours, theirs = (parts(getattr(xp, name)(x, **options)) for xp in (linalg, np.linalg))
    for got, expected in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(got.numpy(), expected, strict=True)


@pytest.mark.parametrize(
    ("call", "shape", "expected"),
    [
        (tfbuf.tril, (LONG, 0), (LONG, 0)),
        (tfbuf.triu, (0, LONG), (0, LONG)),
        (lambda x: tfbuf.diff(x, n=2**50), (0, LONG), (0, LONG - 2**50)),
        (lambda x: tfbuf.cumulative_prod(x, axis=1), (LONG, 0), (LONG, 0)),
        (linalg.svdvals, (0, LONG), (0,)),
        (lambda x: linalg.solve(SQUARE, x), (2**50, 2, 0), (2**50, 2, 0)),
        (lambda x: fft.fft(x, n=2**55 - 55), (0, 4), (0, 2**55 - 55)),
    ],
)
def test_empty_with_a_long_axis(call, shape, expected):
    assert call(tfbuf.empty(shape)).shape == expected


def test_quoting_is_short_for_any_value():
    class Rows(list):
        pass

    for value in (*ABSURD.values(), Rows(SHARED), slice(SHARED), {1: SHARED}, b"\0" * 10**6):
        assert len(quoted(value)) <= 120 and quoted(value).isprintable()
    assert [quoted(value) for value in ("a", (2, 3), 0.5)] == ["'a'", "(2, 3)", "0.5"]


def test_a_message_keeps_its_cause_its_remedy_and_its_indented_lines():
    message = str(BadValue(f"no file {'a' * 5000}\x07\nb: create it\n    source()"))
    assert message.startswith("no file aaa") and len(message) < 300
    assert message.endswith("a\\x07\\nb: create it\n    source()")
