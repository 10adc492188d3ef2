"""Cycles through the owner of a tensor's memory, and caches that could hold a user's class."""

import ctypes
import gc
import weakref

import numpy as np
import pytest

import tfbuf
from tests.support.native import load_library
from tests.support.producers import Producer


class Bytes(bytearray):
    pass


class Array(np.ndarray):
    pass


class Described:
    def __init__(self):
        self.memory = np.full(8, 7, np.uint8)
        self.__array_interface__ = self.memory.__array_interface__


class Block:
    """Spoils its bytes when they are given back."""

    def __init__(self, calls):
        self.memory = np.full(8, 7, np.uint8)
        self.calls = calls

    def free(self, address, nbytes):
        self.memory[:] = 0
        self.calls.append(nbytes)

    def tensor(self):
        return tfbuf.from_pointer(self.memory.ctypes.data, 8, "uint8", deallocator=self.free)


SEVENS = b"\7" * 8
OWNERS = {
    "from_pointer": (lambda: Block([]), Block.tensor),
    "from_buffer": (lambda: Bytes(SEVENS), lambda owner: tfbuf.from_buffer(owner, "uint8")),
    "asarray of a buffer": (lambda: Bytes(SEVENS), tfbuf.asarray),
    "np.frombuffer": (lambda: Bytes(SEVENS), lambda x: tfbuf.asarray(np.frombuffer(x, "u1")[:])),
    "np.ndarray": (lambda: Bytes(SEVENS), lambda x: tfbuf.asarray(np.ndarray(8, "u1", x))),
    "array subclass": (lambda: np.full(8, 7, np.uint8).view(Array), tfbuf.asarray),
    "array interface": (Described, tfbuf.asarray),
}
# Each gives something that holds the memory, and a way to read it.
HOLDERS = {
    "view": (lambda x: x[::-1], lambda held: held.tolist()),
    "numpy": (lambda x: x.numpy(), lambda held: held.tolist()),
    "memoryview": (memoryview, list),
    "capsule": (lambda x: x.__dlpack__(), lambda held: tfbuf.from_dlpack(held).tolist()),
    "reference": (lambda x: x.to_c(), lambda held: tfbuf.from_c(held).tolist()),
    "Buffer": (tfbuf.Buffer, lambda held: list(bytes(held))),
}


def cycle(name):
    make, share = OWNERS[name]
    owner = make()
    owner.whole = share(owner)
    owner.parts = [owner.whole[2:], owner.whole.reshape(2, 4), tfbuf.stop_gradient(owner.whole)]
    return owner


@pytest.mark.parametrize("name", OWNERS)
def test_an_owner_that_holds_its_tensors_is_collected(name):
    owner = cycle(name)
    assert type(owner.whole) is tfbuf.Tensor
    before, alive = tfbuf.stats().live_storages, weakref.ref(owner)
    del owner
    gc.collect()
    assert alive() is None
    assert tfbuf.stats().live_storages < before


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("name", OWNERS)
def test_a_cycle_stays_whole_while_its_memory_is_held(name, holder):
    hold, read = HOLDERS[holder]
    gc.disable()  # so that the cycle is still young, and a short collection finds it
    try:
        owner = cycle(name)
        held, alive = hold(owner.whole), weakref.ref(owner)
        del owner
        gc.collect(0)
        assert alive().whole.tolist() == read(held) == [7] * 8
    finally:
        gc.enable()
    del alive().whole, alive().parts


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.ctypeslib.as_array((ctypes.c_uint8 * 8)()),
        lambda: np.frombuffer(bytearray(8), "u1"),
        lambda: np.ndarray(8, "u1", Bytes(8)),
        lambda: np.asarray(Described()),
    ],
)
def test_a_finalizer_on_an_imported_array_waits_for_the_tensor(make):
    array = make()
    tensor, free = tfbuf.asarray(array), weakref.finalize(array, int)
    del array
    gc.collect(0)
    assert free.alive
    del tensor
    assert not free.alive


def test_a_cycle_stays_whole_while_its_array_is_held():
    owner = Bytes(SEVENS)
    array = np.frombuffer(owner, "u1")
    owner.whole, alive = tfbuf.asarray(array[:]), weakref.ref(owner)
    del owner
    gc.collect()
    assert alive().whole.tolist() == [7] * 8
    del array
    gc.collect()
    assert alive() is None


def test_a_cycle_through_a_buffer_object_is_collected():
    owner = Bytes(8)
    owner.buffer, alive = tfbuf.Buffer(owner), weakref.ref(owner)
    del owner
    gc.collect()
    assert alive() is None


def test_the_deallocator_waits_for_c_and_then_finds_its_object_whole():
    calls = []
    block = Block(calls)
    block.pixels = block.tensor()
    address = block.pixels.to_c().release()
    del block
    gc.collect()
    assert calls == []
    load_library().TF_DeleteTensor(ctypes.c_void_p(address))
    gc.collect()
    assert calls == [8]


def test_finalizers_in_the_cycle_may_read_the_tensor_and_save_it():
    calls, saved = [], []

    class Saver:
        def __del__(self):
            saved.append(self.pixels)

    block = Block(calls)
    pixels = block.tensor()
    block.saver = Saver()  # made last, so finalized last
    block.saver.pixels = pixels
    del block, pixels
    gc.collect()
    assert (calls, saved.pop().tolist()) == ([], [7] * 8)
    gc.collect()
    assert calls == [8]


def test_tensors_at_the_bottom_of_a_deep_release(run_python, monkeypatch):
    monkeypatch.setenv("PYTHONMALLOC", "debug")
    run_python("""
        import threading, tfbuf
        def build_and_drop():
            chain = None
            for _ in range(10_000):
                chain = tfbuf.ones(1), chain, tfbuf.ones(1)
        before = tfbuf.stats().live_storages
        threading.stack_size(256 * 1024)
        thread = threading.Thread(target=build_and_drop)
        thread.start()
        thread.join()
        assert tfbuf.stats().live_storages == before
    """)


def test_other_tensors_cost_the_collector_nothing():
    for tensor in (tfbuf.ones(2), tfbuf.asarray(np.ones(2)[1:]), tfbuf.from_buffer(b"a", "uint8")):
        assert not gc.is_tracked(tensor)


@pytest.mark.parametrize(
    "use",
    [
        tfbuf.asarray,
        tfbuf.exp,
        tfbuf.sum,
        lambda x: tfbuf.ones(2) + x,
        lambda x: tfbuf.stack([x, x]),
        lambda x: tfbuf.asarray([x]),
        lambda x: tfbuf.result_type(tfbuf.asarray(x), 1),
        lambda x: tfbuf.to(x, "numpy"),
    ],
)
def test_no_cache_keeps_a_class(use):
    class Batch:
        def __array__(self, dtype=None, copy=None):
            return np.ones(2)

    use(Batch())
    alive = weakref.ref(Batch)
    del Batch
    gc.collect()
    assert alive() is None


def test_a_new_class_does_not_inherit_the_route_of_a_dead_one():
    array = np.ones(1, np.float32)
    for _ in range(3):
        kind = type("Offer", (Producer,), {})
        assert tfbuf.asarray(kind(array.ctypes.data, (1,), (1,))).tolist() == [1]
        del kind
        gc.collect()
        assert tfbuf.asarray(type("Offer", (bytearray,), {})(b"\2")).tolist() == [2]


@pytest.mark.parametrize("call", ["asarray(Batch())", "from_pointer(0, 0, 'int8', deallocator=f)"])
def test_a_scripts_files_are_still_flushed_at_exit(call, run_python, tmp_path):
    run_python(f"""
        import numpy, tfbuf
        log = open({str(tmp_path / "log")!r}, "w")
        log.write("done")
        def f(*arguments): return numpy.ones(1)
        class Batch: __array__ = lambda self, copy=None: f()
        kept = tfbuf.{call}
    """)
    assert (tmp_path / "log").read_text() == "done"
