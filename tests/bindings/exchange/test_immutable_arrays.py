"""The arrays of JAX, TensorFlow and Arrow never change, and round trips build no chain."""

import ctypes
import io
from contextlib import suppress

import numpy as np
import pytest

import tfbuf
from tests.support.frameworks import address_of
from tests.support.native import load_library
from tfbuf_ext.bindings.exchange.ndarray import frozen_array

SIZE = 64


def module(name):
    return __import__(name, fromlist=["_"])


def peer(hand_over, name):
    return pytest.param(hand_over, id=name, marks=pytest.mark.peers)


TARGETS = ["jax", "tensorflow", "arrow"]
EXPLICIT = [
    pytest.param(frozen_array, id="stand-in"),
    *(peer(lambda x, target=target: tfbuf.to(x, target), target) for target in TARGETS),
    peer(lambda x: module("jax.numpy").from_dlpack(x), "jnp.from_dlpack"),
]
IMPLICIT = [
    peer(lambda x: module("jax.numpy").asarray(x), "jnp.asarray"),
    peer(lambda x: module("tensorflow").constant(x), "tf.constant"),
    peer(lambda x: module("tensorflow").convert_to_tensor(x), "tf.convert_to_tensor"),
]


def write_from_c(x):
    library, reference = load_library(), x.to_c()
    library.TF_TensorData.restype = ctypes.c_void_p
    ctypes.memset(library.TF_TensorData(reference), 0, x.nbytes)


WRITES = {
    "in place": lambda x: x.__isub__(1),
    "item": lambda x: x.__setitem__(slice(None), 0),
    "mask": lambda x: x.__setitem__(x > 0, 0),
    "view": lambda x: x[::-1].__imul__(0),
    "out": lambda x: tfbuf.multiply(x, 0, out=x),
    "NumPy's out": lambda x: np.multiply(x, 0, out=x),
    "NumPy's own ufunc": lambda x: np.multiply(x, 0, out=x, where=np.ones(x.shape, bool)),
    "NumPy's own function": lambda x: np.putmask(x, np.ones(x.shape, bool), 0),
    "readinto": lambda x: io.BytesIO(bytes(x.nbytes)).readinto(x),
    "C": write_from_c,
}


def ones():
    return tfbuf.ones(SIZE, dtype="float32")


def values(array):
    return np.asarray(array).tolist()


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
@pytest.mark.parametrize("hand_over", EXPLICIT + IMPLICIT)
def test_a_write_moves_the_tensor_and_its_views(hand_over, write):
    tensor = ones()
    view = tensor[1::2]
    array = hand_over(tensor)
    write(tensor)
    assert values(array) == [1] * SIZE
    assert (tensor.tolist(), view.tolist()) == ([0] * SIZE, [0] * (SIZE // 2))
    assert tensor.is_aligned


@pytest.mark.parametrize("hand_over", EXPLICIT)
def test_a_write_that_cannot_move_is_refused_until_the_array_goes(hand_over):
    tensor = ones()
    other_import = tfbuf.from_pointer(tensor.data_ptr(), SIZE, "float32")
    array = hand_over(tensor[:16])
    for target in (tensor, other_import):
        with pytest.raises(tfbuf.errors.FailedPreconditionError, match="copy=True"):
            target[15] = 0
    assert not tensor.numpy().flags.writeable
    assert memoryview(tensor).readonly
    assert tfbuf.from_dlpack(tensor).readonly
    tensor[16:] = 5
    assert values(array) == [1] * 16
    del array
    tensor[15] = 0
    assert tensor.numpy().flags.writeable
    assert tensor[14:17].tolist() == [1, 0, 5]


def test_each_of_many_shared_rows_is_guarded():
    table = tfbuf.asarray(np.zeros((40, 4)))
    order = np.random.default_rng(0).permutation(40).tolist()
    arrays = {row: frozen_array(table[row]) for row in order}
    for row in order[::2]:
        del arrays[row]
    arrays[-1] = frozen_array(tfbuf.zeros(1000))
    for row in order[::2]:
        table[row] = 1
    for row in order[1:6:2]:
        with pytest.raises(RuntimeError, match="never change"):
            table[row, 3] = 1


def test_a_move_is_a_counted_copy_and_keeps_gradients_right():
    x = ones()
    with tfbuf.GradientTape() as tape:
        tape.watch(x)
        y = (x * x).sum()
    array, before = frozen_array(x), tfbuf.stats().copies
    with pytest.raises(tfbuf.errors.CopyError), tfbuf.no_copy():
        x += 1
    x += 1
    x += 1
    assert tfbuf.stats().copies == before + 1
    assert (array[0], x[0].item(), tape.gradient(y, x)[0].item()) == (1, 3, 2)


@pytest.mark.parametrize("make", [tfbuf.Variable, lambda x: x], ids=["Variable", "Tensor"])
@pytest.mark.parametrize("hand_over", EXPLICIT[1:] + IMPLICIT)
def test_a_training_loop_keeps_each_steps_weights(hand_over, make):
    weights, history = make(ones()), []
    for _ in range(4):
        history.append(hand_over(weights))
        weights += 1
    assert [values(array)[0] for array in history] == [1, 2, 3, 4]


@pytest.mark.parametrize("hand_over", IMPLICIT)
def test_a_conversion_never_stops_a_later_write(hand_over):
    tensor = tfbuf.asarray(ones().numpy()[:])
    array = hand_over(tensor)
    tensor += 1
    assert values(array) == [1] * SIZE


@pytest.mark.peers
@pytest.mark.parametrize("target", TARGETS)
def test_sharing_costs_no_copy_without_a_write(target):
    tensor, variable, before = ones(), tfbuf.Variable(ones()), tfbuf.stats().copies
    arrays = [tfbuf.to(tensor, target), tfbuf.to(variable, target, copy=False)]
    assert [address_of(x, target) for x in arrays] == [tensor.data_ptr(), variable.data_ptr()]
    assert tfbuf.stats().copies == before
    tfbuf.to(tensor, "torch").zero_()
    module("torch").from_dlpack(tensor).zero_()
    with suppress(tfbuf.errors.FailedPreconditionError):
        variable.assign(0)
    assert [values(x) for x in arrays] == [[1] * SIZE] * 2


@pytest.mark.peers
def test_mapping_over_a_tree_is_no_hand_off():
    variable = tfbuf.Variable(ones())
    for apply in (module("jax").tree.map, module("tensorflow").nest.map_structure):
        (view,) = apply(np.asarray, [variable])
        assert (view.flags.writeable, view.ctypes.data) == (True, variable.data_ptr())


@pytest.mark.peers
def test_work_that_jax_has_queued_does_not_stop_a_write():
    tensor = tfbuf.ones((500, 500), dtype="float32")
    tensor.numpy()[...] = 1
    totals = []
    for _ in range(5):
        totals.append((tfbuf.to(tensor, "jax") @ np.ones((500, 500), np.float32))[0, 0])
        tensor += 1
    assert [int(total) for total in totals] == [500, 1000, 1500, 2000, 2500]


ROUND_TRIPS = {
    "arrow": lambda x: tfbuf.to(x, "arrow"),
    "arrow slice": lambda x: tfbuf.to(x[1:], "arrow")[1:],
    "pa.array": lambda x: module("pyarrow").array(x.numpy()),
    "pa.py_buffer": lambda x: module("pyarrow").py_buffer(x),
    "torch.from_dlpack": lambda x: module("torch").from_dlpack(x),
    "torch slice": lambda x: module("torch").from_dlpack(x[1:])[1:],
    "torch.from_numpy": lambda x: module("torch").from_numpy(x.numpy()),
    "torch's numpy()": lambda x: tfbuf.to(x, "torch").numpy(),
    "torch and arrow": lambda x: tfbuf.to(module("torch").from_dlpack(x), "arrow"),
}


@pytest.mark.peers
@pytest.mark.parametrize("there", ROUND_TRIPS.values(), ids=ROUND_TRIPS)
def test_round_trips_build_no_chain(there):
    tensor = tfbuf.ones(500, dtype="int8")
    before = tfbuf.stats().live_storages
    for _ in range(100):
        tensor = tfbuf.asarray(there(tensor))
    assert tfbuf.stats().live_storages - before <= 3
    assert set(tensor.tolist()) == {1}
