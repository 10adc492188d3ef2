"""Ops written in Python that read recorded values which are not their inputs."""

import numpy as np
import pytest

import tfbuf
from tfbuf import GradientTape, Variable, errors

FACTOR = {}


@pytest.fixture(scope="module", autouse=True)
def op():
    tfbuf.register_op("TimesOuter", inputs="x: double", outputs="y: double")(
        lambda x: x * FACTOR.pop("read")()
    )
    tfbuf.register_gradient("TimesOuter")(lambda op, upstream: upstream * 3)


def recorded(read, is_variable):
    x, weight = Variable([1.0, 2.0]), Variable(3.0)
    with GradientTape(persistent=True) as tape:
        outer = weight if is_variable else weight * 1
        FACTOR["read"] = lambda: read(outer)
        y = tfbuf.execute("TimesOuter", x) + weight
    assert y.tolist() == [6, 9]
    assert tape.gradient(y, x).tolist() == [3, 3]
    return tape, y, weight


@pytest.mark.parametrize("is_variable", [True, False])
@pytest.mark.parametrize(
    "read", [lambda w: w, lambda w: w[None], tfbuf.linalg.vector_norm, np.asarray, float]
)
def test_only_the_gradient_that_would_be_dropped_raises(read, is_variable):
    tape, y, weight = recorded(read, is_variable)
    with pytest.raises(errors.FailedPreconditionError, match=r"TimesOuter.*pass it as an input"):
        tape.gradient(y, weight)


@pytest.mark.parametrize("read", [tfbuf.stop_gradient, lambda w: w.numpy(), lambda w: w.item()])
def test_an_explicit_constant_is_allowed(read):
    tape, y, weight = recorded(read, True)
    assert tape.gradient(y, weight).item() == 2
