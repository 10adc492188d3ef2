"""Import routes and hand-offs that need no big framework."""

import array
import ctypes
import gc
import subprocess
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import tfbuf
from tests.support.producers import IS_COPIED, READ_ONLY, Producer, host_producer
from tfbuf.interop import sources
from tfbuf_ext.bindings.base import hooks
from tfbuf_ext.bindings.base.errors import NotAnArray


class Holder:
    def __init__(self, data):
        self.data = data


class Shares(Holder):
    def __array__(self, dtype=None, copy=None):
        return self.data


class SharesAView(Holder):
    def __array__(self, dtype=None):
        return self.data[:]


class Interface(Holder):
    @property
    def __array_interface__(self):
        return self.data.__array_interface__


class Struct(Holder):
    @property
    def __array_struct__(self):
        return self.data.__array_struct__


class Proxy(Holder):
    def __getattr__(self, name):
        return getattr(self.data, name)


class OldDLPack(Holder):
    def __dlpack__(self, stream=None):
        return self.data.__dlpack__()


class AdmitsCopying(Holder):
    def __array__(self, dtype=None, copy=None):
        if copy is False:
            raise ValueError("a copy cannot be avoided")
        return self.data.copy()


class AdmitsButShares(Holder):
    def __array__(self, dtype=None, copy=None):
        if copy is False:
            raise ValueError("a copy cannot be avoided")
        return self.data


class CopiesInSecret(Holder):
    def __array__(self, dtype=None, copy=None):
        return self.data.copy()[:]


class CopiesToOtherMemory(Holder):
    def __array__(self, dtype=None, copy=None):
        return np.from_dlpack(self.data.copy())


class SharesOtherMemory(Holder):
    def __array__(self, dtype=None, copy=None):
        return np.from_dlpack(self.data)


class OldAndCopies(Holder):
    def __array__(self):
        return self.data.copy()


class InterfaceOverNewBytes(Holder):
    @property
    def __array_interface__(self):
        return {**self.data.__array_interface__, "data": self.data.tobytes()}


class UnflaggedCopy(Holder):
    def __dlpack__(self, *, copy=None, **options):
        if copy is False:
            raise BufferError("the data is compressed")
        return self.data.copy().__dlpack__(**options)


def in_a_record(data):
    record = np.zeros(data.shape, [("flag", "u1"), ("value", data.dtype)])
    record["value"] = data
    return record["value"]


SHARING = [
    Shares,
    SharesAView,
    SharesOtherMemory,
    Interface,
    Struct,
    Proxy,
    OldDLPack,
    memoryview,
    host_producer,
    lambda data: SimpleNamespace(__array_interface__=data.__array_interface__),
    lambda data: (ctypes.c_float * 3).from_buffer(data),
]
COPYING = [
    AdmitsCopying,
    AdmitsButShares,
    CopiesInSecret,
    CopiesToOtherMemory,
    OldAndCopies,
    InterfaceOverNewBytes,
    UnflaggedCopy,
    in_a_record,
    lambda data: host_producer(data.copy(), flags=IS_COPIED),
    lambda data: data.astype(">f4"),
    lambda data: Shares(data.astype(">f4")),
    lambda data: memoryview(data.astype(">f4")),
]


def copies_made(call, *args, **options):
    before = tfbuf.stats().copies
    result = call(*args, **options)
    return result, tfbuf.stats().copies - before


@pytest.fixture
def data():
    return np.array([1, -2, 3], np.float32)


@pytest.mark.parametrize("wrap", SHARING)
def test_shared_sources(wrap, data):
    source = wrap(data)
    with tfbuf.no_copy():
        assert tfbuf.asarray(source).data_ptr() == data.ctypes.data
        assert tfbuf.to(source, "numpy", copy=False).ctypes.data == data.ctypes.data
    assert tfbuf.explain(source, "numpy").zero_copy
    separate, copies = copies_made(tfbuf.asarray, source, copy=True)
    assert (separate.tolist(), copies) == ([1, -2, 3], 1)
    assert separate.data_ptr() != data.ctypes.data


@pytest.mark.parametrize("wrap", COPYING)
@pytest.mark.parametrize("call", [tfbuf.asarray, lambda x, **copy: tfbuf.to(x, "numpy", **copy)])
def test_a_copy_is_counted_once_or_refused(wrap, call, data):
    source = wrap(data)
    for copy in (None, True):
        result, copies = copies_made(call, source, copy=copy)
        assert (result.tolist(), result.dtype, copies) == ([1, -2, 3], data.dtype, 1)
        assert not np.shares_memory(result, data)
        assert np.asarray(result).flags.writeable
    with pytest.raises(tfbuf.errors.CopyError):
        call(source, copy=False)
    with tfbuf.no_copy(), pytest.raises(tfbuf.errors.CopyError):
        call(source)
    explanation, copies = copies_made(tfbuf.explain, source, "numpy")
    assert (explanation.zero_copy, len(explanation.reasons), copies) == (False, 1, 0)


@pytest.mark.parametrize("value", [[1, 2], 2.5, np.float16(3), [np.ones(2), np.ones(2)], [b"a"]])
def test_literals_go_to_a_target_as_copies(value):
    explanation, copies = copies_made(tfbuf.explain, value, "numpy")
    assert (explanation.zero_copy, copies) == (False, 0)
    result, copies = copies_made(tfbuf.to, value, "numpy")
    assert (result.tolist(), copies) == (np.array(value).tolist(), len(explanation.reasons))
    with pytest.raises(tfbuf.errors.CopyError):
        tfbuf.to(value, "numpy", copy=False)


@pytest.mark.parametrize("source", [array.array("h", [1, 2]), bytearray(b"\1\2")])
def test_a_buffer_cannot_move_while_it_is_shared(source):
    tensor = tfbuf.asarray(source)
    with pytest.raises(BufferError):
        source.extend([3] * 1000)
    assert tensor.tolist() == [1, 2]


@pytest.mark.parametrize("value", [None, object(), {1: 2}, {1}, np.ndarray, Shares, iter([1])])
def test_what_is_no_array(value):
    with pytest.raises(NotAnArray, match=type(value).__name__):
        tfbuf.asarray(value)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tfbuf.to([1], "cupy"), ValueError, "unknown target 'cupy'.*'torch'"),
        (lambda: tfbuf.explain([1], np), ValueError, "unknown target"),
        (lambda: tfbuf.to([1], "numpy", copy="yes"), TypeError, "copy must be"),
        (lambda: tfbuf.to(tfbuf.from_buffer(b"a", "qint8"), "numpy"), TypeError, "qint8"),
        (lambda: tfbuf.explain(tfbuf.empty((1,) * 65), "numpy"), ValueError, "not 65"),
        (lambda: tfbuf.asarray(Shares([1])), TypeError, "returned list"),
        (lambda: tfbuf.from_dlpack(np.ma.array([1], mask=[1])), TypeError, "mask"),
        (lambda: tfbuf.asarray(Shares(np.ma.array([1]))), TypeError, "mask"),
        (lambda: tfbuf.asarray(CopiesInSecret(np.ma.array([1]))), TypeError, "mask"),
        (lambda: tfbuf.explain(np.ones(2, "M8[s]"), "numpy"), TypeError, "M8"),
        (lambda: tfbuf.asarray((ctypes.c_char_p * 2)()), BufferError, "format"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message) as raised:
        call()
    assert isinstance(raised.value, tfbuf.errors.Error)


def test_a_producers_own_error_comes_through():
    class Broken(Producer):
        def __dlpack__(self, **options):
            raise BufferError("the file is closed")

    for copy in (None, False):
        with pytest.raises(BufferError, match="the file is closed"):
            tfbuf.asarray(Broken(0, (), ()), copy=copy)


def test_read_only_flags_are_kept(data):
    assert not tfbuf.asarray(host_producer(data)).readonly
    for source in (host_producer(data, flags=READ_ONLY), OldDLPack(data), memoryview(b"ab")):
        assert tfbuf.asarray(source).readonly
        assert not tfbuf.to(source, "numpy").flags.writeable


def test_a_route_is_chosen_once_and_types_are_not_kept_without_end(data):
    chosen = []

    def choose(kind, has_buffer):
        chosen.append(weakref.ref(kind))
        return sources.choose_route(kind, has_buffer)

    hooks.install(choose_route=choose)
    try:
        for _ in range(2000):
            kind = type("Fresh", (Shares,), {})
            tfbuf.asarray(kind(data))
            tfbuf.asarray(kind(data))
    finally:
        hooks.install(choose_route=sources.choose_route)
    gc.collect()
    assert len(chosen) == 2000
    assert sum(kind() is not None for kind in chosen) <= 512


@pytest.mark.parametrize("kind", [Shares, Interface, Proxy])
def test_a_cycle_through_an_owner_never_frees_early(kind):
    class Owner(np.ndarray):
        pass

    owner = Owner(3, np.float32)
    owner[:] = 7
    owner.tensor = tfbuf.asarray(kind(owner))
    view, alive = owner.tensor[1:], weakref.ref(owner)
    del owner
    gc.collect()
    assert view.tolist() == [7, 7]
    del alive().tensor, view
    gc.collect()
    assert alive() is None


def test_no_framework_is_imported():
    script = """
import sys, tfbuf
tfbuf.to(memoryview(b"ab"), "numpy")
assert not {"torch", "jax", "tensorflow", "pyarrow", "ml_dtypes"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
