"""Exchange with NumPy, by every route and in every layout."""

import sys
import weakref

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfbuf
from tests.support.layouts import LAYOUTS, assert_same_view, counting, strided_arrays

IMPORTS = {
    "asarray": tfbuf.asarray,
    "dlpack": tfbuf.from_dlpack,
    "buffer": lambda array: tfbuf.asarray(memoryview(array)),
}
EXPORTS = {
    "numpy": lambda tensor: tensor.numpy(),
    "__array__": lambda tensor: tensor.__array__(),
    "np.asarray": np.asarray,
    "buffer": lambda tensor: np.asarray(memoryview(tensor)),
    "dlpack": np.from_dlpack,
}


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("route", IMPORTS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_round_trip_shares_memory_and_keeps_the_flag(layout, route, export):
    array = LAYOUTS[layout]()
    with tfbuf.no_copy():
        tensor = IMPORTS[route](array)
        back = EXPORTS[export](tensor)
    assert_same_view(back, array)
    assert back.flags.writeable == array.flags.writeable == (not tensor.readonly)


@given(strided_arrays(), st.sampled_from(list(EXPORTS)))
def test_any_layout_is_described_as_numpy_does(array, export):
    tensor = tfbuf.asarray(array, copy=False)
    assert (tensor.shape, tensor.nbytes, tensor.dtype) == (array.shape, array.nbytes, array.dtype)
    assert tensor.is_compact == array.flags.c_contiguous
    assert tensor.is_aligned == (tensor.data_ptr() % 64 == 0)
    assert tensor.strides == tuple(step * array.itemsize for step in tensor.element_strides)
    assert tensor.tolist() == array.tolist()
    assert_same_view(EXPORTS[export](tensor), array)
    np.testing.assert_array_equal(tensor.compact().numpy(), array)


@given(st.lists(st.sampled_from([*EXPORTS, "view", "to_c"]), max_size=6), st.data())
def test_the_owner_lives_until_its_last_view_goes(steps, data):
    array = np.arange(6.0)
    owner = weakref.ref(array)
    holders = [tfbuf.asarray(array)]
    del array
    further = {"view": lambda t: t[::-1][::-1], "to_c": lambda t: tfbuf.from_c(t.to_c())}
    for step in steps:
        holders.append((EXPORTS | further)[step](tfbuf.asarray(holders[-1])))
    while holders:
        assert owner() is not None
        assert holders.pop(data.draw(st.integers(0, len(holders) - 1))).tolist() == [*range(6)]
    assert owner() is None


@pytest.mark.parametrize("export", EXPORTS)
def test_passing_back_and_forth_builds_no_chain(export):
    tensor = tfbuf.asarray(np.arange(4.0))
    before = tfbuf.stats().live_storages
    for _ in range(100):
        tensor = tfbuf.asarray(EXPORTS[export](tensor)[::-1])
    assert tfbuf.stats().live_storages == before
    assert tensor.tolist() == [0, 1, 2, 3]


def test_a_read_only_view_cannot_be_made_writable():
    tensor = tfbuf.from_buffer(b"abcd", tfbuf.uint8)
    with pytest.raises(ValueError, match="WRITEABLE"):
        tensor.numpy().flags.writeable = True
    assert tensor[1:].reshape(3, 1).T.bitcast(tfbuf.int8).readonly


def test_an_array_that_warns_on_write_is_read_only():
    array, _ = np.broadcast_arrays(np.ones(3), np.ones((1, 3)))
    assert tfbuf.asarray(array).readonly and memoryview(array).readonly


def field_of_records():
    records = np.zeros(3, [("value", "f4"), ("tag", "u1")])
    records["value"] = [1, 2, 3]
    return records["value"]


@pytest.mark.parametrize(
    ("make", "options", "reason", "message"),
    [
        (lambda: np.array([1, 2, 3], ">f4"), {}, "byte order", "byte order"),
        (field_of_records, {}, "strided", "whole elements"),
        (lambda: np.array([1, 2, 3], "i2"), {"dtype": tfbuf.float32}, "dtype", "int16"),
        (lambda: [np.float32(1), np.array(2, "f4"), np.float32(3)], {}, "source", "list"),
    ],
)
def test_a_copy_that_is_needed_is_counted_or_refused(make, options, reason, message):
    before = tfbuf.stats()
    assert tfbuf.asarray(make(), **options).tolist() == [1, 2, 3]
    after = tfbuf.stats()
    assert (after.copies - before.copies, after.bytes_copied - before.bytes_copied) == (1, 12)
    assert after.copy_reasons[reason] == before.copy_reasons[reason] + 1
    with pytest.raises(tfbuf.errors.CopyError, match=message):
        tfbuf.asarray(make(), copy=False, **options)
    with pytest.raises(tfbuf.errors.CopyError, match="no_copy"), tfbuf.no_copy():
        tfbuf.asarray(make(), **options)
    assert tfbuf.stats().copies == after.copies


@pytest.mark.parametrize("dtype", [None, "float32", "float64"])
@pytest.mark.parametrize("wrap", [np.asarray, tfbuf.asarray, memoryview])
def test_copy_true_makes_exactly_one_copy(wrap, dtype):
    array = counting((4,))
    before = tfbuf.stats().copies
    tensor = tfbuf.asarray(wrap(array), dtype=dtype, copy=True)
    array[...] = -1
    assert tensor.tolist() == [0, 1, 2, 3]
    assert tfbuf.stats().copies == before + 1


def test_array_protocol_honours_dtype_and_copy():
    tensor = tfbuf.asarray(counting((4,)))
    assert not np.shares_memory(tensor.__array__(copy=True), tensor.numpy())
    assert tensor.__array__(np.float64).dtype == np.float64
    with pytest.raises(ValueError, match="float64 was asked for"):
        tensor.__array__(np.float64, copy=False)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2fnuz", "int4"])
def test_ml_dtypes_share_memory(name):
    array = np.array([1, 2, 3]).astype(getattr(ml_dtypes, name))
    with tfbuf.no_copy():
        tensor = tfbuf.asarray(array)
        assert_same_view(np.asarray(tensor), array)
        assert_same_view(tfbuf.from_dlpack(tensor).numpy(), array)
    assert tensor.dtype is getattr(tfbuf, name)


def test_without_ml_dtypes_bfloat16_works_short_of_numpy(run_python):
    output = run_python("""
        import sys
        sys.modules["ml_dtypes"] = None
        import tfbuf
        tensor = tfbuf.asarray([1.5, 2], dtype=tfbuf.bfloat16) * 2
        print(repr(tensor))
        try:
            tensor.numpy()
        except TypeError as error:
            print(error)
    """)
    assert "Tensor([3., 4.], shape=(2,), dtype=bfloat16)" in output
    assert "install ml_dtypes" in output


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (np.zeros(2, "datetime64[s]"), TypeError, "unsupported dtype"),
        (np.zeros(2, np.longdouble), TypeError, "unsupported dtype"),
        (np.zeros(2, [("a", "f4")]), TypeError, "unsupported dtype"),
        (np.array([1, None]), TypeError, "bytes or str"),
        (np.ma.array([1, 2], mask=[0, 1]), TypeError, "mask"),
        ([[1], [2, 3]], ValueError, "inhomogeneous"),
        ([1, "a"], TypeError, "bytes or str"),
        (2**70, OverflowError, "64 bits"),
        (None, TypeError, "NoneType"),
        ([1, None], TypeError, "NoneType"),
        ({"a": 1}, TypeError, "dict"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_is_no_tensor_is_refused(value, error, message):
    references = sys.getrefcount(value)
    with pytest.raises(error, match=message) as caught:
        tfbuf.asarray(value)
    assert isinstance(caught.value, tfbuf.errors.InvalidArgumentError)
    del caught
    assert value is None or sys.getrefcount(value) == references


def test_strings():
    texts = [[b"", b"trailing\0"], ["é", "x" * 100]]
    expected = [[b"", b"trailing\0"], [b"\xc3\xa9", b"x" * 100]]
    tensor = tfbuf.asarray(texts)
    assert (tensor.dtype, tensor.tolist()) == (tfbuf.string, expected)
    assert (
        tensor.T.compact().tolist()
        == tensor.T.tolist()
        == [*map(list, zip(*expected, strict=True))]
    )
    assert tfbuf.from_c(tensor.to_c()).tolist() == expected
    assert tfbuf.asarray(np.array(["é", "ab"])).tolist() == [b"\xc3\xa9", b"ab"]
    assert tfbuf.asarray("one").item() == b"one"

    before = tfbuf.stats().copies
    array = tensor.numpy()
    assert (array.dtype, array.tolist(), tfbuf.stats().copies) == (object, expected, before + 1)
    with pytest.raises(tfbuf.errors.CopyError, match="strings"), tfbuf.no_copy():
        tensor.numpy()
    for refused in (memoryview, np.from_dlpack):
        with pytest.raises(BufferError, match="string"):
            refused(tensor)
    with pytest.raises(ValueError, match="UTF-8"):
        tfbuf.asarray("\ud800")


def test_strings_can_be_read_while_another_thread_assigns_them(run_python):
    program = """
        import threading, tfbuf
        texts = [b"a" * 200, b"", b"b" * 400]
        strings = tfbuf.asarray(texts[:1] * 70_000)
        done = threading.Event()

        def assign():
            while not done.is_set():
                for text in texts:
                    strings[...] = text

        writer = threading.Thread(target=assign)
        writer.start()
        seen = set()
        for _ in range(8):
            seen.update(strings.copy().tolist(), tfbuf.concat([strings, strings[:1]]).tolist())
        done.set()
        writer.join()
        print(len(seen - set(texts)))
    """
    assert run_python(program) == "0\n"


def test_where_chooses_among_strings():
    assert tfbuf.where([True, False], ["a\0", "b"], "c").tolist() == [b"a\0", b"c"]
    assert tfbuf.where(False, "a", "b").item() == b"b"
