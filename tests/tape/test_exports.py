"""A value that a tape is recording leaves tfbuf only when the program says so."""

import copy
import hashlib
import io
import logging
import math
import pickle
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfbuf
from tfbuf import GradientTape, Variable, asarray, errors


def stored(x):
    array = np.zeros(x.shape)
    array[...] = x
    return array


def stored_element(x):
    array = np.zeros(1)
    array[0] = x.sum()
    return array


IMPLICIT = {
    "asarray": np.asarray,
    "array with a dtype": lambda x: np.array(x, dtype=np.float32),
    "array of a list": lambda x: np.array([x, x]),
    "array of scalars": lambda x: np.array([x[0], x[1]]),
    "an unusual container": lambda x: np.median(deque([x, x])),
    "assignment": stored,
    "a method of an array": lambda x: np.ones(2).dot(x),
    "a NumPy scalar": lambda x: np.float64(x[0]),
    "frombuffer": np.frombuffer,
    "math": lambda x: math.exp(x[0]),
    "math inside a predicate": lambda x: math.isnan(math.exp(x[0])),
    "fsum": math.fsum,
    "float": lambda x: float(x[0]),
    "complex": lambda x: complex(x[0]),
    "memoryview": memoryview,
    "from_buffer": lambda x: tfbuf.from_buffer(x, x.dtype),
    "DLPack": np.from_dlpack,
    "a DLPack copy": lambda x: x.__dlpack__(copy=True),
    "to": lambda x: tfbuf.to(x, "numpy"),
    "to with a copy": lambda x: tfbuf.to(x, "numpy", copy=True),
    "to of a list": lambda x: tfbuf.to([x, x], "numpy"),
    "pickle": pickle.dumps,
}
LOSING_NOTHING = {
    "numpy": lambda x: x.numpy(),
    "to_c": lambda x: x.to_c(),
    "to_handle": lambda x: x.to_handle(),
    "item": lambda x: x[0].item(),
    "tolist": lambda x: x.tolist(),
    "printing": lambda x: (str(x), repr(x), f"{x[0]:.3f} {x}"),
    "percent formatting": lambda x: "%f %.2e" % (x[0], x[1]),  # noqa: UP031
    "logging": lambda x: logging.LogRecord("", 0, "", 0, "%f", (x[0],), None).getMessage(),
    "math's predicates": lambda x: [(math.isnan(y), math.isfinite(y), math.floor(y)) for y in x],
    "NumPy's assertions": lambda x: np.testing.assert_allclose(x, [1, 4]),
    "pytest's approx": lambda x: (x == pytest.approx([1, 4]), x[0] == pytest.approx(1)),
    "truth": lambda x: bool(x[0]),
    "int": lambda x: int(x[0]),
    "integers": lambda x: (np.asarray(x, dtype=int), np.asarray(x.argmax()), np.asarray(x > 0)),
    "stop_gradient": lambda x: np.asarray(tfbuf.stop_gradient(x)),
    "a constant": lambda x: np.asarray(tfbuf.ones_like(x)),
    "raw bytes": lambda x: (io.BytesIO().write(x), hashlib.sha256(x)),
    "explain": lambda x: tfbuf.explain(x, "numpy"),
    "NumPy's predicates": lambda x: (np.allclose(x, x), np.isnan(x), np.shape(x)),
}


@pytest.mark.parametrize("export", IMPLICIT.values(), ids=IMPLICIT)
def test_an_implicit_export_raises_only_while_the_tape_records(export):
    weights = Variable([1.0, 2.0])
    with GradientTape() as tape:
        y = weights * weights
        with pytest.raises(errors.Error, match=r"drop the gradient.*stop_gradient"):
            export(y)
        with tape.stop_recording():
            export(y)
    export(y)
    assert tape.gradient(y, weights).tolist() == [2, 4]


@pytest.mark.parametrize("export", [stored_element, lambda x: np.fromiter(x, float)])
def test_numpy_gives_our_error_as_the_cause_of_its_own(export):
    with GradientTape(), pytest.raises(ValueError) as caught:
        export(Variable([1.0]))
    assert "drop the gradient" in str(caught.value.__cause__)


@pytest.mark.parametrize("read", LOSING_NOTHING.values(), ids=LOSING_NOTHING)
def test_reading_a_recorded_value_on_purpose_is_allowed(read):
    def loss(x):
        y = x * x
        read(y)
        return y.sum()

    assert tfbuf.grad(loss)(np.array([1.0, 2.0])).tolist() == [2, 4]


def test_a_variable_can_be_saved_but_not_computed_with(tmp_path):
    weights = Variable([1.0, 2.0])
    with GradientTape():
        assert pickle.loads(pickle.dumps(weights)).tolist() == [1, 2]
        tfbuf.io.save(tmp_path / "weights.npy", weights)
        tfbuf.io.save(tmp_path / "more.safetensors", {"twice": weights * 2})
        with pytest.raises(TypeError, match="drop the gradient"):
            np.asarray(weights)


@pytest.mark.parametrize("trip", [tfbuf.from_dlpack, asarray, copy.copy, copy.deepcopy])
def test_our_own_round_trips_keep_the_gradient(trip):
    assert tfbuf.grad(lambda x: x * trip(x))(3.0).item() == 6


@pytest.mark.parametrize("export", [math.exp, lambda x: np.asarray(x * 2), np.i0])
def test_a_worker_cannot_export_what_the_tape_gave_it(export):
    with ThreadPoolExecutor(1) as pool, pytest.raises(TypeError, match="drop the gradient"):
        tfbuf.grad(lambda x: x * pool.submit(export, x).result())(1.0)


@pytest.mark.peers
@pytest.mark.parametrize(
    ("module", "export"),
    [
        ("torch", lambda torch, x: torch.from_dlpack(x)),
        ("torch", lambda torch, x: torch.tensor(x)),
        ("torch", lambda torch, x: torch.as_tensor(x)),
        ("torch", lambda torch, x: tfbuf.to(x, "torch")),
        ("jax.numpy", lambda jnp, x: jnp.asarray(x)),
        ("jax.numpy", lambda jnp, x: jnp.from_dlpack(x)),
        ("scipy.linalg", lambda linalg, x: linalg.solve(np.eye(2), x)),
        ("scipy.special", lambda special, x: special.erfcx(x)),
    ],
)
def test_other_frameworks_cannot_take_a_recorded_value(module, export):
    library = pytest.importorskip(module)
    with pytest.raises(errors.Error, match="drop the gradient"):
        tfbuf.grad(lambda x: asarray(export(library, x * x)).sum())(np.ones(2, np.float32))


# In users' own rules


@tfbuf.custom_gradient
def sine_kept(x):
    slope = np.cos(np.asarray(x))
    return np.sin(np.asarray(x)), lambda g: g * slope


@tfbuf.custom_gradient
def sine_again(x):
    return math.sin(x), lambda g: g * math.cos(x)


@tfbuf.custom_gradient
def sine_in_ops(x):
    return np.sin(np.asarray(x)), lambda g: g * tfbuf.cos(x)


@pytest.mark.parametrize("sine", [sine_kept, sine_again, sine_in_ops])
def test_a_custom_gradient_may_export_but_not_hide_a_second_order(sine):
    assert tfbuf.grad(sine)(1.0).item() == pytest.approx(math.cos(1))
    assert tfbuf.jvp(sine, (1.0,), (2.0,))[1].item() == pytest.approx(2 * math.cos(1))
    if sine is sine_in_ops:
        assert tfbuf.hessian(sine)(1.0).item() == pytest.approx(-math.sin(1))
    else:
        with pytest.raises(LookupError, match="computed outside tfbuf"):
            tfbuf.hessian(sine)(1.0)


def test_a_linear_map_that_numpy_applies_has_higher_orders():
    matrix = np.array([[1.0, 2.0]])
    apply = tfbuf.custom_gradient(lambda x: (matrix.dot(x), lambda g: matrix.T @ g))
    second = tfbuf.hessian(lambda x: (apply(x) ** 2).sum())(np.ones(2))
    assert second.tolist() == (2 * matrix.T @ matrix).tolist()


def test_numpy_functions_that_we_lack_work_in_a_custom_gradient():
    bessel = tfbuf.custom_gradient(lambda x: (np.i0(x), lambda g: 2 * g))
    assert tfbuf.grad(bessel)(0.0).item() == 2


def test_a_tape_inside_a_custom_gradient_is_still_guarded():
    body = tfbuf.custom_gradient(lambda x: (tfbuf.grad(lambda y: y * float(y))(x), lambda g: g))
    with pytest.raises(TypeError, match="drop the gradient"):
        tfbuf.grad(body)(1.0)


def test_a_custom_gradient_does_not_answer_for_a_variable_that_it_exports():
    x, weight = Variable(1.0), Variable(3.0)
    scaled = tfbuf.custom_gradient(lambda x: (x * float(weight), lambda g: g * 3))
    with GradientTape(persistent=True) as tape:
        y = scaled(x)
    assert tape.gradient(y, x).item() == 3
    with pytest.raises(ValueError, match="pass it as a positional argument"):
        tape.gradient(y, weight)
