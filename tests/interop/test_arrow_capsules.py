"""Arrow's PyCapsule interface: tfbuf with itself, and then with pyarrow, nanoarrow and polars."""

import ctypes
import threading

import numpy as np
import pytest

import tfbuf
from tests.support.copies import counted, imported_with_one_copy
from tests.support.producers import capsule_pointer

NUMBERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMBERS += ["float16", "float32", "float64"]


class OnlyArray:
    def __init__(self, source):
        self.__arrow_c_array__ = source.__arrow_c_array__


class OnlyStream:
    def __init__(self, source):
        self.__arrow_c_stream__ = source.__arrow_c_stream__


class Capsules:
    def __init__(self, *capsules):
        self.__arrow_c_array__ = lambda: capsules


each_protocol = pytest.mark.parametrize("only", [OnlyArray, OnlyStream])


@pytest.fixture
def pa():
    return __import__("pyarrow")


@each_protocol
@pytest.mark.parametrize("shape", [(6,), (2, 3), (1, 2, 3), (0,), (0, 2), (2, 0)])
@pytest.mark.parametrize("dtype", NUMBERS)
def test_a_round_trip_shares_the_memory(only, shape, dtype):
    x = tfbuf.arange(np.prod(shape).item()).astype(dtype).reshape(shape)
    back = tfbuf.asarray(only(x), copy=False)
    assert (back.dtype, back.shape, back.tolist()) == (x.dtype, shape, x.tolist())
    assert back.readonly
    assert back.size == 0 or back.data_ptr() == x.data_ptr()


@each_protocol
def test_booleans_are_packed_unless_copies_are_banned(only):
    x = tfbuf.arange(22).reshape(2, 11) % 3 == 0
    with counted(2):
        assert tfbuf.asarray(only(x)).tolist() == x.tolist()
    with tfbuf.no_copy():
        shared = tfbuf.asarray(only(x))
    assert (shared.dtype, shared.data_ptr()) == (tfbuf.bool, x.data_ptr())


def test_what_arrow_holds_never_changes():
    x = tfbuf.zeros(3)
    held = tfbuf.asarray(OnlyArray(x))
    x[0] = 1
    assert (held.tolist(), x.tolist()) == ([0, 0, 0], [1, 0, 0])

    imported = tfbuf.asarray(np.zeros(3))
    capsule = imported.__arrow_c_stream__()
    with pytest.raises(tfbuf.errors.FailedPreconditionError, match="never change"):
        imported[0] = 1
    del capsule
    imported[0] = 1


@pytest.mark.parametrize("make", [lambda x: x.T, lambda x: x[::-1], tfbuf.Variable])
def test_what_arrow_cannot_share_is_a_counted_copy(make):
    x = make(tfbuf.arange(6.0).reshape(2, 3))
    with counted(1):
        assert tfbuf.asarray(OnlyArray(x)).tolist() == x.tolist()


def test_export_refusals():
    with pytest.raises(ValueError, match="ranks 1 to"):
        tfbuf.asarray(1.0).__arrow_c_array__()
    with pytest.raises(TypeError, match="complex128 to Arrow"):
        tfbuf.asarray([1j]).__arrow_c_stream__()
    with pytest.raises(TypeError, match="arrow_schema"):
        tfbuf.ones(1).__arrow_c_array__("float")
    with pytest.raises(TypeError, match="Arrow would drop the gradient"):
        tfbuf.grad(lambda x: x.__arrow_c_array__())(np.ones(2))
    with pytest.raises(tfbuf.errors.Error, match="trace"):
        tfbuf.function(lambda x: x.__arrow_c_array__())(np.ones(2))


def test_import_refusals():
    schema, array = tfbuf.ones(2).__arrow_c_array__()
    with pytest.raises(TypeError, match="not two capsules"):
        tfbuf.asarray(Capsules(array))
    with pytest.raises(TypeError, match="capsule named 'arrow_schema'"):
        tfbuf.asarray(Capsules(array, schema))
    assert tfbuf.asarray(Capsules(schema, array)).tolist() == [1, 1]
    with pytest.raises(ValueError, match="already been used"):
        tfbuf.asarray(Capsules(schema, array))


@pytest.mark.parametrize(("rows", "array_shape"), [((1, 3), (4,)), ((1, 3), (2, 2))])
def test_an_array_that_does_not_match_its_schema(rows, array_shape):
    schema = tfbuf.ones(rows).__arrow_c_array__()[0]
    with pytest.raises(ValueError, match="not match"):
        tfbuf.asarray(Capsules(schema, tfbuf.ones(array_shape).__arrow_c_array__()[1]))


def test_a_consumer_may_release_on_a_thread_that_lacks_the_gil():
    before = tfbuf.stats().live_storages
    capsule = tfbuf.ones((2, 3)).__arrow_c_array__()[1]
    address = capsule_pointer(capsule, b"arrow_array")
    release = ctypes.CFUNCTYPE(None, ctypes.c_void_p).from_address(address + 64)
    assert tfbuf.stats().live_storages == before + 1
    thread = threading.Thread(target=release, args=(address,))
    thread.start()
    thread.join()
    assert tfbuf.stats().live_storages == before


def test_round_trips_build_no_chain():
    x = tfbuf.asarray(OnlyArray(tfbuf.ones(4)))
    before = tfbuf.stats().live_storages
    for _ in range(50):
        x = tfbuf.asarray(OnlyStream(x))
    assert tfbuf.stats().live_storages == before


@pytest.mark.peers
@pytest.mark.parametrize("shape", [(9,), (3, 3), (1, 3, 3)])
@pytest.mark.parametrize("dtype", [*NUMBERS, "bool"])
def test_pyarrow_gets_what_to_gives_it(pa, shape, dtype):
    x = (tfbuf.arange(9) % 4).astype(dtype).reshape(shape)
    for array in (pa.array(x), pa.chunked_array(OnlyStream(x)).chunk(0)):
        array.validate(full=True)
        assert array.equals(tfbuf.to(x, "arrow"))


@pytest.mark.peers
def test_a_requested_type_is_met(pa):
    x, flags = tfbuf.arange(4).reshape(1, 2, 2), tfbuf.asarray([True, False])
    with counted(0):
        assert pa.array(flags, pa.bool8()).to_pylist() == [True, False]
        assert pa.array(x, pa.list_(pa.int64(), 4)).to_pylist() == [[0, 1, 2, 3]]
        assert pa.array(x, pa.list_(pa.list_(pa.int64(), 2), 2)).to_pylist() == x.tolist()
    with counted(1):
        assert pa.array(x[0, 1], pa.float32()).equals(pa.array([2, 3], pa.float32()))
    assert pa.array(tfbuf.asarray([-np.inf]), pa.float32()).to_pylist() == [-np.inf]
    misfits = [(300, pa.int8()), (-1, pa.uint64()), (0.5, pa.int64()), (1e300, pa.float32())]
    for value, kind in misfits:
        with pytest.raises(ValueError, match="cannot hold"):
            pa.array(tfbuf.asarray([value]), kind)


@pytest.mark.peers
def test_other_consumers():
    import nanoarrow
    import polars

    x = tfbuf.arange(6.0)
    with tfbuf.no_copy():
        assert nanoarrow.c_array(x).buffers[1] == x.data_ptr()
        assert nanoarrow.Array(OnlyStream(x)).to_pylist() == x.tolist()
        assert polars.Series(x).to_numpy().ctypes.data == x.data_ptr()
        assert tfbuf.asarray(nanoarrow.c_array([1, 2], nanoarrow.int8())).tolist() == [1, 2]
        assert tfbuf.asarray(polars.Series(x.reshape(2, 3))).shape == (2, 3)


@pytest.mark.peers
@each_protocol
def test_pyarrows_arrays_come_in_as_they_do_by_their_own_route(pa, only):
    flat = pa.array([None, *range(48)], pa.int32())[1:]
    rows = pa.FixedSizeListArray.from_arrays(flat, 24)
    permuted = pa.fixed_shape_tensor(pa.int32(), [2, 3, 4], permutation=[2, 0, 1])
    pairs = pa.FixedSizeListArray.from_arrays(flat[2:], 2)[5:]
    for array in (
        flat[7:],
        pairs,
        pa.FixedSizeListArray.from_arrays(pairs, 3)[1:],
        pa.ExtensionArray.from_storage(permuted, rows)[1:],
        pa.array([None, [1, 2]], pa.list_(pa.int8(), 2))[1:],
        pa.ExtensionArray.from_storage(pa.bool8(), pa.array([1, 0, 1], pa.int8()))[1:],
    ):
        source = only(array if only is OnlyArray else pa.chunked_array([array[:0], array]))
        got, expected = tfbuf.asarray(source, copy=False), tfbuf.asarray(array, copy=False)
        assert (got.dtype, got.tolist()) == (expected.dtype, expected.tolist())
        assert got.data_ptr() == expected.data_ptr()
    assert got.tolist() == [False, True] and got.dtype == tfbuf.bool


@pytest.mark.peers
def test_imports_that_are_copied(pa):
    flags = [index % 3 == 0 for index in range(30)]
    assert imported_with_one_copy(OnlyArray(pa.array(flags)[11:]), "bits").tolist() == flags[11:]
    chunks = OnlyStream(pa.chunked_array([[1.5], [], [2.5, 3.5]]))
    assert imported_with_one_copy(chunks, "2 chunks").tolist() == [1.5, 2.5, 3.5]
    truths = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([0, 2, -1], pa.int8()))
    for source in (truths, OnlyArray(truths)):
        assert imported_with_one_copy(source, "other than").bitcast("uint8").tolist() == [0, 1, 1]
    assert [tfbuf.asarray(scalar).item() for scalar in truths] == [False, True, True]


@pytest.mark.peers
@each_protocol
def test_what_a_tensor_cannot_hold(pa, only):
    pair = pa.list_(pa.int8(), 2)
    for array, error, message in [
        (pa.array([1.0] * 9 + [None])[3:], ValueError, r"nulls \(1 of 7\)"),
        (pa.array([[1, 2], None], pair), ValueError, "nulls"),
        (pa.array([[1, None]], pair), ValueError, "nulls"),
        (pa.nulls(2), TypeError, "null"),
        (pa.array(["a"]), TypeError, "string"),
        (pa.array([[1], [2, 3]]), TypeError, "variable-size list"),
        (pa.array([1], pa.timestamp("s")), TypeError, "date or time"),
        (pa.array([7]).dictionary_encode(), TypeError, "dictionary"),
        (pa.array([1], pa.opaque(pa.int8(), "unit", "vendor")), TypeError, "arrow.opaque"),
        (pa.array([{"a": 1}]), TypeError, "columns"),
        (pa.array([{"a": 1, "b": 2}]), TypeError, "columns"),
    ]:
        with pytest.raises(error, match=message):
            tfbuf.asarray(only(array if only is OnlyArray else pa.chunked_array([array])))


@pytest.mark.peers
def test_the_producers_memory_lives_as_long_as_the_tensor(pa):
    before = pa.total_allocated_bytes()
    tensor = tfbuf.asarray(OnlyStream(pa.chunked_array([range(1000)])))[1:]
    assert pa.total_allocated_bytes() >= before + 8000
    del tensor
    assert pa.total_allocated_bytes() <= before


def test_a_stream_that_fails():
    capsule = tfbuf.ones(2).__arrow_c_stream__()
    slots = (ctypes.c_void_p * 3).from_address(capsule_pointer(capsule, b"arrow_array_stream"))
    fail = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(lambda *_: 5)
    slots[1] = ctypes.cast(fail, ctypes.c_void_p)
    source = type("Source", (), {"__arrow_c_stream__": lambda self: capsule})()
    with pytest.raises(BufferError, match="stream failed: Input/output error"):
        tfbuf.asarray(source)
