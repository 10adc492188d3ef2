"""torch cannot free memory that a tensor shares, and is left as it was afterwards."""

import gc
import hashlib
import io
import warnings
import weakref
from contextlib import suppress

import numpy as np
import pytest

import tfbuf

pytestmark = pytest.mark.peers

SIZE = 9_000_000  # so large that freeing it unmaps it


@pytest.fixture
def torch():
    return __import__("torch")


IMPORTS = {
    "asarray": lambda torch, x: tfbuf.asarray(x),
    "view": lambda torch, x: tfbuf.asarray(x[5:]),
    "from_dlpack": lambda torch, x: tfbuf.from_dlpack(x),
    "Parameter": lambda torch, x: tfbuf.asarray(torch.nn.Parameter(x, requires_grad=False)),
    "to": lambda torch, x: tfbuf.to(x, "numpy"),
    "numpy()": lambda torch, x: tfbuf.asarray(x.numpy()[1:]),
    "from_buffer": lambda torch, x: tfbuf.from_buffer(x.numpy(), "float32"),
    "second import": lambda torch, x: [tfbuf.asarray(x), tfbuf.asarray(x)][1],
    "shared memory": lambda torch, x: tfbuf.asarray(x.share_memory_()),
}
MOVES = {
    "resize_": lambda torch, x: x.resize_(2 * SIZE),
    "resize_ of a view": lambda torch, x: x[1:].resize_(2 * SIZE),
    "out": lambda torch, x: torch.zeros(2 * SIZE, out=x),
    "share_memory_": lambda torch, x: x.share_memory_(),
    "data": lambda torch, x: setattr(x, "data", torch.zeros(1)),
    "set_": lambda torch, x: x.set_(),
    "storage": lambda torch, x: x.untyped_storage().resize_(0),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("take", IMPORTS.values(), ids=IMPORTS)
def test_shared_memory_survives(torch, take):
    for move in MOVES.values():
        source = torch.empty(SIZE)
        source[-1] = 3
        shared = take(torch, source)
        with suppress(RuntimeError):
            move(torch, source)
        del source
        assert shared[-1].item() == 3


def test_the_storage_is_as_it_was_once_the_tensor_goes(torch):
    source = torch.arange(4.0)
    address, first, second = source.data_ptr(), tfbuf.asarray(source), tfbuf.asarray(source[1:])
    del first
    source += 1
    assert (source.data_ptr(), second.tolist()) == (address, [2, 3, 4])
    del second
    assert source.resize_(1000)[:4].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("also", ["nothing", "view", "numpy", "share_memory_"])
def test_the_storage_is_freed_in_the_end(torch, also):
    array = np.ones(4)
    source, alive = torch.from_numpy(array), weakref.ref(array)
    tensor = tfbuf.asarray(source)
    other = source[1:] if also == "view" else getattr(source, also, int)()
    storage = weakref.ref(source.untyped_storage())
    del array, tensor
    assert source.tolist() == [1] * 4
    del source, other
    assert (alive(), storage()) == (None, None)


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x[1:]], ids=["whole", "slice"])
def test_a_numpy_array_made_meanwhile_keeps_the_storage_fixed(torch, view):
    source = torch.ones(4)
    tensor, array = tfbuf.asarray(view(source)), source.numpy()
    del tensor
    storage = weakref.ref(source.untyped_storage())
    assert not storage().resizable()
    assert array.tolist() == [1] * 4
    del source, array
    assert storage() is None


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x[1:]], ids=["whole", "slice"])
@pytest.mark.parametrize("tie", ["attribute", "finalizer"])
def test_foreign_memory_that_is_tied_to_its_tensor_stays_alive(torch, tie, view):
    source = torch.frombuffer(bytearray(16), dtype=torch.float32)
    if tie == "attribute":
        source.owner = io.BytesIO()
    free = weakref.finalize(getattr(source, "owner", source), int)
    tensor = tfbuf.asarray(view(source))
    del source
    assert free.alive
    del tensor
    assert not free.alive


def test_shared_memory_is_still_known_as_such(torch):
    source = torch.ones(4).share_memory_()
    tensor = tfbuf.asarray(source)
    assert source.is_shared()
    assert source.share_memory_().data_ptr() == tensor.data_ptr()


def test_a_storage_that_is_too_short_is_refused(torch):
    source = torch.ones(1000)
    source.untyped_storage().resize_(4)
    with pytest.raises(BufferError, match="too short"):
        tfbuf.asarray(source)


def test_training_and_saving_go_on(torch):
    layer = torch.nn.Linear(3, 2)
    weights = tfbuf.asarray(layer.weight.detach())
    layer(torch.ones(3)).sum().backward()
    torch.optim.SGD(layer.parameters(), lr=1).step()
    expected = layer.weight.tolist()
    assert weights.tolist() == expected
    torch.save(layer.state_dict(), file := io.BytesIO())
    assert torch.load(io.BytesIO(file.getvalue()))["weight"].tolist() == expected
    layer.to(torch.float64).share_memory()
    assert weights.tolist() == layer.weight.tolist() == expected


def test_a_loader_with_workers_goes_on(run_python):
    run_python("""
        import tfbuf, torch
        data = torch.arange(8.0)
        shared = tfbuf.asarray(data)
        loader = torch.utils.data.DataLoader(data, batch_size=None, num_workers=1)
        assert [tfbuf.asarray(x).item() for x in loader] == shared.tolist() == data.tolist()
    """)


def test_a_torch_tensor_that_holds_its_import_is_freed(torch):
    source = torch.ones(2)
    source.shared, alive = tfbuf.asarray(source), weakref.ref(source)
    del source
    gc.collect()
    assert alive() is None


@pytest.mark.filterwarnings("ignore")
def test_no_dtype_is_retyped(torch):
    for dtype in {value for value in vars(torch).values() if isinstance(value, torch.dtype)}:
        source = torch.empty(2, dtype=dtype)
        for given in (source, source.as_subclass(type("Sub", (torch.Tensor,), {}))):
            with suppress(tfbuf.errors.InvalidArgumentError):
                assert f"torch.{tfbuf.asarray(given).dtype}" == str(dtype)


@pytest.mark.parametrize("readonly", [False, True])
def test_torch_asarray_is_refused_and_other_readers_are_not(torch, readonly):
    array = np.arange(4.0)
    array.flags.writeable = not readonly
    tensor = tfbuf.asarray(array)
    with pytest.warns(UserWarning, match=r"tfbuf\.to"), pytest.raises(RuntimeError):
        torch.asarray(tensor)
    assert hashlib.sha256(tensor).digest() == hashlib.sha256(array).digest()
    assert io.BytesIO().write(tensor) == memoryview(tensor).nbytes == 32
    with warnings.catch_warnings(action="ignore"):
        assert torch.frombuffer(tensor, dtype=torch.float64).tolist() == array.tolist()
        assert torch.as_tensor(tensor).tolist() == torch.tensor(tensor).tolist() == array.tolist()


def test_torch_is_not_given_a_negative_stride(torch):
    for take in (torch.from_dlpack, torch.as_tensor):
        before = tfbuf.stats().copies
        assert take(tfbuf.arange(3)[::-1]).tolist() == [2, 1, 0]
        assert tfbuf.stats().copies == before + 1
    with pytest.raises(BufferError, match="negative stride"):
        torch.from_dlpack(tfbuf.arange(3)[::-1], copy=False)


def test_a_torch_that_cannot_swap_bytes_still_refuses_to_resize(run_python):
    run_python("""
        import pytest, tfbuf, torch
        torch.UntypedStorage._swap_data_ptr_ = None
        source = torch.ones(9_000_000)
        shared = tfbuf.asarray(source)
        with pytest.raises(RuntimeError, match="not resizable"):
            source.untyped_storage().resize_(0)
        source.data = torch.zeros(1)
        assert shared.min().item() == 1
    """)


def test_an_import_during_the_release_of_an_earlier_one_keeps_its_memory(torch):
    """A release runs torch's code, and so lets other threads in. A finalizer stands for one."""
    array = np.ones(16)
    memory = weakref.ref(array)
    others, later = [torch.from_numpy(array)], []
    source = others[0].detach()
    weakref.finalize(source, lambda: later.append(tfbuf.asarray(others.pop())))
    earlier = tfbuf.asarray(source)
    tfbuf.to(earlier, "torch")
    del array, source, earlier
    assert later and memory() is not None
    later.clear()
    assert memory() is None
