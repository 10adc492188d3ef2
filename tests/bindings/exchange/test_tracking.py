"""`track_storages`: where a live storage was made, and what holds it."""

import ctypes
import sys
import threading
import types

import numpy as np
import pytest

import tfbuf
from tests.support.native import load_library


def next_line():
    return f"{__file__}:{sys._getframe(1).f_lineno + 1}"


class Box:
    def __init__(self, content):
        self.content = content


HOLDERS = {
    "tensor": (lambda x: x, ": held"),
    "view in a list": (lambda x: [0, x[1:]], ": held[1]"),
    "dictionary": (lambda x: {"a": (x,)}, ": held['a'][0]"),
    "attribute": (Box, ": held.content"),
    "namespace": (lambda x: types.SimpleNamespace(frame=x), ": held.frame"),
    "closure": (lambda x: lambda: x, ": held.__closure__[0].cell_contents"),
    "NumPy": (lambda x: x.numpy(), ": held.base"),
    "to_c": (lambda x: x.to_c(), "last exported at"),
    "to_handle": (lambda x: x.to_handle(), "last exported at"),
    "DLPack": (np.from_dlpack, "last exported at"),
}


@pytest.mark.parametrize(("hold", "text"), HOLDERS.values(), ids=HOLDERS)
def test_each_kind_of_holder_is_named(hold, text):
    earlier = tfbuf.ones(3)
    with tfbuf.track_storages() as tracker:
        line = next_line()
        held = hold(tfbuf.empty(10))
        (earlier * 2).tolist()
    later = tfbuf.ones(3)
    (storage,) = tracker.alive()
    (holder,) = storage.holders
    assert (storage.nbytes, storage.line) == (80, line)
    assert holder.endswith(text) or f"{text} {__file__}:" in holder
    assert str(tracker) == f"80 bytes, made at {line}\n  - {holder}"
    del held, later
    assert tracker.alive() == []


def test_every_holder_of_one_storage_has_its_own_line():
    with tfbuf.track_storages() as tracker:
        made = next_line()
        x = tfbuf.asarray(np.ones((2, 3)))
        viewed = next_line()
        row = x[0]
        exported = next_line()
        reference = row.to_c()
        (storage,) = tracker.alive()
    here = "test_every_holder_of_one_storage_has_its_own_line()"
    assert storage.holders == (
        f"a Tensor of float64 (2, 3) from {made}, held by {here}: x",
        f"a Tensor of float64 (3,) from {viewed}, held by {here}: row",
        f"a C pointer, an export or a traced function; last exported at {exported}",
    )
    del reference
    assert len(tracker.alive()[0].holders) == 2


def test_a_large_result_has_its_line_and_a_tape_is_named():
    x = tfbuf.Variable(tfbuf.ones(100_000))
    with tfbuf.track_storages() as tracker, tfbuf.GradientTape() as tape:
        line = next_line()
        total = tfbuf.exp(x).sum()
    storage = tracker.alive()[0]
    assert (storage.nbytes, storage.line) == (800_000, line)
    assert storage.holders[0].startswith("a tape's saved value of float64 (100000,)")
    assert tape.gradient(total, x).shape == x.shape


def test_a_storage_that_only_c_has_seen():
    library = load_library()
    library.TF_AllocateTensor.restype = ctypes.c_void_p
    with tfbuf.track_storages() as tracker:
        pointer = library.TF_AllocateTensor(tfbuf.uint8.code, None, 0, ctypes.c_size_t(1))
    assert str(tracker).startswith("1 bytes, made outside Python\n  - a C pointer")
    library.TF_DeleteTensor(ctypes.c_void_p(pointer))
    assert str(tracker) == "no storage from the block is alive"


def test_nested_trackers_beside_busy_threads():
    def churn():
        for _ in range(300):
            (-tfbuf.ones(20_000))[::2].to_c()

    threads = [threading.Thread(target=churn) for _ in range(3)]
    with tfbuf.track_storages() as outer:
        kept = [tfbuf.empty(1)]
        with tfbuf.track_storages() as inner:
            kept.append(tfbuf.empty(2))
            for thread in threads:
                thread.start()
            for _ in range(200):
                inner._rows()
            for thread in threads:
                thread.join()
        assert [storage.nbytes for storage in inner.alive()] == [16]
        del inner
        kept.append(tfbuf.empty(3))
    assert [storage.nbytes for storage in outer.alive()] == [8, 16, 24]


def test_misuse():
    tracker = tfbuf.track_storages()
    with pytest.raises(RuntimeError, match="not started"):
        tracker.alive()
    with tracker, pytest.raises(RuntimeError, match="one block"):
        tracker.__enter__()
