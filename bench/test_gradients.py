"""The tape's overhead, and how it grows."""

import time
import tracemalloc

import numpy as np

import tfbuf

START = np.linspace(-0.5, 0.5, 16, dtype=np.float32)


def chain(x, tanh, rounds=50):
    for _ in range(rounds):
        x = tanh(x * x + x)
    return x


def our_gradient(x, rounds=50):
    with tfbuf.GradientTape() as tape:
        tape.watch(x)
        total = chain(x, tfbuf.tanh, rounds).sum()
    return tape.gradient(total, x)


def test_gradient_of_50_rounds(compare):
    import autograd
    import autograd.numpy as anp
    import tensorflow as tf
    import torch

    ours, leaf, constant = (
        tfbuf.asarray(START),
        torch.tensor(START, requires_grad=True),
        tf.constant(START),
    )

    def with_tensorflow():
        with tf.GradientTape() as tape:
            tape.watch(constant)
            total = tf.reduce_sum(chain(constant, tf.tanh))
        return tape.gradient(total, constant)

    with_autograd = autograd.grad(lambda x: anp.sum(chain(x, anp.tanh)))
    cases = {
        "tfbuf": lambda: our_gradient(ours),
        "torch": lambda: torch.autograd.grad(chain(leaf, torch.tanh).sum(), leaf)[0],
        "tensorflow": with_tensorflow,
        "autograd": lambda: with_autograd(START),
    }
    np.testing.assert_allclose(cases["tfbuf"]().numpy(), cases["torch"]().numpy(), atol=1e-6)
    compare(cases, against="torch", target=6)


def test_time_per_recorded_op(compare):
    def seconds_per_op(ops):
        started = time.perf_counter()
        our_gradient(tfbuf.asarray(START), ops // 3)
        return (time.perf_counter() - started) / ops

    cases = {f"{ops:,} ops": lambda ops=ops: seconds_per_op(ops) for ops in (100_000, 10_000)}
    compare(cases, measured=True, rounds=7)


def test_memory_per_recorded_op(compare):
    def bytes_per_op(ops):
        x = tfbuf.asarray(START)
        native = tfbuf.stats().live_bytes
        tracemalloc.start()
        with tfbuf.GradientTape() as tape:
            tape.watch(x)
            chain(x, tfbuf.tanh, ops // 3)
        held = tracemalloc.get_traced_memory()[0] + tfbuf.stats().live_bytes - native
        tracemalloc.stop()
        return held / ops

    cases = {f"{ops:,} ops": lambda ops=ops: bytes_per_op(ops) for ops in (100_000, 10_000)}
    compare(cases, measured=True, unit="bytes", rounds=1)
