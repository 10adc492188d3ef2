"""`tfbuf.foreign`, on real TensorFlow, on the drop-in, and on a library of a few lines."""

import ctypes
import gc
import pickle
import threading
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pytest

import tfbuf
from tests.support import native
from tfbuf.errors import CopyError

FRAMEWORK = "libtensorflow_framework.so.2"
FLOAT, STRING, VARIANT = 1, 7, 21
SIGNATURES = {
    "TF_AllocateTensor": (c_void_p, c_int, c_void_p, c_int, c_size_t),
    "TF_DeleteTensor": (None, c_void_p),
    "TF_Dim": (c_int64, c_void_p, c_int),
    "TF_NumDims": (c_int, c_void_p),
    "TF_TensorData": (c_void_p, c_void_p),
    "TF_TensorType": (c_int, c_void_p),
    "TF_StringCopy": (None, c_void_p, c_char_p, c_size_t),
    "TF_StringGetDataPointer": (c_char_p, c_void_p),
}
LONG_TEXT = b"too long to be stored inside its element"


def load(path):
    library = ctypes.CDLL(path)
    for name, (result, *arguments) in SIGNATURES.items():
        if hasattr(library, name):
            getattr(library, name).restype, getattr(library, name).argtypes = result, arguments
    return library


def small_runtime(folder, *flags):
    source = Path(__file__).with_name("small_runtime.c")
    return load(native.build(source, folder / "small.so", *flags))


@pytest.fixture(
    scope="module", params=["drop-in", pytest.param("TensorFlow", marks=pytest.mark.peers)]
)
def library(request):
    folder = native.DROP_IN if request.param == "drop-in" else native.tensorflow_dir()
    return load(folder / FRAMEWORK)


@pytest.fixture(scope="module")
def other(library):
    return tfbuf.foreign(library)


def allocate(library, dtype, shape, nbytes):
    return library.TF_AllocateTensor(dtype, (c_int64 * len(shape))(*shape), len(shape), nbytes)


def floats_in(library, pointer, count):
    return np.ctypeslib.as_array(
        (ctypes.c_float * count).from_address(library.TF_TensorData(pointer))
    )


def copies_made_by(call, *arguments, **options):
    before = tfbuf.stats().copies
    result = call(*arguments, **options)
    return result, tfbuf.stats().copies - before


def floats(count):
    return tfbuf.arange(count, dtype=tfbuf.float32)


def read_only(x):
    array = x.numpy()
    array.flags.writeable = False
    return tfbuf.asarray(array)


NUMERIC = [
    value
    for name, value in vars(tfbuf).items()
    if isinstance(value, tfbuf.DType) and name != "string"
]


@pytest.mark.parametrize("dtype", NUMERIC, ids=str)
def test_aligned_memory_is_shared_both_ways(library, other, dtype):
    x = tfbuf.from_buffer(tfbuf.zeros(96, dtype=tfbuf.uint8), dtype=dtype, shape=(2, 3))
    with tfbuf.no_copy():
        reference = other.to_c(x)
        back = other.from_c(reference)
    assert library.TF_TensorType(reference) == dtype.code
    assert [library.TF_Dim(reference, axis) for axis in range(2)] == [2, 3]
    assert library.TF_TensorData(reference) == x.data_ptr() == back.data_ptr()
    assert (back.dtype, back.shape) == (dtype, (2, 3))


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (0, 2**40), (1,) * 64])
@pytest.mark.parametrize("own", [False, True])
def test_shapes(other, shape, own):
    with tfbuf.no_copy():
        assert other.from_c(other.to_c(tfbuf.ones(shape)), own=own).shape == shape


@pytest.mark.parametrize(
    ("key", "why"), [(slice(1, 5), "aligned"), (slice(0, 8, 2), "compact")], ids=str
)
def test_a_copy_is_counted_and_written_back(library, other, key, why):
    x = floats(8)
    expected = x.numpy().copy()
    with pytest.raises(CopyError, match=why):
        other.to_c(x[key], copy=False)
    with tfbuf.no_copy(), pytest.raises(CopyError, match=why):
        other.to_c(x[key])
    reference, copies = copies_made_by(other.to_c, x[key])
    assert copies == 1
    assert floats_in(library, reference, 4).tolist() == expected[key].tolist()
    floats_in(library, reference, 4)[2] = expected[key][2] = -1
    del reference
    assert x.tolist() == expected.tolist()


def test_a_copy_that_comes_back_no_longer_writes_to_the_original(other):
    x = floats(8)
    back = other.from_c(other.to_c(x[1:]), own=True)
    back[0] = -1
    del back
    assert x.tolist() == list(range(8))


def test_copy_true_gives_the_library_its_own(library, other):
    x = floats(4)
    reference, copies = copies_made_by(other.to_c, x, copy=True)
    floats_in(library, reference, 4)[:] = -1
    del reference
    assert (copies, x.tolist()) == (1, [0, 1, 2, 3])


def test_read_only_memory_is_never_made_writable(library, other):
    x = read_only(floats(4))
    reference, copies = copies_made_by(other.to_c, x)
    assert copies == 1
    assert library.TF_TensorData(reference) != x.data_ptr()
    for own in (False, True):
        back = other.from_c(other.to_c(x, copy=False, readonly=True), own=own)
        assert back.data_ptr() == x.data_ptr()
        assert back.readonly


@pytest.mark.parametrize("own", [False, True])
def test_memory_that_is_lent_both_ways_comes_back_as_it_went(other, own):
    x = floats(4)
    for order in ([False, True], [True, False]):
        references = [other.to_c(read_only(x) if flag else x, readonly=flag) for flag in order]
        assert [other.from_c(each, own=own).readonly for each in references] == order


def test_the_library_keeps_our_memory_alive(library, other):
    before = tfbuf.stats().live_storages
    pointer = other.to_c(floats(4)).release()
    assert tfbuf.stats().live_storages == before + 1
    assert floats_in(library, pointer, 4).tolist() == [0, 1, 2, 3]
    deleter = threading.Thread(target=library.TF_DeleteTensor, args=[pointer])
    deleter.start()
    deleter.join()
    assert tfbuf.stats().live_storages == before


@pytest.mark.parametrize("own", [False, True])
def test_we_keep_the_librarys_memory_alive(library, other, own):
    count = 1 << 20  # so that freeing it would unmap it
    pointer = allocate(library, FLOAT, [count], 4 * count)
    floats_in(library, pointer, count)[:] = 2
    with tfbuf.no_copy():
        x = other.from_c(pointer, own=own)
    assert x.data_ptr() == library.TF_TensorData(pointer)
    if not own:
        library.TF_DeleteTensor(pointer)
    reused = allocate(library, FLOAT, [count], 4 * count)
    floats_in(library, reused, count)[:] = 3
    library.TF_DeleteTensor(reused)
    assert tfbuf.sum(x).item() == 2 * count


def test_our_strings_are_shared(library, other):
    x = tfbuf.asarray([b"", b"short", LONG_TEXT])
    with tfbuf.no_copy():
        reference = other.to_c(x[1:])
        assert other.from_c(reference).tolist() == [b"short", LONG_TEXT]
    assert library.TF_StringGetDataPointer(library.TF_TensorData(reference) + 24) == LONG_TEXT
    assert other.from_c(other.to_c(x[::-2])).tolist() == [LONG_TEXT, b""]


def test_the_librarys_strings(library, other):
    pointer = allocate(library, STRING, [2], 48)
    library.TF_StringCopy(library.TF_TensorData(pointer) + 24, LONG_TEXT, len(LONG_TEXT))
    with tfbuf.no_copy(), pytest.raises(CopyError, match="takes the pointer over"):
        other.from_c(pointer)
    borrowed, copies = copies_made_by(other.from_c, pointer)
    with tfbuf.no_copy():
        owned = other.from_c(pointer, own=True)
    assert (owned.tolist(), owned.readonly) == ([b"", LONG_TEXT], True)
    del owned
    assert (borrowed.tolist(), copies) == ([b"", LONG_TEXT], 1)


@pytest.mark.parametrize("start", [0, 1], ids=["shared", "written back"])
def test_a_write_by_the_library_does_not_change_a_gradient(library, other, start):
    weights, x = tfbuf.Variable(floats(3)), (floats(4) + 1)[start : start + 3]
    expected = x.tolist()
    with tfbuf.GradientTape() as tape:
        total = tfbuf.sum(weights * x)
    reference = other.to_c(x)
    floats_in(library, reference, 3)[:] = 0
    del reference
    assert x.tolist() == [0, 0, 0]
    assert tape.gradient(total, weights).tolist() == expected


@pytest.mark.parametrize("start", [0, 1])
def test_a_traced_value_is_refused_as_by_to_c(other, start):
    def refusal(export):
        with pytest.raises(Exception, match="trac") as caught:
            tfbuf.function(lambda x: export(x[start:]) and x)(floats(4))
        return caught.type

    assert refusal(other.to_c) is refusal(tfbuf.Tensor.to_c)


def test_a_pointer_that_is_not_the_librarys_is_refused(other):
    ours, handle, junk = floats(1).to_c(), floats(1).to_handle(), np.full(8, 16)
    released = other.to_c(floats(1))
    other.from_c(released, own=True)
    for pointer in (0, None, 8, 3, junk.ctypes.data, ours, handle, handle.address, released):
        with pytest.raises(ValueError, match=r"NULL|not|released"):
            other.from_c(pointer, own=True)
    with pytest.raises(TypeError, match="address"):
        other.from_c("pointer")
    reference = other.to_c(floats(1))
    with pytest.raises(TypeError, match="ForeignTensorRef"):
        tfbuf.from_c(reference)


@pytest.mark.peers
def test_what_tensorflow_would_abort_on_or_misread():
    library = load(native.tensorflow_dir() / FRAMEWORK)
    other = tfbuf.foreign(library)
    ours = floats(1).to_c()
    with pytest.raises(ValueError, match="tfbuf's own"):
        other.from_c(ours.address)
    with pytest.raises(TypeError):
        other.from_c(allocate(library, VARIANT, [0], 0), own=True)
    too_short = allocate(library, FLOAT, [2], 8)
    library.TF_SetShape(c_void_p(too_short), (c_int64 * 1)(100), 1)
    with pytest.raises(ValueError, match="too short"):
        other.from_c(too_short, own=True)


def test_a_library_with_only_the_basic_calls(tmp_path):
    library = small_runtime(tmp_path)
    other, x = tfbuf.foreign(tmp_path / "small.so"), floats(4)
    assert other.from_c(other.to_c(x)).data_ptr() == x.data_ptr()
    pointer = allocate(library, FLOAT, [4], 16)
    borrowed, copies = copies_made_by(other.from_c, pointer)
    owned = other.from_c(pointer, own=True)
    assert (copies, borrowed.tolist()) == (1, [0] * 4)
    assert owned.data_ptr() == library.TF_TensorData(pointer)
    for dtype, shape, error in [(FLOAT, [5], ValueError), (FLOAT, [-1], ValueError)]:
        with pytest.raises(error):
            other.from_c(allocate(library, dtype, shape, 16), own=True)
    with pytest.raises(TypeError):
        other.from_c(allocate(library, VARIANT, [0], 0), own=True)
    del other, owned
    gc.collect()
    assert c_int.in_dll(library, "live_tensors").value == 0


def test_a_copy_that_the_library_makes_is_counted(tmp_path):
    other = tfbuf.foreign(small_runtime(tmp_path, "-DALWAYS_COPIES"))
    assert copies_made_by(other.to_c, floats(4))[1] == 1
    with pytest.raises(CopyError, match="does not share"):
        other.to_c(floats(4), copy=False)


def test_an_old_library_is_given_only_what_it_has(tmp_path):
    other = tfbuf.foreign(small_runtime(tmp_path, "-DOLD"))
    assert other.from_c(other.to_c(floats(2))).tolist() == [0, 1]
    with pytest.raises(TypeError, match="no dtype int64"):
        other.to_c([1])
    with pytest.raises(TypeError, match=r"before 2\.4"):
        other.to_c([b"text"])


def test_tfbufs_own_library_serves_too():
    other, x = tfbuf.foreign(native.load_library()), floats(2)
    assert other.from_c(x.to_c(readonly=True)).readonly
    reference = other.to_c(x)
    assert tfbuf.from_c(reference.address).data_ptr() == x.data_ptr()


def test_what_is_not_a_library_is_refused(tmp_path):
    with pytest.raises(OSError, match="absent"):
        tfbuf.foreign(tmp_path / "absent.so")
    with pytest.raises(ValueError, match="no TF_NewTensor"):
        tfbuf.foreign("libm.so.6")
    with pytest.raises(TypeError, match="CDLL or a path"):
        tfbuf.foreign(3)
    other = tfbuf.foreign(native.DROP_IN / FRAMEWORK)
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(other)
    with pytest.raises(TypeError, match=r"tfbuf\.foreign"):
        type(other).__new__(type(other)).to_c(1)
