"""What a gradient function reads besides its arguments must be what it was at the call."""

import functools
import gc
import logging
import weakref
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

import tfbuf
from tfbuf import GradientTape, Variable, asarray, errors
from tfbuf_ext.bindings.ops.dispatch import get_op

FACTORS = np.array([3.0])


def gradient_after(change, backward, **options):
    """The gradient of an identity with this gradient function, asked for after `change()`."""
    x = Variable([1.0])
    with GradientTape(**options) as tape:
        y = tfbuf.custom_gradient(lambda x: (x, backward))(x)
    change()
    return tape.gradient(y, x).item()


def refill(array):
    array[...] = 7


def torch_tensor(values):
    return pytest.importorskip("torch").tensor(values)


@pytest.mark.parametrize(
    "make",
    [
        np.array,
        asarray,
        Variable,
        lambda values: asarray(np.array(values)),
        lambda values: np.array(values * 2)[::2],
        lambda values: asarray(values, dtype="bfloat16"),
        pytest.param(torch_tensor, marks=pytest.mark.peers),
    ],
)
def test_a_refilled_array_is_read_as_it_was(make):
    array = make([3.0])
    assert gradient_after(lambda: refill(array), lambda g: g * array) == 3
    array[...] = 4
    assert gradient_after(lambda: refill(array), lambda g, by=array: g * by) == 4


def test_a_refilled_global_is_read_as_it_was(monkeypatch):
    monkeypatch.setitem(globals(), "FACTORS", np.array([3.0]))
    assert gradient_after(lambda: refill(FACTORS), lambda g: g * FACTORS) == 3
    assert gradient_after(lambda: FACTORS.fill(9), lambda g: g * FACTORS, snapshot=False) == 9


class Layer:
    __slots__ = ("__dict__", "slot")
    shared = 1.0

    def __init__(self):
        self.mask, self.scale, self.slot, self.unread = np.array([3.0]), 1.0, 1.0, 0
        self.masks, self.table = [np.ones(1)], {"rate": 1.0, "step": 0}
        self.inner = SimpleNamespace(rate=1.0)

    @property
    def scaled(self):
        return self.mask * self.scale

    def __call__(self, g):
        return self.backward(g)

    def backward(self, g):
        return g * self.scaled * self.slot * self.masks[-1] * self.table["rate"] * rate_of(self)


def rate_of(layer):
    return layer.inner.rate * layer.shared


CHANGES = {
    "mask": lambda layer: refill(layer.mask),
    "mask ": lambda layer: setattr(layer, "mask", np.array([7.0])),
    "scale": lambda layer: setattr(layer, "scale", 2.0),
    "slot": lambda layer: setattr(layer, "slot", 2.0),
    "shared": lambda layer: setattr(layer, "shared", 2.0),
    "masks": lambda layer: layer.masks.append(np.zeros(1)),
    "masks ": lambda layer: refill(layer.masks[0]),
    "table": lambda layer: layer.table.update(rate=2.0),
    "inner.rate": lambda layer: setattr(layer.inner, "rate", 2.0),
}
HARMLESS = [
    lambda layer: setattr(layer, "unread", 1),
    lambda layer: setattr(layer, "mask", np.array([3.0])),
    lambda layer: setattr(layer, "scale", float("1")),
    lambda layer: layer.table.update(step=1, more=2),
]
ROUTES = [
    lambda layer: layer,
    lambda layer: layer.backward,
    lambda layer: functools.partial(Layer.backward, layer),
    lambda layer: lambda g: layer.backward(g),
]


@pytest.mark.parametrize("route", ROUTES)
def test_any_other_change_raises_and_names_the_place(route):
    for place, change in CHANGES.items():
        layer = Layer()
        with pytest.raises(errors.FailedPreconditionError, match=f"{place.strip()}.*has changed"):
            gradient_after(functools.partial(change, layer), route(layer))
    for change in HARMLESS:
        layer = Layer()
        assert gradient_after(functools.partial(change, layer), route(layer)) == 3


def test_what_only_the_forward_function_or_a_library_reads_may_change():
    class Model:
        rate, cache, log = 2.0, 0, logging.getLogger("a model")

        def __call__(self, x):
            self.cache = self.cache + 1
            return tfbuf.custom_gradient(lambda x: (x * self.rate, backward))(x)

    def backward(g):
        model.log.debug("%s", g)
        assert g.ndim == 0  # which brings in pytest's own modules
        return g * model.rate

    model = Model()
    assert tfbuf.grad(lambda x: model(model(x)))(1.0).item() == 4


def test_a_name_that_is_bound_again_raises():
    def loss(x):
        for scale in (2.0, 3.0):
            x = tfbuf.custom_gradient(lambda x: (x * scale, lambda g: g * scale))(x)  # noqa: B023
        return x

    with pytest.raises(errors.FailedPreconditionError, match="`scale`, which has changed"):
        tfbuf.grad(loss)(1.0)


def test_a_gradient_function_may_keep_state_of_its_own():
    calls, log, latest, counts = 0, [], {"g": None}, {"calls": 0}
    scratch, total, record = np.zeros(1), np.zeros(1), SimpleNamespace(calls=0, largest=0)

    def backward(g):
        nonlocal calls
        calls += 1
        record.calls += 1
        record.largest = max(record.largest, g.item())
        counts["calls"] = counts["calls"] + 1
        log.append(len(log))
        latest["g"] = g.item()
        np.multiply(g.numpy(), 2, out=scratch)
        np.add(total, scratch, out=total)
        return g * 2

    double = tfbuf.custom_gradient(lambda x: (x * 2, backward))
    x = Variable([1.0])
    with GradientTape(persistent=True) as tape:
        y = double(double(x))
    for _ in range(2):
        assert tape.gradient(y, x).item() == 4
        assert total.item() == 6
        total[:], scratch[:], latest["g"] = 0, 0, 0
    assert (calls, record.calls, counts["calls"], log) == (4, 4, 4, [0, 1, 2, 3])


def test_a_write_reaches_the_real_buffer_even_if_that_was_cleared():
    buffer = np.ones(1)

    def backward(g):
        np.add(buffer, g.numpy(), out=buffer)
        return g

    assert gradient_after(lambda: refill(buffer), backward) == 1
    assert buffer.item() == 8


def test_only_what_others_can_change_is_copied():
    table, row, private = np.ones((1000, 100)), 3, tfbuf.ones(1000)
    batches = [np.ones(1000) for _ in range(10)]

    @tfbuf.custom_gradient
    def function(x):
        temporary = np.ones(1000)
        return x, lambda g: g * (table[row][0] * temporary[0] * batches[row].sum() / private.sum())

    before = tfbuf.stats().snapshot_bytes
    assert tfbuf.grad(function)(1.0).item() == 1
    assert tfbuf.stats().snapshot_bytes - before == table[row].nbytes + batches[row].nbytes


def test_a_registered_gradient_is_protected_too(monkeypatch):
    monkeypatch.setattr(get_op("Exp"), "gradient", None)
    factor, x = np.array([3.0]), Variable([0.0])
    tfbuf.register_gradient("Exp")(lambda op, g: g * factor)
    with GradientTape() as tape:
        y = tfbuf.exp(x)
    refill(factor)
    assert tape.gradient(y, x).item() == 3


@pytest.mark.parametrize("make", [list, np.array, asarray])
@pytest.mark.parametrize(
    "read",
    [
        lambda x, numbers: x[numbers],
        lambda x, numbers: tfbuf.take(x, numbers),
        lambda x, numbers: tfbuf.repeat(x, numbers),
        lambda x, numbers: tfbuf.tile(x, numbers),
        lambda x, numbers: tfbuf.roll(x, numbers, axis=(0, 0)),
        lambda x, numbers: x[numbers[0] :],
    ],
)
def test_indices_may_be_refilled_after_the_op(read, make):
    def gradient(change):
        x, numbers = Variable([1.0, 2.0]), make([1, 0] if read(np.ones(2), [1, 0]).size else [1, 1])
        with GradientTape() as tape:
            y = tfbuf.reshape(read(x, numbers), (-1,))
            loss = (y * tfbuf.arange(1, y.size + 1)).sum()
        change(numbers)
        return tape.gradient(loss, x).tolist()

    assert gradient(lambda numbers: numbers.__setitem__(0, 0)) == gradient(lambda numbers: None)


@dataclass
class Settings:
    scale: object
    mode: str = "fast"


def test_dataclass_arguments():
    settings = Settings(2.0)

    @tfbuf.custom_gradient
    def function(given, pair):
        assert given is settings
        return pair.scale * 2, lambda g: (None, Settings(g * 5, None))

    assert tfbuf.grad(lambda x: function(settings, Settings(x)))(1.0).item() == 5


def test_nothing_outlives_the_tape():
    class Model:
        factor = np.ones(1)

        def backward(self, g):
            return g * self.factor

    model = Model()
    references = [weakref.ref(model), weakref.ref(Model)]
    assert gradient_after(lambda: None, model.backward) == 1
    del model, Model
    gc.collect()
    assert [reference() for reference in references] == [None, None]


@pytest.mark.parametrize("is_read_forward", [False, True])
def test_a_traced_call_follows_what_its_gradient_function_reads(is_read_forward):
    factor, x = np.array([1.0]), Variable([1.0])

    @tfbuf.function
    @tfbuf.custom_gradient
    def scaled(x):
        return x * (factor if is_read_forward else 1), lambda g: g * factor

    with GradientTape():
        scaled(x)  # traced, but never differentiated
    for value in (2, 3):
        factor[:] = value
        with GradientTape() as tape:
            y = scaled(x)
        refill(factor)
        assert tape.gradient(y, x).item() == value


def test_a_traced_call_follows_a_global_that_only_its_gradient_reads(monkeypatch):
    same = tfbuf.function(tfbuf.custom_gradient(lambda x: (x, lambda g: g * FACTORS)))
    x = Variable([1.0])
    with GradientTape():
        same(x)
    for value in (4.0, 5.0):
        monkeypatch.setitem(globals(), "FACTORS", np.array([value]))
        with GradientTape() as tape:
            y = same(x)
        assert tape.gradient(y, x).item() == value
