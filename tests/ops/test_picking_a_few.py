"""Reading, writing or printing a few elements costs only those, and absurd sizes fail at once."""

import tracemalloc

import numpy as np
import pytest

import tfbuf

MASK = np.array([[True, False, True], [False, False, True]])
KEYS = [
    np.array([1, -2, 1]),
    (slice(None), np.array([[2], [0]], np.uint8), np.array([3, 1])),
    (np.array([1, 0]), slice(None, None, -2), np.array([3, 1])),
    (1, slice(1, None), np.array([3, 1, 0])),
    (None, np.array([0]), None, np.array([1, 2])),
    (slice(None), np.array([0, 1]), ..., 2),
    (..., np.array(2)),
    (np.array(1), np.array(2), np.array(3)),
    (slice(None), np.array(True), slice(2), np.array([1, 2])),
    np.array(False),
    MASK,
    (MASK, np.array([0, 1, 2])),
    (slice(0), np.array([0])),
]


def words():
    """The same strided strings, as a tensor and as an array."""
    array = np.array([b"%d" % number * 9 for number in range(300)], object).reshape(50, 3, 2)
    return tfbuf.asarray(array).T[:, ::-1], array.T[:, ::-1]


@pytest.mark.parametrize("key", KEYS)
def test_strings_are_read_and_written_as_in_numpy(key):
    ours, theirs = words()
    picked = np.asarray(theirs[key], object)
    assert (ours[key].shape, ours[key].tolist()) == (picked.shape, picked.tolist())
    new = np.array([b"new %d" % number for number in range(picked.size)], object)
    ours[key] = theirs[key] = new.reshape(picked.shape)[()]
    assert ours.tolist() == theirs.tolist()


@pytest.mark.parametrize("key", [np.array([2]), (0, 0, 0, np.array([0])), MASK.T])
def test_a_bad_key_for_strings_raises(key):
    with pytest.raises(IndexError):
        words()[0][key]


PICKS = {
    "index": lambda xp, x: x[[3, 0]],
    "tensor index": lambda xp, x: x[xp.asarray([3, 0])],
    "element": lambda xp, x: xp.asarray(x[3, 1]),
    "take": lambda xp, x: xp.take(x, [3, -1], axis=0),
    "take, flattened": lambda xp, x: xp.take(x, [3, -1]),
    "take_along_axis": lambda xp, x: xp.take_along_axis(x, xp.asarray([[3, 0]]), axis=0),
    "repeat nothing": lambda xp, x: xp.repeat(x, 0, axis=0),
}


def peak_bytes(call):
    call()  # whatever it imports
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def large(kind):
    numbers = np.arange(40_000).reshape(2, -1)
    array = numbers.astype("S").astype(object) if kind == "strings" else numbers
    return tfbuf.asarray(array).T, array.T


@pytest.mark.parametrize("kind", ["strings", "numbers"])
@pytest.mark.parametrize("pick", PICKS)
def test_picking_from_a_strided_tensor_converts_no_other_element(pick, kind):
    ours, theirs = large(kind)
    assert PICKS[pick](tfbuf, ours).tolist() == PICKS[pick](np, theirs).tolist()
    assert peak_bytes(lambda: PICKS[pick](tfbuf, ours)) < 40_000


@pytest.mark.parametrize("use", [repr, str, lambda x: x.__setitem__([3, 0], b"new")])
def test_printing_or_assigning_converts_no_other_string(use):
    ours, _ = large("strings")
    assert peak_bytes(lambda: use(ours)) < 40_000


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("wanted", [b"17", [b"", b"0", b"500", b"5000", b"9999", b"z"]])
def test_a_search_converts_only_the_strings_that_it_visits(wanted, side):
    array = np.sort(np.arange(10_000).repeat(2).astype("S")).astype(object)
    ours = tfbuf.asarray(array)
    found = tfbuf.searchsorted(ours, wanted, side=side)
    assert found.tolist() == np.searchsorted(array, np.array(wanted, object), side).tolist()
    assert peak_bytes(lambda: tfbuf.searchsorted(ours, wanted, side=side)) < 40_000


@pytest.mark.parametrize("shape", [(1001,), (6, 200), (7, 200), (11, 1, 11, 11), (1000,), ()])
@pytest.mark.parametrize("dtype", [np.float32, np.int16, object])
def test_a_summary_is_numpys(shape, dtype):
    numbers = np.arange(np.prod(shape)).reshape(shape)
    array = numbers.astype("S").astype(object) if dtype is object else numbers.astype(dtype)
    assert str(tfbuf.asarray(array)) == np.array2string(array)


def repeated(value, shape, dtype=None):
    return tfbuf.broadcast_to(tfbuf.asarray(value, dtype=dtype), shape)


@pytest.mark.parametrize(
    ("make", "start"),
    [
        (lambda: repeated(b"a", (10**15,)), "[b'a' b'a' b'a' ... b'a'"),
        (lambda: repeated(1.0, (10**15,), tfbuf.bfloat16), "[1. 1. 1. ... 1."),
        (lambda: repeated(1, (100,) * 8), "[[[[[[[[1 ... 1]"),
        (lambda: repeated(1, (2,) * 50), "<values not shown>"),
        (lambda: tfbuf.zeros((10**15, 0)), "[]"),
    ],
)
def test_an_absurd_tensor_prints_briefly_and_makes_no_list(make, start):
    assert str(make()).startswith(start)
    with pytest.raises(tfbuf.errors.ResourceExhaustedError):
        make().tolist()


def holding_itself():
    loop = []
    loop.append(loop)
    return loop


def nested_slice():
    key = slice(None)
    for _ in range(500):
        key = slice(key)
    return key


REFUSED = {
    "total of one count": lambda x: tfbuf.repeat(x, 2**62),
    "total of many counts": lambda x: tfbuf.repeat(x, [2**62] * 3 + [2**62 + 1]),
    "unsigned count": lambda x: tfbuf.repeat(x, np.uint64(2**63)),
    "count times the other axes": lambda x: tfbuf.repeat(x[None], 2**62, axis=0),
    "count of strings": lambda x: tfbuf.repeat([b"a", b"b"], 2**61),
    "broadcast counts": lambda x: tfbuf.repeat(repeated(1, (2**35,)), repeated(2**40, (2**35,))),
    "negative count": lambda x: tfbuf.repeat(x[:0], -1),
    "key that holds itself": lambda x: x[holding_itself()],
    "bound that holds itself": lambda x: x[holding_itself() :],
    "nested slice": lambda x: tfbuf.Variable(x)[nested_slice(), ...],
    "long position": lambda x: x[10**10_000],
    "long position beside an array": lambda x: x[None][[0], 10**10_000],
    "long key": lambda x: x[([0],) * 100_000],
    "broadcast mask": lambda x: repeated(1.0, (10**15,))[repeated(False, (10**15,))],
    "broadcast positions": lambda x: x.__setitem__(repeated(0, (10**15,)), 1),
    "broadcast positions to take": lambda x: tfbuf.take(x, repeated(0, (10**15,), tfbuf.uint64)),
    "long subscripts": lambda x: tfbuf.einsum("i" * 10**7, x),
    "many operands": lambda x: tfbuf.einsum(",".join("i" * 1000), *[x] * 1000),
    "axes that hold themselves": lambda x: tfbuf.tensordot(x, x, axes=holding_itself()),
    "long count of axes": lambda x: tfbuf.tensordot(x, x, axes=10**10_000),
}


@pytest.mark.parametrize("case", REFUSED)
def test_an_absurd_argument_gives_a_short_error(case):
    with pytest.raises(tfbuf.errors.Error) as caught:
        REFUSED[case](tfbuf.ones(4))
    assert len(str(caught.value)) < 400


LONG = 10**15
EMPTY = {
    "take": (lambda x: tfbuf.take(x, [1, 0, 1], axis=1), (LONG, 3, 0)),
    "repeat": (lambda x: tfbuf.repeat(x, 2, axis=0), (2 * LONG, 2, 0)),
    "repeat each": (lambda x: tfbuf.repeat(x, [2, 1], axis=1), (LONG, 3, 0)),
    "take_along_axis": (lambda x: tfbuf.take_along_axis(x, np.ones((1, 1, 0), int)), (LONG, 2, 0)),
    "index": (lambda x: x[:, [1]], (LONG, 1, 0)),
    "nonzero": (lambda x: tfbuf.nonzero(x)[0], (0,)),
    "matmul": (lambda x: x @ x[0].T[:, :0], (LONG, 2, 0)),
    "matmul in NumPy": (lambda x: x.astype("int8") @ np.ones((0, 0), np.int8), (LONG, 2, 0)),
    "einsum": (lambda x: tfbuf.einsum("ijk,ijk->jk", x, x), (2, 0)),
    "gradient": (tfbuf.grad(lambda x: tfbuf.sum(x[:, [1, 1]]) + tfbuf.sum(x[5])), (LONG, 2, 0)),
}


@pytest.mark.parametrize("case", EMPTY)
def test_an_empty_tensor_with_a_long_axis_takes_no_time(case):
    call, shape = EMPTY[case]
    assert call(tfbuf.zeros((LONG, 2, 0))).shape == shape
