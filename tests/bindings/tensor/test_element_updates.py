"""`t[i] += x` reads a copy of the element, and yet loses no other thread's update."""

import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Thread

import numpy as np
import pytest

import tfbuf

KINDS = [tfbuf.Variable, tfbuf.asarray]


def after_another_thread_sets(tensor, key, value, result=None):
    thread = Thread(target=tensor.__setitem__, args=(key, value))
    thread.start()
    thread.join()
    return result


@pytest.mark.parametrize("step", [1, np.float32(1), tfbuf.ones((), dtype="float64")], ids=type)
@pytest.mark.parametrize("key", [1, (1, 2)], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_no_update_of_one_element_is_lost(kind, key, step):
    total = kind(np.zeros((3,) * np.size(key), np.float32))

    def work(_):
        for _ in range(1000):
            total[key] += step

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert total[key].item() == total.sum().item() == 4000


def test_updates_of_an_element_and_of_its_whole_variable_all_count():
    total = tfbuf.Variable(np.zeros(100_000))
    with ThreadPoolExecutor(1) as pool:
        whole = pool.submit(lambda: [total.assign_add(1) for _ in range(300)])
        count = 0
        while not whole.done():
            total[-1] += 1
            count += 1
    assert total[-1].item() == 300 + count


@pytest.mark.parametrize("kind", KINDS)
def test_an_operator_applies_to_what_another_thread_has_just_written(kind):
    t = kind([1, 1, 1])
    t[0] -= after_another_thread_sets(t, 0, 10, result=3)
    t[1] *= after_another_thread_sets(t, 1, 10, result=2.55)  # truncated, as in NumPy
    t[2] += after_another_thread_sets(t, 0, 8, result=3)
    assert t.tolist() == [8, 25, 4]


def test_so_it_does_under_a_tape():
    v = tfbuf.Variable([1.0])
    with tfbuf.GradientTape():
        v[0] += after_another_thread_sets(v, 0, 10.0, result=3.0)
    assert v.tolist() == [13.0]


@pytest.mark.parametrize("kind", KINDS)
def test_an_element_that_the_program_keeps_is_stored_as_it_is(kind):
    t = kind([1.0, 1.0])
    kept = t[0]
    after_another_thread_sets(t, 0, 10.0)
    kept += 1
    t[0] = kept
    t[:] = kept
    assert t.tolist() == [2.0, 2.0]


def test_a_write_by_the_same_thread_is_overwritten_as_in_numpy():
    def update(array):
        array[0] += array.__setitem__(0, 10.0) or 3.0
        return array.tolist()

    assert update(tfbuf.Variable([1.0])) == update(np.array([1.0])) == [4.0]


def test_a_running_total_keeps_neither_its_terms_nor_its_past_alive():
    total = tfbuf.zeros(1)[0]
    before = tfbuf.stats().live_storages
    for _ in range(10):
        total += tfbuf.ones(100)[0, ...]
    assert tfbuf.stats().live_storages <= before
