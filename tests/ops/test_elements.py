"""One element is a value, as in NumPy, and a swap of rows never passes with rows lost."""

import itertools
import random

import numpy as np
import pytest

import tfbuf

MODES = {"eager": lambda function: function, "traced": tfbuf.function}
each_mode = pytest.mark.parametrize("mode", MODES)


def swap_elements(xp, m):
    m[0, 0], m[1, 2] = m[1, 2], m[0, 0]


def shuffle_elements(xp, m):
    row = m[1]
    for i, j in [(2, 0), (1, 1), (1, 0)]:
        row[i], row[j] = row[j], row[i]


def keep_an_element(xp, m):
    before = m[0][1]
    m[0] = 7
    m[2, 2] = before


def keep_what_iteration_gave(xp, m):
    items = list(m[0])
    m[0] = 7
    m[1, 0], m[1, 1], m[1, 2] = items


def running_totals(xp, m):
    total, seen = m[0, 0], []
    for value in m[1]:
        total += value
        seen.append(total)
    m[2] = xp.stack(seen)


def update_elements(xp, m):
    m[1, 1] += m[0, 2]
    m[2][0] *= m[1, 1]


def write_through_an_ellipsis(xp, m):
    view = m[1, 1, ...]
    view += 5
    xp.add(view, 1, out=m[0, 0, ...])


def copy_rows(xp, m):
    m[0] = m[1]
    m[1] = m[0]
    m[2] = m[1]


def follow_a_view(xp, m):
    row = m[0]
    m[0] = m[1] * 2
    m[2] = row


def shift_rows(xp, m):
    rows = list(m)
    for _ in range(3):
        for i in range(3):
            m[i] = rows[i + 1]
        m[3] = (m * 2)[0]


def swap_copies(xp, m):
    m[0], m[1] = m[1].copy(), m[0].copy()
    spare = m[2].copy()
    m[2] = m[3]
    m[3] = spare
    m[[0, 3]] = m[[3, 0]]


def swap_through_a_spare_row(xp, m):
    first, second, spare, _ = m
    for _ in range(3):
        spare[...] = first
        first[...] = second
        second[...] = spare
        m[2] = m[0]
        m[0] = m[3]
        m[3] = m[2]


def save_and_restore(xp, m):
    current, backup = m[0], m[1]
    for _ in range(2):
        m[1] = current
        current += 1
        m[0] = backup


def swap_a_row_with_itself(xp, m):
    pivot = xp.asarray(1)
    m[1], m[1] = m[1], m[1]
    m[1], m[pivot] = m[pivot], m[1]


@each_mode
@pytest.mark.parametrize(
    "program",
    [
        *(swap_elements, shuffle_elements, keep_an_element, keep_what_iteration_gave),
        *(running_totals, update_elements, write_through_an_ellipsis, copy_rows, follow_a_view),
        *(shift_rows, swap_copies, swap_through_a_spare_row, save_and_restore),
        swap_a_row_with_itself,
    ],
)
def test_a_program_does_what_it_does_in_numpy(program, mode):
    def run(m):
        m = m.copy()
        program(tfbuf, m)
        return m

    expected = np.arange(1.0, 13).reshape(4, 3)
    result = MODES[mode](run)(tfbuf.asarray(expected, copy=True))
    program(np, expected)
    assert result.tolist() == expected.tolist()


@pytest.mark.parametrize("items", [range(9), [b"x" * (9 * n) for n in range(9)]])
def test_a_vector_is_shuffled_as_a_list_is(items):
    ours, expected = tfbuf.asarray(list(items)), list(items)
    for sequence in (ours, expected):
        random.Random(1).shuffle(sequence)
    assert ours.tolist() == expected


def test_an_element_of_read_only_memory_can_start_a_total():
    total = tfbuf.from_buffer(bytes([1, 2]), tfbuf.uint8)[1]
    total += 0.5
    assert total.item() == 2.5


def test_an_element_holds_nothing_of_its_tensor():
    before = tfbuf.stats().live_bytes
    element = tfbuf.ones(100_000)[5]
    assert tfbuf.stats().live_bytes - before < 1000
    assert element.item() == 1


@pytest.mark.parametrize(
    "write", [lambda e: e.__setitem__(..., 5), lambda e: tfbuf.add(2, 3, out=e)]
)
@pytest.mark.parametrize("key", [1, tfbuf.asarray(1)], ids=["int", "tensor"])
def test_a_write_that_would_be_lost_in_an_element_raises(write, key):
    with pytest.raises(TypeError, match=r"t\[i, \.\.\.\]"):
        write(tfbuf.zeros(3)[key])


def test_an_element_of_a_variable_is_updated_under_a_tape():
    weights = tfbuf.Variable([1.0, 2.0])
    with tfbuf.GradientTape() as tape:
        first = weights[0]
        weights[0] += 2
        loss = first * first + weights[0] * weights[1]
    assert (loss.item(), tape.gradient(loss, weights).tolist()) == (7, [4, 3])


@pytest.mark.parametrize("order", list(itertools.permutations(range(4)))[1:])
def test_no_permutation_of_views_passes(order):
    m = tfbuf.reshape(tfbuf.arange(8), (4, 2))
    with pytest.raises(RuntimeError, match="loses rows"):
        m[0], m[1], m[2], m[3] = [m[i] for i in order]


def swap_columns(m):
    m[:, 0], m[:, 1] = m[:, 1], m[:, 0]


def swap_with_labels(m):
    labels = m[:, 0].copy()
    m[0], labels[0], m[1], labels[1] = m[1], labels[1], m[0], labels[0]


def swap_between_tensors(m):
    other = m + 1
    m[0], other[0] = other[0], m[0]


@each_mode
@pytest.mark.parametrize("swap", [swap_columns, swap_with_labels, swap_between_tensors])
def test_other_swaps_of_views_raise(swap, mode):
    with pytest.raises(RuntimeError, match="loses rows"):
        MODES[mode](lambda m: swap(m.copy()))(tfbuf.eye(3))


def swap_with_the_last_row(m):
    last = tfbuf.asarray(-1)
    m[0], m[last] = m[last], m[0]


def swap_with_a_pivot(m):
    pivot = tfbuf.argmax(m[:, 0])
    m[0], m[pivot] = m[pivot], m[0]


@each_mode
def test_a_swap_with_a_computed_pivot_raises(mode):
    with pytest.raises(RuntimeError, match="loses rows"):
        MODES[mode](lambda m: swap_with_a_pivot(m.copy()))(1 - tfbuf.eye(3))


@pytest.mark.filterwarnings("ignore:you are shuffling")
@pytest.mark.parametrize("make", [tfbuf.asarray, tfbuf.Variable])
@pytest.mark.parametrize("item", [float, b"%40d".__mod__], ids=["numbers", "strings"])
@pytest.mark.parametrize(
    "shuffle",
    [
        lambda m: random.Random(0).shuffle(m),
        lambda m: np.random.default_rng(0).shuffle(m),
        lambda m: np.random.RandomState(0).shuffle(m),
        swap_columns,
        swap_with_the_last_row,
    ],
)
def test_a_shuffle_of_rows_raises_and_changes_nothing(shuffle, item, make):
    rows = [[item(n), item(-n)] for n in range(1, 10)]
    m = make(rows)
    with pytest.raises(RuntimeError, match="loses rows"), tfbuf.no_copy():
        shuffle(m)
    assert m.tolist() == rows


def test_a_row_that_is_kept_for_a_swap_is_freed_with_its_view():
    m = tfbuf.ones((3, 100_000))
    before = tfbuf.stats().live_bytes
    row = m[0]
    m[0] = m[1]
    del row
    assert tfbuf.stats().live_bytes - before < 1000
