"""`tfbuf/nanobind.hpp` and `tfbuf/pybind11.hpp`, and the examples that use them."""

import array as arrays
import gc
import mmap
import re
import sys
import time
import weakref
from pathlib import Path

import numpy as np
import pytest

import tfbuf
from tests.support.extensions import build_extension, load_extension, nanobind_flags, pybind11_flags
from tests.support.native import ROOT, without_asan
from tests.support.producers import device_producer

pytestmark = without_asan("compiling takes most of the time, and the extensions are not sanitized")


@pytest.fixture(scope="module", params=["nanobind", "pybind11"])
def library(request, tmp_path_factory):
    with_nanobind = request.param == "nanobind"
    flags = ["-DWITH_NANOBIND", *nanobind_flags()] if with_nanobind else pybind11_flags()
    product = tmp_path_factory.mktemp(request.param) / "casters.so"
    source = Path(__file__).with_name("casters.cc")
    return build_extension(source, product, f"-I{ROOT}/examples", "-Wall", "-Werror", *flags)


@pytest.fixture(scope="module")
def casters(library):
    return load_extension(f"{library.parent.name}.casters", library)


@pytest.fixture(scope="module")
def example(library):
    return load_extension(f"{library.parent.name}._native", library)


@pytest.fixture(autouse=True)
def nothing_is_copied():
    before = tfbuf.stats().copies
    yield
    assert tfbuf.stats().copies == before


def floats(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape).copy()


def misaligned(*shape):
    return np.zeros(4 * np.prod(shape) + 1, np.uint8)[1:].view(np.float32).reshape(shape)


def read_only(array):
    array.flags.writeable = False
    return array


def test_the_example(example):
    frame = np.full((4, 8), 9, np.uint8)
    example.invert(frame[::-2, :3])
    assert frame[:, 0].tolist() == [9, 246, 9, 246]
    counts = example.histogram(frame.T)
    assert type(counts) is np.ndarray and counts.flags.writeable and not counts.flags.owndata
    assert np.array_equal(counts, np.bincount(frame.ravel(), minlength=256))


@pytest.mark.peers
def test_one_signature_takes_each_framework(example):
    import jax.numpy as jnp
    import tensorflow as tf
    import torch

    image = np.array([[1, 2], [2, 2]], np.uint8)
    writable = torch.tensor(image)
    immutable = [jnp.array(image), tf.constant(image)]
    for source in (writable.T, writable.numpy(), *immutable):
        assert example.histogram(source)[:3].tolist() == [0, 1, 3]
    example.invert(writable[:, :1])
    assert writable.tolist() == [[254, 2], [253, 2]]
    for source in immutable:
        with pytest.raises(TypeError, match="but got read-only uint8"):
            example.invert(source)


MATRICES = {
    "compact": lambda: floats(3, 4),
    "padded": lambda: floats(3, 4)[:, :3],
    "reversed": lambda: floats(3, 4)[::-1, ::-2],
    "transposed": lambda: floats(3, 4).T,
    "broadcast": lambda: np.broadcast_to(floats(4), (3, 4)),
    "read-only": lambda: read_only(floats(3, 4)),
    "empty": lambda: floats(0, 4),
    "empty and misaligned": lambda: misaligned(3, 4)[:0],
    "one row with an odd stride": lambda: np.ndarray((1, 2), "f4", floats(4), strides=(3, 4)),
    "subclass": lambda: floats(3, 4).view(np.recarray),
    "over a bytearray": lambda: np.frombuffer(bytearray(48), np.float32).reshape(3, 4),
}


@pytest.mark.parametrize("through", [lambda array: array, tfbuf.asarray], ids=["numpy", "tensor"])
@pytest.mark.parametrize("make", MATRICES.values(), ids=MATRICES)
def test_a_view_covers_the_same_memory(casters, make, through):
    matrix = make()
    result = casters.read(through(matrix))
    assert (result.shape, result.tolist(), result.readonly) == (matrix.shape, matrix.tolist(), True)
    assert matrix.size == 0 or result.data_ptr() == matrix.ctypes.data


@pytest.mark.parametrize(
    "make",
    [lambda: floats(4)[::-2], lambda: tfbuf.zeros(2, dtype="f4"), lambda: arrays.array("f", [0])],
)
def test_writes_reach_the_source(casters, make):
    source = make()
    assert not casters.write(source).readonly
    assert source[0] == 7


def test_rank_zero_and_both_names_of_int64(casters):
    assert casters.scalar(np.array(5, np.int64)) == 5
    assert casters.scalar(np.array(6, np.longlong)) == 6


READ = "expected float32 of rank 2 on the CPU"
WRITE = "expected writable float32 of rank 1 on the CPU"
REFUSALS = {
    "dtype": ("read", lambda: np.ones((3, 4)), f"{READ}, but got float64 of shape (3, 4)"),
    "same size": ("read", lambda: np.ones((1, 1), "i4"), f"{READ}, but got int32 of shape (1, 1)"),
    "rank": ("read", lambda: floats(3), f"{READ}, but got float32 of shape (3,)"),
    "tensor": ("read", lambda: tfbuf.asarray(True), f"{READ}, but got bool of shape ()"),
    "alignment": (
        "read",
        lambda: misaligned(3, 4),
        f"{READ}, aligned to 4 bytes, but got float32 of shape (3, 4) at an address that is 1 past",
    ),
    "read-only": ("write", lambda: read_only(floats(2)), f"{WRITE}, but got read-only float32"),
    "warns on write": (
        "write",
        lambda: np.broadcast_arrays(floats(1), floats(2))[0],
        f"{WRITE}, but got read-only float32",
    ),
    "device": ("read", device_producer, " on GPU:1"),
}


@pytest.mark.parametrize(("call", "make", "message"), REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_says_what_was_expected_and_what_came(casters, call, make, message):
    with pytest.raises(TypeError, match=re.escape(message)):
        getattr(casters, call)(make())


@pytest.mark.parametrize("call", ["read", "any"])
def test_what_needs_a_copy_is_refused(casters, call):
    with pytest.raises(tfbuf.errors.CopyError, match="byte order"):
        getattr(casters, call)(np.ones((2, 2), ">f4"))
    with pytest.raises(tfbuf.errors.CopyError, match="whole elements"):
        getattr(casters, call)(np.zeros((2, 2), "f4,u1")["f0"])
    with pytest.raises(TypeError, match="mask"):
        getattr(casters, call)(np.ma.masked_all((2, 2), np.float32))


@pytest.mark.parametrize("source", [[[1.0]], None, {}, "text", 1.5])
def test_what_is_not_an_array_gets_the_signature(casters, source):
    with pytest.raises(TypeError, match=r'(?s)incompatible.*ArrayLike, "float32 of rank 2"'):
        casters.read(source)


def test_overloads(casters):
    assert [casters.kind(x) for x in (floats(1), np.ones(1), 2.0, 2, np.float32(2))] == [
        32,
        64,
        0,
        0,
        0,
    ]
    # The integer needs converting, so these take the second pass through the overloads.
    assert [casters.bits(x, 2) for x in (floats(1), np.ones(1))] == [32, 64]
    with pytest.raises(TypeError, match="incompatible"):
        casters.bits(np.ones(1, np.int8), 2)


def test_containers(casters):
    assert [casters.either(x) for x in (floats(1), np.ones(1))] == [0, 1]
    assert [casters.maybe(x) for x in (None, floats(3))] == [-1, 3]
    assert casters.total([floats(2)[1:], tfbuf.ones(1, dtype="f4"), floats(3)[::-1]]) == 4
    bad = np.ones(1, np.int8)
    for call, argument in [("either", bad), ("maybe", bad), ("total", [floats(1), bad])]:
        with pytest.raises(TypeError):
            getattr(casters, call)(argument)


def test_results(casters):
    assert casters.any(device_producer()).device == "cuda:1"
    with pytest.raises(BufferError, match="cuda:1"):
        casters.any_to_numpy(device_producer())
    assert (casters.allocate(3).shape, casters.allocate(3).dtype) == ((3,), tfbuf.int8)
    with pytest.raises(RuntimeError, match="negative"):
        casters.allocate(-1)
    with pytest.raises(ValueError, match="no tensor"):
        casters.nothing()


def test_a_call_keeps_no_reference(casters):
    vector, matrix = floats(2), floats(2, 2)
    before = sys.getrefcount(vector), sys.getrefcount(matrix)
    for _ in range(3):
        casters.read(matrix), casters.write(vector), casters.total([vector, vector])
        casters.bits(vector, 2), casters.either(vector), casters.maybe(vector)
    assert (sys.getrefcount(vector), sys.getrefcount(matrix)) == before


@pytest.mark.parametrize("through", [lambda array: array, tfbuf.asarray], ids=["numpy", "tensor"])
def test_a_stored_view_keeps_its_array_until_any_thread_drops_it(casters, through):
    array = np.full(1000, 5, np.float32)
    watcher = weakref.ref(array)
    casters.keep(through(array))
    del array
    casters.read(floats(2, 2))
    assert watcher() is not None and casters.first_kept() == 5
    casters.drop_on_a_thread()
    deadline = time.monotonic() + 60
    while watcher() is not None and time.monotonic() < deadline:
        gc.collect()
    assert watcher() is None


def test_a_stored_view_keeps_a_mapping_open(casters):
    with mmap.mmap(-1, 16) as mapping:
        casters.keep(np.ndarray(4, np.float32, mapping))
        with pytest.raises(BufferError):
            mapping.close()
        casters.keep(floats(1))
    casters.drop_on_a_thread()


def test_a_view_may_outlive_the_interpreter(library, run_python):
    program = f"import sys; sys.path.append({str(library.parent)!r}); import casters, numpy"
    assert run_python(f"{program}; casters.keep(numpy.ones(3, 'f4'))") == ""


def test_a_write_cannot_change_a_gradient(casters):
    x, factor = tfbuf.Variable(floats(1) + 3), floats(1) + 2
    with tfbuf.GradientTape() as tape:
        y = x * x * factor
        with pytest.raises(TypeError, match="drop the gradient"):
            casters.write(x)
    casters.write(x), casters.write(factor)
    assert (x.tolist(), tape.gradient(y, x).tolist()) == ([7], [12])
