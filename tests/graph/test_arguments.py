"""Dataclasses, changes to arguments' containers, and what the cache keeps alive."""

import copy
import dataclasses
import functools
import gc
import pickle
import types
import weakref
from collections import namedtuple

import numpy as np
import pytest

import tfbuf
from tests.support.tracing import assert_trees_equal, tensor, traces_made
from tfbuf.errors import FailedPreconditionError, InvalidArgumentError


@pytest.mark.parametrize("options", [{}, {"frozen": True}, {"slots": True}, {"kw_only": True}])
def test_dataclasses_go_in_and_come_out(options):
    @dataclasses.dataclass(**options)
    class Batch:
        pixels: object
        scale: float = 2
        doubled: object = dataclasses.field(init=False)

        def __post_init__(self):
            object.__setattr__(self, "doubled", self.pixels * 2)

    def fn(batch):
        options = (lambda: Batch(pixels=batch.doubled)), (lambda: Batch(pixels=batch.pixels))
        chosen = tfbuf.cond(batch.pixels[0] > 1, *options)
        return Batch(pixels=batch.doubled * batch.scale, scale="text"), chosen.pixels

    traced = tfbuf.function(fn)
    with traces_made() as traces:
        for pixel in (100, 1, 3):
            batch = Batch(pixels=tensor(pixel))
            result = traced(batch)
            assert type(result[0]) is Batch
            assert_trees_equal(result, fn(batch))
    assert len(traces) == 1


def test_equal_settings_of_other_types_get_their_own_traces():
    @dataclasses.dataclass(frozen=True)
    class Settings:
        scale: float

    class Keyed(types.SimpleNamespace):
        def __hash__(self):
            return 0

    traced = tfbuf.function(lambda x, settings: x * settings.scale)
    for kind in (Settings, Keyed):
        results = [traced(np.uint8([200]), kind(scale=scale)).item() for scale in (2, 2.0)]
        assert results == [144, 400]


def test_settings_are_passed_as_they_are():
    @dataclasses.dataclass(frozen=True)
    class Settings:
        size: int

        @functools.cached_property
        def table(self):
            return np.arange(self.size)

    usual = Settings(2)
    traced = tfbuf.function(lambda x, given: x * given.table + (given is usual))
    for _ in range(3):
        assert [traced(tensor(2), x).tolist() for x in (usual, Settings(2))] == [[1, 3], [0, 2]]
    assert type(usual.table) is np.ndarray


def test_gradients_have_their_dataclass():
    @dataclasses.dataclass
    class Weights:
        slope: object
        bias: object

    def loss(weights):
        return weights.slope * 3 + weights.bias**2

    for gradient in (tfbuf.function(tfbuf.grad(loss)), tfbuf.grad(tfbuf.function(loss))):
        result = gradient(Weights(np.array(1.0), np.array(2.0)))
        assert (type(result), result.slope.item(), result.bias.item()) == (Weights, 3, 4)


def test_a_dataclass_is_its_own_self():
    @dataclasses.dataclass
    class Model:
        weights: object = None

        @tfbuf.function
        def __call__(self, x):
            if self.weights is None:
                self.weights = tfbuf.ones(1) * 2
            return x * self.weights, self

    model = Model()
    for _ in range(3):
        result, same = model(tensor(3))
        assert (result.item(), model.weights.item(), same is model) == (6, 2, True)


def test_a_traced_value_in_another_kind_of_result_is_refused():
    with pytest.raises(FailedPreconditionError, match="SimpleNamespace that holds a traced value"):
        tfbuf.function(lambda x: types.SimpleNamespace(values=[x * 2]))(tensor(1))


@dataclasses.dataclass
class State:
    total: object
    history: list


def test_changes_to_the_arguments_containers_reach_the_caller():
    def step(x, state, parts):
        state.total = state.total + x
        state.history.reverse()
        parts["sum"] = parts["sum"] + parts["weight"] * x
        parts.pop("spare", None)
        return state.total

    def run(step):
        state = State(tensor(0), [tensor(1), [2]])
        history, weight = list(state.history), tfbuf.Variable([2.0])
        parts = {"sum": tensor(0), "weight": weight, "spare": 1}
        results = [step(tensor(value), state, parts) for value in (1, 2, 3, 4)]
        assert parts["weight"] is weight and list(map(id, state.history)) == list(map(id, history))
        return results, state, parts

    assert_trees_equal(run(tfbuf.function(step)), run(step))


def test_a_changed_container_cannot_be_given_twice():
    parts = {"x": tensor(1)}
    with pytest.raises(FailedPreconditionError, match="twice"):
        tfbuf.function(lambda a, b: a.update(x=a["x"] * 2) or b["x"])(parts, parts)


def test_arguments_and_results_without_end_are_refused():
    looped = State(None, [])
    looped.history.append(looped)
    doubled = [1]
    for _ in range(60):
        doubled = [doubled, doubled]
    for tree, text in [(looped, "hold themselves"), (doubled, "items")]:
        with pytest.raises(InvalidArgumentError, match=text):
            tfbuf.function(lambda _: None)(tree)
    with pytest.raises(InvalidArgumentError, match="hold themselves"):
        tfbuf.function(lambda: State(None, [history := [], history.append(history)]))()


class Model:
    def __init__(self):
        self.weights = tfbuf.Variable(np.ones(2))
        self.child = types.SimpleNamespace(parent=self, scale=2.0)

    @tfbuf.function
    def plain(self, x):
        return tfbuf.sum(self.weights * x * self.child.parent.child.scale)

    @tfbuf.function
    def custom(self, x):
        return tfbuf.custom_gradient(lambda x: (x, lambda g: g * self.child.scale))(x).sum()

    def untraced(self, x):
        return tfbuf.sum(self.weights * x)


APPLY = tfbuf.function(lambda x, function: function(x))


@pytest.mark.parametrize("transform", [lambda fn: fn, tfbuf.grad])
@pytest.mark.parametrize("name", ["plain", "custom", "argument"])
def test_the_cache_keeps_no_model_alive(name, transform):
    gc.collect()
    before, model = tfbuf.stats().live_storages, Model()
    method = (
        (lambda x, f=model.untraced: APPLY(x, f)) if name == "argument" else getattr(model, name)
    )
    for _ in range(3):
        with traces_made() as traces:
            transform(method)(np.ones(2))
    assert not traces
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert transform(twin.custom)(np.ones(2)).tolist() in (2, [2, 2])
    reference = weakref.ref(model)
    del model, method, twin
    gc.collect()
    gc.collect()  # for the traces, which the first one let go
    assert reference() is None and tfbuf.stats().live_storages == before


def test_the_cache_keeps_no_class_and_no_object_with_slots():
    class Slotted:
        __slots__ = ("weights",)

    before, model, pair = tfbuf.stats().live_storages, Slotted(), namedtuple("Pair", "x y")
    model.weights = tfbuf.Variable([2.0])
    traced = tfbuf.function(lambda pair, model: pair.x * (model.weights if model else 1))
    assert [traced(pair(tensor(3), 0), given).item() for given in (model, None)] == [6, 3]
    reference = weakref.ref(pair)
    del model, pair
    gc.collect()
    gc.collect()
    assert reference() is None and tfbuf.stats().live_storages == before


def test_an_object_at_a_dead_ones_address_gets_its_own_trace():
    class Scale:
        def __init__(self, value):
            self.read = lambda: value

    traced = tfbuf.function(lambda x, scale: x * scale.read())
    assert [traced(tensor(1), Scale(value)).item() for value in range(6)] == list(range(6))


@tfbuf.custom_gradient
def scaled_in_place(x):
    slope = tfbuf.cos(x)
    return tfbuf.sin(x), lambda g: slope.__imul__(g)


@pytest.mark.parametrize(
    "layer", [tfbuf.sin, scaled_in_place, lambda x: tfbuf.cond(x[0] > 0, tfbuf.sin, tfbuf.cos, x)]
)
def test_a_trace_under_a_tape_keeps_no_activations(layer):
    def loss(x):
        return tfbuf.sum(layer(layer(x)))

    x, traced = np.linspace(1, 2, 10_000), tfbuf.function(loss)
    expected = tfbuf.grad(loss)(x)
    before = tfbuf.stats().live_bytes
    assert_trees_equal(tfbuf.grad(traced)(x), expected, ulps=4)
    assert tfbuf.stats().live_bytes - before < x.nbytes / 10
