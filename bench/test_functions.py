"""Traced functions: a cached call, a first call, a fused chain, and how tracing grows."""

import gc
import time

import numpy as np

import tfbuf

START = np.linspace(-0.5, 0.5, 16, dtype=np.float32)


def loss_in(xp, rounds=50):
    """A new function each time, so that no cache has seen it."""

    def loss(x):
        for _ in range(rounds):
            x = xp.tanh(x * x + x)
        return x.sum()

    return loss


def seconds(call, *args):
    start = time.perf_counter()
    call(*args)
    return time.perf_counter() - start


def test_traced_gradient_of_50_rounds(compare):
    import jax
    import jax.numpy as jnp

    ours, theirs = tfbuf.function(tfbuf.grad(loss_in(tfbuf))), jax.jit(jax.grad(loss_in(jnp)))
    x, y = tfbuf.asarray(START), jnp.asarray(START)
    np.testing.assert_allclose(ours(x).numpy(), theirs(y), rtol=1e-3, atol=1e-30)
    compare(
        {"tfbuf": lambda: ours(x), "jax.jit": lambda: theirs(y).block_until_ready()}, target=1.8
    )


def test_first_call_of_that_gradient(compare):
    import jax
    import jax.numpy as jnp

    x, y = tfbuf.asarray(START), jnp.asarray(START)
    cases = {
        "tfbuf": lambda: seconds(tfbuf.function(tfbuf.grad(loss_in(tfbuf))), x),
        "jax.jit": lambda: seconds(lambda: jax.jit(jax.grad(loss_in(jnp)))(y).block_until_ready()),
    }
    compare(cases, measured=True, rounds=5, target=8)


def test_traced_call_of_one_op(compare):
    import jax

    names = {"x": tfbuf.asarray(START), "y": jax.numpy.asarray(START)}
    names |= {"ours": tfbuf.function(lambda x: x + x), "theirs": jax.jit(lambda x: x + x)}
    cases = {"tfbuf": "ours(x)", "jax.jit": "theirs(y).block_until_ready()", "eager": "x + x"}
    compare(cases, names=names, against="jax.jit")


def chain_of_8(xp, x, y):
    return xp.sqrt(xp.abs(xp.maximum(x * y + x, y) * 0.5 - 1)) + y


def test_fused_chain_of_8_ops_2048x2048(compare):
    import jax
    import jax.numpy as jnp

    a, b = np.random.default_rng(0).standard_normal((2, 2048, 2048), np.float32)
    x, y, u, v = tfbuf.asarray(a), tfbuf.asarray(b), jnp.asarray(a), jnp.asarray(b)
    ours = tfbuf.function(lambda x, y: chain_of_8(tfbuf, x, y))
    theirs = jax.jit(lambda x, y: chain_of_8(jnp, x, y))
    np.testing.assert_array_equal(ours(x, y).numpy(), chain_of_8(np, a, b))
    trace = ours.trace(x, y)
    assert len(trace.op_names()) == 8 == str(trace).partition("fused:")[2].count("\n    %")
    cases = {
        "tfbuf": lambda: ours(x, y),
        "numpy": lambda: chain_of_8(np, a, b),
        "jax.jit": lambda: theirs(u, v).block_until_ready(),
    }
    compare(cases, against="numpy", target=4)


def test_call_that_updates_many_variables(compare):
    def per_variable(count):
        variables = [tfbuf.Variable(START) for _ in range(count)]
        steps = [tfbuf.asarray(START).copy() for _ in range(count)]

        @tfbuf.function
        def update(steps):
            for variable, step in zip(variables, steps, strict=True):
                variable.assign_sub(step)

        update(steps)
        return lambda: seconds(update, steps) / count

    cases = {"2,000 variables": per_variable(2000), "200": per_variable(200)}
    compare(cases, measured=True, rounds=9, target=0.5, note="linear if near 1")


def test_tracing_time_for_each_node(compare):
    """Half the nodes fuse into one, and the others are views that break the chains."""

    def per_node(count):
        def fn(x):
            for _ in range(count // 6):
                x = tfbuf.tanh(x * x + 0.5)
            for _ in range(count // 6):
                x = tfbuf.sin(x[::-1] * 2)
            return x

        traced, x = tfbuf.function(fn), tfbuf.asarray(START)
        gc.collect()
        elapsed = seconds(traced, x)
        return elapsed / len(traced.trace(x).op_names())

    # Ten short traces, so that both cases span as much of the machine's drift.
    cases = {
        "100,000 nodes": lambda: per_node(100_002),
        "10,000": lambda: sum(per_node(10_002) for _ in range(10)) / 10,
    }
    compare(cases, measured=True, rounds=3, target=0.7, note="linear if near 1")
