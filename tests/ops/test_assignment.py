"""Writes in place: overlap, read-only and broadcast targets, and what `out=` accepts."""

import itertools

import numpy as np
import pytest

import tfbuf
from tests.support.cases import LAYOUTS

# Four elements each, of a vector of eight.
WINDOWS = [slice(0, 4), slice(1, 5), slice(4, 0, -1), slice(0, 8, 2), slice(7, None, -2)]


def assign(xp, target, source):
    target[...] = source


def assign_by_position(xp, target, source):
    target[xp.asarray([3, 0, 1, 2])] = source


def assign_by_mask(xp, target, source):
    target[target >= 0] = source


def subtract_in_place(xp, target, source):
    target -= source


def hypot_into(xp, target, source):
    xp.hypot(source, target, out=target)


def negate_into(xp, target, source):
    xp.negative(source, out=target)


def clip_into(xp, target, source):
    xp.clip(source, 2, 5, out=target)


WRITES = [assign, assign_by_position, assign_by_mask, subtract_in_place]
WRITES += [hypot_into, negate_into, clip_into]
each_write = pytest.mark.parametrize("write", WRITES, ids=lambda write: write.__name__)


@each_write
def test_overlap_is_as_if_the_source_were_copied_first(write):
    for into, source in itertools.product(WINDOWS, repeat=2):
        ours, expected = tfbuf.arange(8.0), np.arange(8.0)
        write(tfbuf, ours[into], ours[source])
        write(np, expected[into], expected[source].copy())
        assert ours.tolist() == expected.tolist()


@pytest.mark.parametrize("size", [3, 300])
def test_a_matrix_meets_its_own_transpose_and_row(size):
    expected = np.arange(size * size, dtype=np.float32).reshape(size, size)
    ours = tfbuf.asarray(expected, copy=True)
    for x in (ours, expected):
        x += x.T
        x -= x[1]
        x[...] = x.T
    np.testing.assert_array_equal(ours.numpy(), expected)


@pytest.mark.parametrize("index_layout", LAYOUTS)
@pytest.mark.parametrize("value_layout", LAYOUTS)
def test_the_last_value_for_an_index_stays_whatever_the_layout(index_layout, value_layout):
    index = index_layout(np.array([[0, 1], [1, 0]]))
    values = value_layout(np.array([[1.0, 2.0], [3.0, 4.0]]))

    def assigned(values):
        x = tfbuf.zeros(2)
        x[index] = values
        assert x.tolist() == [4, 3]
        return x.sum()

    assigned(values)
    assert tfbuf.grad(assigned)(values).tolist() == [[0, 0], [1, 1]]


def test_an_index_may_lie_in_the_target():
    x = tfbuf.asarray([1, 2, 3, 0])
    x[x] = tfbuf.asarray([0, 0, 9, 7])
    assert x.tolist() == [7, 0, 0, 9]


@each_write
@pytest.mark.parametrize(
    "make",
    [
        lambda: tfbuf.from_buffer(bytes(32), tfbuf.float64),
        lambda: tfbuf.broadcast_to(tfbuf.zeros(1), (4,)),
        lambda: tfbuf.broadcast_to(tfbuf.zeros(1), (2, 4))[0],
        lambda: tfbuf.asarray(np.lib.stride_tricks.as_strided(np.zeros(1), (4,), (0,))),
    ],
    ids=["read-only", "broadcast", "view of a broadcast", "writable with a stride of zero"],
)
def test_a_target_that_cannot_be_written_raises(write, make):
    target = make()
    with pytest.raises(ValueError, match=r"read-only|broadcast"):
        write(tfbuf, target, tfbuf.arange(4.0))
    assert target.tolist() == [0] * 4


def test_out_may_be_wider_and_larger_than_the_result():
    out = tfbuf.zeros((2, 3), dtype=tfbuf.float64)
    assert tfbuf.add(tfbuf.arange(3, dtype=tfbuf.int8), 1, out=out) is out
    assert out.tolist() == [[1, 2, 3]] * 2


@pytest.mark.parametrize(
    ("out", "error", "words"),
    [
        (np.zeros(3, np.int64), TypeError, "float64.*int64"),
        (np.zeros(2), ValueError, r"\(3,\).*\(2,\)"),
        (np.zeros(3, ">f8"), tfbuf.errors.CopyError, "byte order"),
        ([0.0] * 3, tfbuf.errors.CopyError, "list"),
    ],
)
def test_out_that_cannot_take_the_result_is_left_alone(out, error, words):
    with pytest.raises(error, match=words):
        tfbuf.exp(tfbuf.ones(3), out=out)
    assert list(out) == [0] * len(out)


@pytest.mark.parametrize(
    ("key", "value", "error"),
    [
        ([0, 3], 1, IndexError),
        ([True, False], 1, IndexError),
        (np.array([2**64 - 1], np.uint64), 1, IndexError),
        (1.0, 1, IndexError),
        (slice(None), [1, 2], ValueError),
        ([0, 1], [1, 2, 3], ValueError),
        (0, 300, OverflowError),
        (slice(None), [1, 2, 300], OverflowError),
        (0, 1j, TypeError),
    ],
)
def test_a_bad_assignment_changes_nothing(key, value, error):
    x = tfbuf.zeros(3, dtype=tfbuf.int8)
    with pytest.raises(error):
        x[key] = value
    assert x.tolist() == [0, 0, 0]
