"""A traced function follows the Python state that it reads, and no other."""

import argparse
import array
import collections
import contextlib
import contextvars
import copy
import cProfile
import ctypes
import dataclasses
import enum
import functools
import gc
import logging
import operator
import os
import sys
import threading
import time
import types
import warnings
import weakref

import numpy as np
import pytest

import tfbuf
from tests.support.tracing import tensor, traces_made

RATE = 1.0
pytestmark = pytest.mark.filterwarnings("error")


class Box:
    def __init__(self, **attributes):
        vars(self).update(attributes)


class Slotted:
    __slots__ = ("scale",)


class Mode(enum.Enum):
    SINGLE = 1
    DOUBLE = 2


def rate():
    return RATE


# Each gives a function of one tensor, and a function that changes what it returns.
CASES = {}


def case(make):
    CASES[make.__name__] = make
    return make


def holder_case(name, make, read, change):
    def build():
        holder = make()
        return (lambda x: x * read(holder)), (lambda: change(holder))

    CASES[name] = build


def set_scale(holder):
    holder.scale = 3.0


def set_first(holder):
    holder[0] = 3


def slotted():
    holder = Slotted()
    holder.scale = 2.0
    return holder


def thread_local():
    holder = threading.local()
    holder.scale = 2.0
    return holder


def scale_class():
    return type("Scaled", (), {"scale": 2.0})


for name, make in {
    "attribute": lambda: Box(scale=2.0),
    "slot": slotted,
    "namespace": lambda: types.SimpleNamespace(scale=2.0),
    "argparse": lambda: argparse.Namespace(scale=2.0),
    "thread-local": thread_local,
    "class": scale_class,
    "attribute that hides the class's": lambda: scale_class()(),
}.items():
    holder_case(name, make, lambda holder: holder.scale, set_scale)

for name, make in {
    "list": lambda: [2],
    "dict": lambda: {0: 2},
    "deque": lambda: collections.deque([2]),
    "OrderedDict": lambda: collections.OrderedDict({0: 2}),
    "UserDict": lambda: collections.UserDict({0: 2}),
    "ChainMap": lambda: collections.ChainMap({}, {0: 2}),
    "bytearray": lambda: bytearray([2]),
    "array.array": lambda: array.array("d", [2]),
    "ctypes": lambda: (ctypes.c_int * 1)(2),
    "objects": lambda: np.array([2], object),
}.items():
    holder_case(name, make, lambda holder: holder[0], set_first)

for name, make in {
    "array": lambda: np.ones(2),
    "strided array": lambda: np.ones(4)[::2],
    "column-major array": lambda: np.ones((2, 2)).T,
    "big-endian array": lambda: np.ones(2, ">f8"),
    "list as an operand": lambda: [1.0, 1.0],
}.items():
    holder_case(name, make, lambda holder: holder, set_first)

for name, row in {
    "NumPy's sum": (lambda: np.ones(2), lambda a: a.sum(), set_first),
    "length": (lambda: [0], lambda a: len(a), lambda a: a.append(0)),
    "shape": (lambda: np.ones(4), lambda a: a.shape[0], lambda a: a.resize(2, refcheck=False)),
    "membership": (set, lambda a: 1 + ("on" in a), lambda a: a.add("on")),
    "default": (dict, lambda a: a.get("scale", 2), lambda a: a.update(scale=3)),
    "hasattr": (Box, lambda a: 1 + hasattr(a, "scale"), set_scale),
    "getattr": (Box, lambda a: getattr(a, "scale", 1), set_scale),
    "computed name": (lambda: Box(scale=2), lambda a: getattr(a, "SCALE".lower()), set_scale),
    "vars": (lambda: Box(other=2), lambda a: sum(vars(a).values()), set_scale),
    "copy": (lambda: Box(scale=2), lambda a: copy.copy(a).scale, set_scale),
    "nested": (
        lambda: {"a": [Box(scale=2)]},
        lambda a: a["a"][0].scale,
        lambda a: set_scale(*a["a"]),
    ),
    "base class": (lambda: scale_class()(), lambda a: a.scale, lambda a: set_scale(type(a))),
    "zero's sign": (lambda: [0.0], lambda a: a[0], lambda a: a.__setitem__(0, -0.0)),
    "enum": (lambda: [Mode.SINGLE], lambda a: a[0].value, lambda a: a.insert(0, Mode.DOUBLE)),
    "context": (lambda: contextvars.ContextVar("v"), lambda a: a.get(2), lambda a: a.set(3)),
    "order": (
        lambda: collections.OrderedDict(a=1, b=2),
        lambda a: next(iter(a.values())),
        lambda a: a.move_to_end("a"),
    ),
    "field named size": (
        lambda: [collections.namedtuple("Sized", "size")(2)],
        lambda a: a[0].size,
        lambda a: a.insert(0, a[0]._replace(size=3)),
    ),
    "another variable": (
        lambda: Box(w=tfbuf.Variable(2.0)),
        lambda a: a.w,
        lambda a: setattr(a, "w", tfbuf.Variable(3.0)),
    ),
    "transposed": (
        lambda: Box(w=np.array([[1.0, 2], [3, 4]])),
        lambda a: a.w,
        lambda a: setattr(a, "w", a.w.T),
    ),
    "cached object": (
        lambda: functools.cache(lambda: Box(scale=2)),
        lambda a: a().scale,
        lambda a: set_scale(a()),
    ),
    "event": (threading.Event, lambda a: 1 + a.is_set(), threading.Event.set),
    "record": (lambda: np.ones(1, "f8,f8")[0], lambda a: a[0], set_first),
    "attrgetter": (
        lambda: (operator.attrgetter("scale"), Box(scale=2)),
        lambda a: a[0](a[1]),
        lambda a: set_scale(a[1]),
    ),
    "attribute of a traced function": (
        lambda: tfbuf.function(abs),
        lambda a: getattr(a, "scale", 1),
        set_scale,
    ),
    "another class": (
        lambda: scale_class()(),
        lambda a: a.scale,
        lambda a: setattr(a, "__class__", type("Other", (), {"scale": 3})),
    ),
    "key that is a parameter": (
        lambda: {"a": 2, 0: 2},
        lambda a: (look := lambda key: a[key])("a") * look(0),
        set_first,
    ),
    "another function": (
        lambda: Box(f=lambda: 2),
        lambda a: a.f(),
        lambda a: setattr(a, "f", lambda: 3),
    ),
}.items():
    holder_case(name, *row)


@case
def global_of_a_callee():
    return (lambda x: x * rate()), (lambda: globals().update(RATE=RATE + 1))


@case
def global_by_name():
    return (lambda x: x * globals()["RATE"]), (lambda: globals().update(RATE=RATE + 1))


@case
def own_module():
    return (lambda x: x * sys.modules[__name__].RATE), (lambda: globals().update(RATE=RATE + 1))


@case
def attribute_of_a_module():
    def fn(x):
        import tests.support.tracing

        return x * getattr(tests.support.tracing, "SCALE", 1)

    module = sys.modules["tests.support.tracing"]
    return fn, lambda: vars(module).update(SCALE=vars(module).get("SCALE", 1) + 1)


@case
def environment():
    def change():
        os.environ["TFBUF_TEST_SCALE"] = os.environ.get("TFBUF_TEST_SCALE", "1") + "1"

    return (lambda x: x * len(os.getenv("TFBUF_TEST_SCALE", "1"))), change


@case
def name_bound_to_another_tensor():
    weights = tensor(2)

    def change():
        nonlocal weights
        weights = weights + 1

    return (lambda x: x * weights), change


@case
def default_argument():
    table = np.ones(2)
    return (lambda x, table=table: x * table), (lambda: set_first(table))


@case
def partial_of_a_method_with_a_property():
    class Model:
        hidden = 2.0
        scale = property(lambda self: self.hidden)

        def apply(self, factor, x):
            return x * self.scale * factor

    model = Model()
    return functools.partial(model.apply, 2), lambda: setattr(model, "hidden", 3.0)


@case
def operator_of_a_class():
    table = [2]

    class Scale:
        def __call__(self, x):
            return self @ x

        def __matmul__(self, x):
            return x * table[0]

    return Scale(), lambda: set_first(table)


@case
def weak_references():
    box = Box(scale=2)
    reference, proxy = weakref.ref(box), weakref.proxy(other := Box(scale=2))
    return (lambda x: x * reference().scale * proxy.scale), lambda: (box, set_scale(other))


@case
def within_transforms_branches_and_other_traces():
    box = Box(scale=2.0)
    inner = tfbuf.function(lambda x: tfbuf.cond(x[0] > 0, lambda: x * x * box.scale, lambda: x))
    return tfbuf.grad(lambda x: inner(x).sum()), lambda: set_scale(box)


@case
def custom_gradient_inside():
    box = Box(scale=2.0)
    scaled = tfbuf.custom_gradient(lambda x: (x, lambda g: g * box.scale))
    return tfbuf.grad(lambda x: scaled(x).sum()), lambda: set_scale(box)


@case
def context_manager():
    box = Box(scale=2.0)

    @contextlib.contextmanager
    def scale():
        yield box.scale

    def fn(x):
        with scale() as factor:
            return x * factor

    return fn, lambda: set_scale(box)


@pytest.mark.parametrize("under_tape", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_a_change_is_seen_and_costs_one_trace(name, under_tape):
    fn, change = CASES[name]()
    traced, x = tfbuf.function(fn), tensor(1, 2)
    seen = []
    for _ in range(2):
        expected = repr(fn(x).tolist())
        with tfbuf.GradientTape() if under_tape else contextlib.nullcontext():
            results = [traced(x) for _ in range(2)]
            with traces_made() as traces:
                results.append(traced(x))
        assert [repr(result.tolist()) for result in results] == [expected] * 3
        assert not traces
        seen.append(expected)
        change()
    assert seen[0] != seen[1]


@pytest.mark.peers
@pytest.mark.parametrize("use", [lambda t: t, lambda t: t.sum().item(), lambda t: t.numpy()])
def test_a_torch_tensor(use):
    import torch

    weights = torch.ones(2, dtype=torch.float64)
    traced = tfbuf.function(lambda x: x * use(weights))
    for _ in range(3):
        for _ in range(3):
            assert traced(tensor(1, 2)).tolist() == (tensor(1, 2) * use(weights)).tolist()
        weights += 1


@pytest.mark.peers
def test_a_torch_gradient():
    import torch

    weights = torch.ones(1, requires_grad=True)
    traced = tfbuf.function(lambda x: x * weights.grad)
    for scale in (1, 2, 3):
        weights.grad = None
        (weights * scale).backward()
        assert [traced(tensor(1)).item() for _ in range(3)] == [scale] * 3


@pytest.mark.peers
def test_a_tensorflow_variable():
    import tensorflow as tf

    weights = tf.Variable([1.0], dtype=tf.float64)
    traced = tfbuf.function(lambda x: x * weights)
    for value in (1, 2, 3):
        weights.assign([value])
        assert [traced(tensor(2)).item() for _ in range(3)] == [2 * value] * 3


@pytest.mark.parametrize("kind", ["custom", "registered"])
def test_a_gradient_that_is_traced_later_follows_its_state_too(kind):
    box = Box(scale=2.0)
    if kind == "custom":
        fn = tfbuf.custom_gradient(lambda x: (x, lambda g: g * box.scale))
    else:
        tfbuf.register_op("GuardedCopy", inputs="x: double", outputs="y: double")(lambda x: x)
        tfbuf.register_gradient("GuardedCopy")(lambda op, g: g * box.scale)
        fn = functools.partial(tfbuf.execute, "GuardedCopy")
    for slope in (tfbuf.grad(tfbuf.function(fn)), tfbuf.function(tfbuf.grad(fn))):
        for box.scale in (2.0, 2.0, 2.0, 3.0, 3.0):
            assert slope(np.array(1.0)).item() == box.scale


class Busy:
    """Has effects and scratch space, none of which reaches its result."""

    def __init__(self):
        self.calls, self.step, self.log, self.scale = 0, 0, [], 2.0
        self.config = {"model": {"scale": 3.0}, "step": 0, "lines": []}
        self.counts, self.lines = collections.Counter(), collections.defaultdict(list)
        self.data, self.last = np.zeros(4), None

    def prepare(self, x):
        self.hidden = x * self.scale

    @tfbuf.function
    def __call__(self, x, name="a"):
        self.calls += 1
        self.counts[name] += 1
        self.log.append(name)
        self.lines[name].append(1)
        self.config["lines"].append(1)
        logging.getLogger(__name__).warning("tracing %s", name)
        print(name, file=sys.stderr)
        self.size, self.last = x.shape[0], x
        self.prepare(getattr(tfbuf, "EXP".lower())(tfbuf.log(x)) * 0 + x)
        copy.copy(types.SimpleNamespace())
        noise = (np.random.default_rng(0).random() + np.random.RandomState(0).rand()) * 0
        return self.hidden * self.config["model"]["scale"] * self.size + len(self.data) + noise


def test_state_that_cannot_matter_causes_no_trace():
    busy = Busy()
    for step in range(12):
        busy.step = busy.config["step"] = busy.data[0] = step
        busy.log.append(step)
        with traces_made() as traces:
            assert busy(tensor(1)).tolist() == [10]
            assert busy(tensor(1, 2)).tolist() == [16, 28]
        assert step < 3 or not traces


def test_flags_that_come_back_find_their_traces():
    box = Box()
    traced = tfbuf.function(lambda x: x * 2 if box.training else x * box.mode.value)
    with traces_made() as traces:
        for box.training, box.mode in [(True, Mode.DOUBLE), (False, Mode.SINGLE)] * 10:
            assert traced(tensor(1)).item() == 1 + box.training
    assert len(traces) == 2


def test_traces_for_old_tensors_are_dropped():
    box, before = Box(), tfbuf.stats().live_storages
    traced = tfbuf.function(lambda x: x * box.weights)
    for value in range(6):
        box.weights = tensor(value)
        assert traced(tensor(1)).item() == value
    assert tfbuf.stats().live_storages - before == 1


@dataclasses.dataclass(frozen=True)
class Settings:
    scale: float


@pytest.mark.parametrize(
    ("make_call", "cause"),
    [
        (lambda box, f: lambda step: (setattr(box, "scale", step), f(tensor(1), 0)), "box.scale"),
        (lambda box, f: lambda step: f(tensor(1), step), "argument 1 was 7, and is now 8"),
        (lambda box, f: lambda step: f(tensor(1), Settings(step)), r"was Settings\(scale=7\)"),
        (lambda box, f: lambda step: f(tfbuf.ones(step), 0), r"shape \(8,\)"),
    ],
)
def test_it_says_once_why_it_keeps_tracing(make_call, cause):
    box = Box(scale=1)
    call = make_call(box, tfbuf.function(lambda x, _: x * box.scale))
    with pytest.warns(RuntimeWarning, match=f"keeps being traced again.*{cause}") as caught:
        for step in range(30):
            call(step)
    assert [warning.filename for warning in caught] == [__file__]


def test_rare_changes_and_many_instances_are_no_cause_to_warn():
    class Layer(Box):
        @tfbuf.function
        def __call__(self, x):
            return x * self.scale

    layers, x = [Layer(scale=1) for _ in range(20)], tensor(1)
    with warnings.catch_warnings(action="error"):
        for layers[0].scale in range(12):
            assert [layer(x).item() for layer in layers] == [layers[0].scale] + [1] * 19


def test_a_profiler_goes_on_hearing_calls():
    box = Box(scale=2.0)

    def noted(x):
        return x * box.scale

    traced = tfbuf.function(noted)
    with cProfile.Profile() as profile:
        traced(tensor(1))
        rate()
    names = {getattr(entry.code, "co_name", None) for entry in profile.getstats()}
    assert {"noted", "rate"} <= names
    set_scale(box)
    assert traced(tensor(1)).item() == 3


def test_code_that_takes_the_profile_function_is_traced_at_each_call():
    box = Box(scale=2.0)

    def read():
        return box.scale

    traced = tfbuf.function(lambda x: sys.setprofile(None) or x * read())
    for box.scale in (2.0, 3.0):
        assert traced(tensor(1)).item() == box.scale


def test_too_much_state_is_not_guarded(monkeypatch):
    from tfbuf.graph.state import reachable

    monkeypatch.setattr(reachable, "MAX_ARRAY_BYTES", 100)
    table, spread = np.ones(20), np.broadcast_to(2.0, (10**6, 10**6))
    assert tfbuf.function(lambda x: x * spread[0, 0])(tensor(1)).item() == 2
    traced = tfbuf.function(lambda x: x * table[0])
    with pytest.warns(RuntimeWarning, match=r"such as table.*asarray"):
        for table[0] in range(12):
            assert traced(tensor(1)).item() == table[0]


def test_the_collectors_callbacks_are_no_part_of_the_function():
    times = []
    gc.callbacks.append(lambda *_: times.append(time.perf_counter()))
    try:
        traced = tfbuf.function(lambda x: (gc.collect(0), x)[1])
        with traces_made() as traces:
            for _ in range(4):
                traced(tensor(1))
    finally:
        gc.callbacks.pop()
    assert times and len(traces) <= 2
