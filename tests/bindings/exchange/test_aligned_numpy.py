"""`aligned_numpy`: NumPy on our allocator."""

import threading

import numpy as np
import pytest
from numpy._core.multiarray import get_handler_name

import tfbuf
from tests.support.frameworks import address_of

SIZES = [0, 1, 7, 1000, 100_000, 2_000_000]
MAKERS = {
    "zeros": lambda size: np.zeros(size, np.float32),
    "ufunc": lambda size: np.arange(size, dtype=np.float32) * 2,
    "copy": lambda size: np.ones(2 * size, np.float32)[::2].copy(),
    "grown": lambda size: np.fromiter(iter(range(min(size, 5000))), np.float32),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_arrays_are_aligned_and_outlive_the_block(make):
    with tfbuf.aligned_numpy():
        for size in SIZES:
            np.full(size, 9, np.float32)  # leaves dirty memory for the next to be given
        arrays = [make(size) for size in SIZES]
    for size, array in zip(SIZES, arrays, strict=True):
        assert array.ctypes.data % 64 == 0 and array.flags.owndata
        expected = make(size)
        np.testing.assert_array_equal(array, expected)
        array.resize(array.size + 50, refcheck=False)
        assert array.ctypes.data % 64 == 0
        np.testing.assert_array_equal(array, np.pad(expected, (0, 50)))


def test_the_block_covers_one_thread_and_ends_on_an_error():
    default, seen = get_handler_name(), []
    block = tfbuf.aligned_numpy()
    is_open = threading.Event()
    thread = threading.Thread(target=lambda: is_open.wait() and seen.append(get_handler_name()))
    thread.start()
    with pytest.raises(RuntimeError, match="already open"), block:
        with tfbuf.aligned_numpy():
            is_open.set()
            thread.join()
        seen.append(get_handler_name())
        block.__enter__()
    assert [*seen, get_handler_name()] == [default, "tfbuf", default]
    assert tfbuf.aligned_numpy()(get_handler_name)() == "tfbuf"


@pytest.mark.parametrize("make", [np.zeros, np.empty])
def test_an_impossible_size_is_a_memory_error(make):
    with tfbuf.aligned_numpy(), pytest.raises(MemoryError):
        make(2**63 - 1, np.uint8)


@pytest.mark.peers
@pytest.mark.parametrize("target", ["tensorflow", "jax"])
@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_ordinary_arrays_reach_a_framework_with_no_copy(make, target):
    with tfbuf.aligned_numpy():
        arrays = [make(size) for size in SIZES[1:]]
    for array in arrays:
        result = tfbuf.to(array, target, copy=False)
        assert address_of(result, target) == array.ctypes.data
        np.testing.assert_array_equal(np.asarray(result + 1), array + 1)
