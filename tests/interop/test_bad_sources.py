"""Sources that hold themselves, are absurdly large, or describe memory that they do not have."""

import mmap
import pickle

import numpy as np
import pytest

import tfbuf

HUGE = (2**25, 2**25)


def with_array(method):
    return type("Source", (), {"__array__": lambda self, copy=None: method(self)})()


def with_dlpack(method):
    return type("Source", (), {"__dlpack__": lambda self, **_: method(self)})()


def with_interface(**entries):
    interface = {"version": 3, "shape": (1,), "typestr": "<f4", "data": bytes(4), **entries}
    return type("Source", (), {"__array_interface__": interface})()


def doubling():
    nested = [0]
    for _ in range(50):
        nested = [nested, nested]
    return nested


def released():
    with memoryview(b"a") as view:
        return view


def many_strings():
    return tfbuf.broadcast_to(tfbuf.asarray([b"a"]), HUGE)


SOURCES = {
    "__array__ gives itself": lambda: with_array(lambda self: self),
    "__array__ asks NumPy": lambda: with_array(np.asarray),
    "__array__ asks tfbuf": lambda: with_array(tfbuf.asarray),
    "__dlpack__ gives a tree": lambda: with_dlpack(lambda self: doubling()),
    "__dlpack__ asks tfbuf": lambda: with_dlpack(tfbuf.from_dlpack),
    "interface's size overflows": lambda: with_interface(shape=(10**30,)),
    "interface's shape overruns": lambda: with_interface(shape=(2,)),
    "interface's strides overrun": lambda: with_interface(shape=(2,), strides=(-4,)),
    "interface's offset overruns": lambda: with_interface(offset=1),
    "huge and swapped": lambda: np.broadcast_to(np.ones(1, ">f4"), HUGE),
    "released view": released,
}
CALLS = {
    "dtype": lambda: tfbuf.asarray(1, dtype=doubling()),
    "device": lambda: tfbuf.asarray(1, device=np.ones(2)),
    "target": lambda: tfbuf.to(1, doubling()),
    "stream": lambda: tfbuf.ones(1).__dlpack__(stream=doubling()),
    "address": lambda: tfbuf.from_pointer(10**5000, 1, "int8"),
    "strings out": lambda: many_strings().numpy(),
    "strings pickled": lambda: pickle.dumps(many_strings()),
    "strings unpickled": lambda: tfbuf._unpickle(1, "Tensor", "string", (1,), [doubling()]),
    "shape unpickled": lambda: tfbuf._unpickle(1, "Tensor", "int8", (10**5000,), b""),
    **{name: lambda make=make: tfbuf.asarray(make()) for name, make in SOURCES.items()},
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_the_error_is_ours_and_short(call):
    with pytest.raises(tfbuf.errors.Error) as caught:
        call()
    assert len(str(caught.value)) < 400


@pytest.mark.parametrize(
    "describe",
    [lambda data: np.ndarray(2, "<f4", data), lambda data: with_interface(data=data, shape=(2,))],
)
def test_a_buffer_that_numpy_does_not_hold_cannot_go_meanwhile(describe):
    for data, free in ((bytearray(8), bytearray.clear), (mmap.mmap(-1, 8), mmap.mmap.close)):
        tensor = tfbuf.asarray(describe(data), copy=False)
        with pytest.raises(BufferError):
            free(data)
        assert tensor.tolist() == [0, 0]
        del tensor
        free(data)
