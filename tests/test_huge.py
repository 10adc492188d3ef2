"""Tensors of more than 2**31 elements, whose only nonzero elements are the first and the last."""

import numpy as np
import pytest

import tfbuf
from tests.support.frameworks import TARGETS

pytestmark = pytest.mark.slow

SIDE = 46_400
COUNT = SIDE * SIDE
assert COUNT > 2**31


@pytest.fixture
def x():
    tensor = tfbuf.zeros(COUNT, dtype="uint8")
    tensor[0], tensor[COUNT - 1] = 3, 7
    return tensor


def summary(tensor):
    """The size, the ends and the number of nonzeros, read by NumPy."""
    array = tensor.numpy()
    return array.size, array.flat[0], array.flat[-1], np.count_nonzero(array)


SAME = (COUNT, 3, 7, 2)
EXCHANGES = {
    **{target: lambda x, target=target: tfbuf.asarray(tfbuf.to(x, target)) for target in TARGETS},
    "DLPack": lambda x: tfbuf.from_dlpack(np.from_dlpack(x)),
    "buffer": lambda x: tfbuf.from_buffer(memoryview(x), "uint8"),
    "TF_Tensor": lambda x: tfbuf.from_c(x.to_c()),
    "TF_Buffer": lambda x: tfbuf.from_buffer(tfbuf.Buffer.from_c(tfbuf.Buffer(x).to_c()), "uint8"),
    "pointer": lambda x: tfbuf.from_pointer(x.data_ptr(), x.shape, "uint8"),
}


@pytest.mark.parametrize("route", EXCHANGES)
def test_exchange(x, route):
    back = EXCHANGES[route](x)
    assert (back.shape, back.data_ptr(), back[-1].item()) == ((COUNT,), x.data_ptr(), 7)


def square(x):
    return x.reshape((SIDE, SIDE))


def byte(value):
    return np.array(value, np.uint8)


KERNELS = {
    "copy": (lambda x: x.copy(), SAME),
    "reverse": (lambda x: x[::-1].compact(), (COUNT, 7, 3, 2)),
    "transpose": (lambda x: square(x).T.compact(), SAME),
    "add": (lambda x: x + x, (COUNT, 6, 14, 2)),
    "broadcast": (lambda x: square(x) * square(x)[-1], (COUNT, 0, 49, 1)),
    "compare": (lambda x: x > 3, (COUNT, 0, 1, 1)),
    "cast": (lambda x: x.astype("int8"), SAME),
    "where": (lambda x: tfbuf.where(x.bitcast("bool"), x, byte(1)), (COUNT, 3, 7, COUNT)),
    "fill": (lambda x: tfbuf.full(COUNT, 5, dtype="uint8"), (COUNT, 5, 5, COUNT)),
    "concat": (lambda x: tfbuf.concat([x, x[:1]]), (COUNT + 1, 3, 3, 3)),
    "pad": (lambda x: tfbuf.execute("Pad", x, np.array([[1, 0]])), (COUNT + 1, 0, 7, 2)),
    "take": (lambda x: tfbuf.take(x, np.array([COUNT - 1, 0])), (2, 7, 3, 2)),
    "take rows": (lambda x: tfbuf.take(square(x), np.arange(SIDE), axis=0), SAME),
    "scan": (lambda x: tfbuf.execute("Cumsum", x, np.array(0)), (COUNT, 3, 10, COUNT)),
    "sum": (lambda x: tfbuf.execute("Sum", x, np.array(0)), (1, 10, 10, 1)),
    "row maxima": (lambda x: tfbuf.max(square(x), axis=1), (SIDE, 3, 7, 2)),
    "column maxima": (lambda x: tfbuf.max(square(x), axis=0), (SIDE, 3, 7, 2)),
    "argmax": (tfbuf.argmax, (1, COUNT - 1, COUNT - 1, 1)),
}


@pytest.mark.parametrize("kernel", KERNELS)
def test_kernels(x, kernel):
    call, expected = KERNELS[kernel]
    assert summary(call(x)) == expected


def test_an_index_that_int32_cannot_hold_is_refused(x):
    with pytest.raises(tfbuf.errors.InvalidArgumentError, match="ArgMax"):
        tfbuf.execute("ArgMax", x, np.array(0), output_type="int32")


@pytest.mark.parametrize("suffix", ["npy", "npz", "safetensors", "index"])
def test_files(x, suffix, tmp_path):
    path = tmp_path / f"huge.{suffix}"
    try:
        tfbuf.io.save(path, x if suffix == "npy" else {"x": x, "after": x[-1:]})
        for mmap in (False, True):
            loaded = tfbuf.io.load(path, mmap=mmap)
            assert summary(loaded if suffix == "npy" else loaded["x"]) == SAME
            assert suffix == "npy" or loaded["after"].tolist() == [7]
    finally:
        for file in tmp_path.iterdir():
            file.unlink()


def test_a_proto_of_that_size_is_refused(x):
    with pytest.raises(tfbuf.errors.InvalidArgumentError, match="2 GB"):
        tfbuf.io.to_proto(x)
