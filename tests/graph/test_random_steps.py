"""Seeded programs that mix writes, branches, variables and gradients, traced in each way."""

import random

import numpy as np
import pytest

import tfbuf

DEEPEST = 2


@tfbuf.custom_gradient
def skewed(x, y):
    slope = tfbuf.cos(x)
    return tfbuf.sin(x) * y, lambda g: (2 * g * slope * y, g * x)


def assigned(x, y):
    result = tfbuf.zeros(3)
    result[1:] = x[:2]
    return result


PURE_STEPS = [
    tfbuf.multiply,
    skewed,
    assigned,
    lambda x, y: tfbuf.tanh(x) + y,
    lambda x, y: tfbuf.where(x > 0, tfbuf.sqrt(x), y),
    lambda x, y: tfbuf.stop_gradient(x) * y,
    lambda x, y: tfbuf.add(x, y, out=tfbuf.empty(3)),
    lambda x, y: tfbuf.arange(3.0) - 0.7,
    lambda x, y: tfbuf.stack([x, y, x]) @ y * 0.3,
]


def program(seed, outer_values, variable, wrap, depth=0):
    """`wrap` is applied to the functions that it calls."""
    chooser, values, own = random.Random(seed), list(outer_values), []

    def inner(variable):
        seed, seen = chooser.random(), list(values)
        return lambda x: program(seed, [*seen, x], variable, wrap, depth + 1)

    for _ in range(chooser.randint(1, 6)):
        x, y = chooser.choices(values, k=2)
        kind = chooser.choice(["pure"] * 4 + ["write", "assign", "cond", "grad", "call"])
        if kind == "write" and own:
            chooser.choice(own)[chooser.choice([0, [2, 0], ...])] *= y[1]
            continue
        if kind == "assign" and variable is not None:
            variable[chooser.choice([1, ...])] = x[2] * 0.5
            continue
        if kind == "cond" and depth < DEEPEST:
            result = tfbuf.cond(x[0] > y[1], inner(variable), inner(variable), x)
        elif kind == "grad" and depth < DEEPEST:
            result = tfbuf.grad(lambda x, fn=inner(None): fn(x).sum() * x.sum())(x * 1)  # noqa: B008
        elif kind == "call" and depth < DEEPEST:
            result = wrap(inner(variable))(x * 1)
        else:
            result = chooser.choice(PURE_STEPS)(x, y)
        values.append(result)
        own.append(result)
    return values[-1] + chooser.choice(values)


def results_of(seed, traced):
    """Three steps, each with the first and second derivatives for all that the program reads."""
    wrap = {
        part: tfbuf.function if part == traced else lambda fn: fn
        for part in ("calls", "program", "step")
    }
    generator = np.random.default_rng(seed)
    variable = tfbuf.Variable(generator.normal(size=3))
    watched, constant = (tfbuf.asarray(generator.normal(size=3)) for _ in range(2))

    @wrap["program"]
    def run(x):
        return program(seed, [x, variable, watched, constant], variable, wrap["calls"])

    @wrap["step"]
    def step(x):
        sources = [x, variable, watched]
        with tfbuf.GradientTape() as outer:
            with tfbuf.GradientTape() as tape:
                outer.watch(sources), tape.watch(sources)
                y = run(x)
            slopes = tape.gradient(y, sources, unconnected_gradients="zero")
            size = sum((slope * slope).sum() for slope in slopes)
        return y, *slopes, *outer.gradient(size, sources, unconnected_gradients="zero")

    results = []
    for _ in range(3):
        results += step(tfbuf.asarray(generator.normal(size=3)))
        watched[...] = generator.normal(size=3)
    return [result.tolist() for result in (*results, variable)]


@pytest.mark.parametrize("seed", range(60))
def test_tracing_changes_no_value_or_gradient(seed):
    expected = results_of(seed, None)
    for traced in ("calls", "program", "step"):
        np.testing.assert_allclose(results_of(seed, traced), expected, atol=1e-9, err_msg=traced)
