"""What C writes through `to_c()`, and how long an address lasts."""

import ctypes
import pickle

import numpy as np
import pytest

import tfbuf
from tests.support.native import load_library

C = load_library()
C.TF_TensorData.restype = ctypes.c_void_p
VIEWS = {
    "transposed": lambda x: x.T,
    "stepped": lambda x: x[:, ::2],
    "reversed": lambda x: x[::-1],
    "column": lambda x: x[:, 1],
}


def elements(reference, like):
    """What C sees."""
    memory = (ctypes.c_char * like.nbytes).from_address(C.TF_TensorData(reference))
    return np.frombuffer(memory, like.dtype).reshape(like.shape)


@pytest.mark.parametrize("ending", ["dropped", "call", "from_c", "released"])
@pytest.mark.parametrize("dtype", ["int8", "float32", "complex128"])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_writes_reach_a_strided_tensor(view, dtype, ending):
    expected = np.arange(12).astype(dtype).reshape(3, 4)
    tensor = tfbuf.asarray(expected, copy=True)
    reference = view(tensor).to_c()
    seen = elements(reference, view(expected))
    address = ctypes.c_void_p(reference.release()) if ending == "released" else None
    seen[0] = view(expected)[0] = 99
    tensor[1, 1] = expected[1, 1] = -5  # which C's stale element must not undo
    if ending == "dropped":
        del reference
    elif ending == "call":
        C.TF_NumDims(reference)
    elif ending == "from_c":
        tfbuf.from_c(reference)
    else:
        C.TF_DeleteTensor(address)
    assert tensor.tolist() == expected.tolist()


def test_the_writes_of_a_call_are_there_when_it_returns():
    tensor = tfbuf.zeros((2, 3))
    reference = tensor.T.to_c()
    seen = elements(reference, np.zeros((3, 2)))
    for argtypes in ([ctypes.c_void_p], []):
        fill = ctypes.CFUNCTYPE(None, *argtypes)(lambda *_: np.add(seen, 1, out=seen))
        fill(reference)
    assert tensor.tolist() == [[2] * 3] * 2
    fill(reference.address)
    assert tensor.tolist() == [[3] * 3] * 2


def test_strings_are_written_back():
    tensor = tfbuf.asarray([[b"a", b"b" * 40], [b"c", b"d"]])
    reference = tensor.T.to_c()
    C.TF_StringCopy(ctypes.c_void_p(C.TF_TensorData(reference)), b"z" * 50, ctypes.c_size_t(50))
    del reference
    assert tensor.tolist() == [[b"z" * 50, b"b" * 40], [b"c", b"d"]]


def test_a_copy_that_was_asked_for_or_taken_back_is_separate():
    tensor = tfbuf.zeros((2, 3))
    reference = tensor.T.to_c(copy=True)
    elements(reference, np.zeros((3, 2)))[...] = 1
    back = tfbuf.from_c(tensor.T.to_c())
    back += 2
    del reference, back
    assert not tensor.any()


def test_a_write_back_does_not_change_a_gradient():
    x = tfbuf.ones((2, 2))
    with tfbuf.GradientTape() as tape:
        tape.watch(x)
        y = (x * x).sum()
    reference = x.T.to_c()
    elements(reference, np.zeros((2, 2)))[...] = 5
    del reference
    assert (x.tolist(), tape.gradient(y, x).tolist()) == ([[5, 5]] * 2, [[2, 2]] * 2)


SOURCES = [
    (lambda value: tfbuf.asarray([value]), lambda at: tfbuf.from_c(at).item()),
    (lambda value: tfbuf.Buffer(bytearray([value])), lambda at: bytes(tfbuf.Buffer.from_c(at))[0]),
]


@pytest.mark.parametrize(("make", "read"), SOURCES, ids=["Tensor", "Buffer"])
def test_an_address_never_dangles(make, read):
    def address_of(source):
        reference = source.to_c()
        return reference.address

    with pytest.raises(tfbuf.errors.InvalidArgumentError, match="in a variable"):
        read(make(1).to_c().address)
    addresses = [address_of(make(1)), make(2).to_c()._as_parameter_]
    others = [make(9).to_c() for _ in range(4)]
    assert [read(address) for address in (*addresses, others[0])] == [1, 2, 9]
    assert type(pickle.loads(pickle.dumps(addresses[0]))) is int
