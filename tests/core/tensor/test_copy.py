"""Copies between layouts, against NumPy."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfbuf

ONE_DTYPE_PER_SIZE = ["uint8", "uint16", "uint32", "uint64", "complex128"]
each_size = pytest.mark.parametrize("dtype", ONE_DTYPE_PER_SIZE)
NOISE = np.frombuffer(np.random.default_rng(0).bytes(12 << 20), np.uint8)


def noise(dtype, shape, offset=0):
    """A read-only array of random bits, `offset` bytes from an aligned address."""
    nbytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return NOISE[offset : offset + nbytes].view(dtype).reshape(shape)


def assert_compacts(array):
    result = tfbuf.asarray(array, copy=False).compact()
    assert result.is_compact
    assert result.shape == array.shape
    assert result.numpy().tobytes() == array.tobytes()


@st.composite
def views(draw, shape):
    """The shape of a compact array, and a function that cuts a view of `shape` from it."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 1, 1, -1, 2, -3])) for _ in shape]
    spare = [draw(st.sampled_from([0, 0, 3])) for _ in shape]
    room = [shape[axis] * abs(steps[axis]) + spare[axis] for axis in order]

    def cut(array):
        spaced = array.transpose(np.argsort(order))[*(slice(None, None, s) for s in steps), ...]
        return spaced[*map(slice, shape), ...]

    return room, cut


SHAPES = st.one_of(
    st.lists(st.integers(0, 4), max_size=4),
    st.lists(st.integers(1, 70), min_size=2, max_size=2),
    st.lists(st.sampled_from([2, 3, 4, 5, 17]), min_size=3, max_size=3),
)


@given(st.data(), SHAPES, st.sampled_from(ONE_DTYPE_PER_SIZE), st.integers(0, 3), st.integers(0, 3))
def test_assignment_writes_its_elements_and_no_others(data, shape, dtype, offset, target_offset):
    room, cut = data.draw(views(shape))
    source = cut(noise(dtype, room, offset))
    repeated = [slice(data.draw(st.sampled_from([None, None, None, 1]))) for _ in shape]
    source = np.broadcast_to(source[*repeated, ...], shape)
    assert_compacts(source)

    room, cut = data.draw(views(shape))
    nbytes = int(np.prod(room)) * source.itemsize
    got, expected = np.zeros((2, nbytes + 64), np.uint8)
    window = slice(32 + target_offset, 32 + target_offset + nbytes)
    tfbuf.asarray(cut(got[window].view(dtype).reshape(room)))[...] = tfbuf.asarray(source)
    cut(expected[window].view(dtype).reshape(room))[...] = source
    assert got.tobytes() == expected.tobytes()


@each_size
def test_transposes_at_the_edges_of_blocks_and_tiles(dtype):
    sizes = [2, 3, 4, 5, 8, 15, 16, 17, 31, 33, 129, 192, 193, 513]
    for shape in itertools.product(sizes, repeat=2):
        assert_compacts(noise(dtype, shape, offset=1).T)
    assert_compacts(noise(dtype, (70, 1024)).T)


@each_size
@pytest.mark.parametrize("channels", [2, 3, 4, 7, 64])
def test_channels_first_and_last(dtype, channels):
    assert_compacts(noise(dtype, (2, channels, 61, 67)).transpose(0, 2, 3, 1))
    assert_compacts(noise(dtype, (2, 61, 67, channels)).transpose(0, 3, 1, 2))


@each_size
def test_transposes_that_bypass_the_cache(dtype):
    shape = (1031, 8200 // np.dtype(dtype).itemsize + 1)
    source = noise(dtype, shape).T
    got = np.zeros(source.nbytes + 6, np.uint8)
    tfbuf.asarray(got[3:-3].view(dtype).reshape(source.shape))[...] = tfbuf.asarray(source)
    assert got.tobytes() == bytes(3) + source.tobytes() + bytes(3)


@each_size
@pytest.mark.parametrize(
    "view",
    [
        lambda a: a[::-1],
        lambda a: a[..., ::-1],
        lambda a: a[..., ::2],
        lambda a: a[..., 1:],
        lambda a: a[..., :3].transpose(1, 0, 2),
        lambda a: a.transpose(2, 1, 0)[::2],
        lambda a: a.reshape(3, -1)[::-1, 1:],
        lambda a: a.reshape(-1, 2, 2)[:, ::-1, ::-1],
        lambda a: np.broadcast_to(a[:, :, :1], a.shape),
        lambda a: np.broadcast_to(a[:1], a.shape),
    ],
)
def test_copies_that_threads_share(dtype, view):
    assert_compacts(view(noise(dtype, (603, 800 // np.dtype(dtype).itemsize, 12))))


def test_many_axes():
    assert_compacts(noise("uint8", (2,) * 19).T)
