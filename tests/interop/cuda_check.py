"""Hand-offs between torch, JAX and CuPy on a real GPU. Run it where all three have CUDA.

It is a script, because the suite may skip nothing and must pass without a GPU.
"""

import contextlib
import itertools
import os

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import cupy
import jax
import numpy as np
import torch

import tfbuf

VALUES = np.arange(64 * 32, dtype=np.float32).reshape(64, 32)
MAKE = {
    "torch": lambda: torch.tensor(VALUES, device="cuda"),
    "jax": lambda: jax.numpy.array(VALUES),
    "cupy": lambda: cupy.array(VALUES),
}
TAKE = {
    "torch": lambda x: tfbuf.to(x, "torch"),
    "jax": lambda x: tfbuf.to(x, "jax"),
    "cupy": lambda x: cupy.from_dlpack(tfbuf.asarray(x)),
}
SPIN_CYCLES = 400_000_000


def address(array):
    if isinstance(array, torch.Tensor):
        return array.data_ptr()
    return array.data.ptr if isinstance(array, cupy.ndarray) else array.unsafe_buffer_pointer()


@contextlib.contextmanager
def raises(error, text):
    try:
        yield
    except error as raised:
        assert text in str(raised), raised
    else:
        raise AssertionError(f"no {error.__name__}")


def check_pairs():
    for source, target in itertools.product(MAKE, TAKE):
        x = MAKE[source]()
        tensor = tfbuf.asarray(x)
        assert (tensor.device, tensor.data_ptr()) == ("cuda:0", address(x))
        for view, expected in ((tensor, VALUES), (tensor.T, VALUES.T)):
            before = tfbuf.stats().copies
            result = TAKE[target](view)
            shared = (source, target) != ("jax", "torch")
            assert (address(result) == address(x)) == shared == (tfbuf.stats().copies == before)
            assert target == "cupy" or tfbuf.explain(view, target).zero_copy == shared
            assert (result + 1).tolist() == (expected + 1).tolist()
        if target != "cupy":
            separate = tfbuf.to(x, target, copy=True)
            assert address(separate) != address(x) and separate.tolist() == VALUES.tolist()
        assert tfbuf.from_dlpack(x, device="cpu").tolist() == VALUES.tolist()


def check_lifetime():
    before = torch.cuda.memory_allocated()
    result = TAKE["cupy"](torch.ones(1 << 20, device="cuda"))
    torch.zeros(1 << 20, device="cuda")
    assert torch.cuda.memory_allocated() > before and result.sum() == 1 << 20
    del result
    assert torch.cuda.memory_allocated() == before


def check_refusals():
    x = MAKE["torch"]()
    for call in (lambda t: t + t, lambda t: t.numpy(), lambda t: tfbuf.to(t[::-1], "torch")):
        with raises(BufferError, "cuda:0"):
            call(tfbuf.asarray(x))
    with raises(BufferError, "detach"):
        tfbuf.asarray(x.requires_grad_())
    negated = torch.tensor([1 + 2j], device="cuda").conj().imag
    assert tfbuf.to(negated, "jax").tolist() == [-2]


def slowly_fill(x):
    torch.cuda._sleep(SPIN_CYCLES)
    x.fill_(1)


def sum_seen(take, *, write_after_import=False, other_current_stream=False):
    """Fills an array late on one stream, and adds it up at once on another."""
    x = torch.zeros(1024, device="cuda")
    producing, unrelated, consuming = (torch.cuda.Stream() for _ in range(3))
    torch.cuda.synchronize()
    with torch.cuda.stream(producing):
        if not write_after_import:
            slowly_fill(x)
        tensor = tfbuf.asarray(x)
        if write_after_import:
            slowly_fill(x)
    current = unrelated if other_current_stream else producing
    with torch.cuda.stream(current), cupy.cuda.ExternalStream(consuming.cuda_stream):
        total = float(take(tensor).sum())
    torch.cuda.synchronize()
    return total


def check_streams():
    def unordered(tensor):
        memory = cupy.cuda.UnownedMemory(tensor.data_ptr(), tensor.nbytes, tensor)
        return cupy.ndarray(tensor.shape, "float32", cupy.cuda.MemoryPointer(memory, 0))

    for take in (unordered, *TAKE.values()):
        sum_seen(take)  # compiling a kernel would hide the race
    assert sum_seen(unordered) == 0, "the race that the other cases must not lose did not happen"
    for target in TAKE:
        assert sum_seen(TAKE[target]) == 1024, target
        assert sum_seen(TAKE[target], write_after_import=True) == 1024, target
        assert sum_seen(TAKE[target], other_current_stream=True) == 1024, target


def check_work_from_jax_and_cupy_is_complete():
    slow = jax.jit(lambda x: jax.lax.fori_loop(0, 200, lambda _, y: y @ x, x))
    for _ in range(3):
        with cupy.cuda.Stream(non_blocking=True):
            assert TAKE["cupy"](slow(jax.numpy.eye(4096))).sum() == 4096
        with cupy.cuda.Stream(non_blocking=True) as stream:
            x = cupy.zeros(1024, "float32")
            with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
                torch.cuda._sleep(SPIN_CYCLES)
            x += 1
            tensor = tfbuf.asarray(x)
        with torch.cuda.stream(torch.cuda.Stream()):
            assert TAKE["torch"](tensor).sum() == 1024


if __name__ == "__main__":
    for check in (
        check_pairs,
        check_lifetime,
        check_refusals,
        check_streams,
        check_work_from_jax_and_cupy_is_complete,
    ):
        check()
        print("passed", check.__name__, flush=True)
