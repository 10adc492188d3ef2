"""Signatures, the cache, results, captured values, nesting, text and threads."""

import gc
import math
import weakref
from collections import defaultdict, namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfbuf
from tests.support.tracing import check_traced, tensor
from tfbuf.errors import InvalidArgumentError


def counting(fn, **options):
    traces = []

    def counted(*args, **kwargs):
        traces.append(1)
        return fn(*args, **kwargs)

    return tfbuf.function(counted, **options), traces


def test_traces_once_for_each_dtype_and_shape():
    f, traces = counting(lambda x: x + 1)
    for x in (tensor(1, 2), tensor(3, 4), np.array([5.0, 6]), tensor(1, 2, 3, 4)[::2]):
        assert f(x).tolist() == (x + 1).tolist()
    assert len(traces) == 1
    f(tensor(1, 2, 3)), f(tensor(1, 2, dtype="float32")), f(x=tensor(1, 2))
    assert len(traces) == 4


def test_static_arguments_that_compare_equal_are_told_apart():
    f, traces = counting(lambda x, k: repr(k))
    statics = [1, 1.0, True, 0.0, -0.0, 0, False, 1j, complex(0, -0.0), 0j, math.nan, None, "1"]
    statics += [b"1", np.float32(1), np.float64(1), np.int8(1), (1,), (1.0,), [1], slice(1)]
    statics += [
        slice(True),
        frozenset([1]),
        frozenset([1.0]),
        {1: 0},
        {1.0: 0},
        ((1,), 2),
        (1, (2,)),
    ]
    for _ in range(2):
        assert [f(tensor(1), k) for k in statics] == list(map(repr, statics))
    f(tensor(1), float("nan"))
    assert len(traces) == len(statics)


def test_the_cache_is_bounded():
    f, traces = counting(lambda x, k: x * k, max_traces=3)
    before = tfbuf.stats().live_storages
    for k in range(2, 50):
        assert f(tensor(1), k).item() == k
    gc.collect()
    assert tfbuf.stats().live_storages - before == 3
    f(tensor(1), 49), f(tensor(1), 2)
    assert len(traces) == 49


def test_containers():
    Pair = namedtuple("Pair", "left right")

    def fn(tree, *, scale):
        total = tree["a"][0] + tree["a"][1].left * scale
        return {"total": total, "rest": [Pair(-total, None), "text", 3, np.ones(2)], "empty": ()}

    result = tfbuf.function(fn)({"a": [tensor(1), Pair(np.array([2.0]), "x")]}, scale=tensor(3))
    assert list(result) == ["total", "rest", "empty"]
    pair, text, three, ones = result["rest"]
    assert (result["total"].item(), pair.left.item(), pair.right) == (7, -7, None)
    assert (text, three, ones.tolist(), result["empty"]) == ("text", 3, [1, 1], ())
    assert tfbuf.function(lambda: None)() is None


@pytest.mark.parametrize("nested", [False, True])
def test_results_share_memory_with_nothing(nested):
    captured = tensor(7, 8)

    @tfbuf.function
    def f(x):
        y = x * 2
        spread = tfbuf.broadcast_to(y[0], (2,))
        return x, x[::-1], x * 1, y, y, y[::-1], captured, tfbuf.ones(2), spread

    def overwrite_each(x):
        results = f(x)
        for number, result in enumerate(results):
            result[...] = number
        return results

    run = tfbuf.function(overwrite_each) if nested else overwrite_each
    x = tensor(1, 2)
    assert [result.tolist() for result in run(x)] == [[n, n] for n in range(9)]
    assert (x.tolist(), captured.tolist(), f(x)[7].tolist()) == ([1, 2], [7, 8], [1, 1])


def test_captured_tensors_are_read_at_each_call_and_so_are_arrays():
    live, array = tensor(1), np.array([10.0])
    f = tfbuf.function(lambda x: x + live + array)
    assert f(tensor(100)).item() == 111
    live[0], array[0] = 2, 20
    assert f(tensor(100)).item() == 122


def test_an_array_that_changes_during_the_trace_is_frozen_at_each_use():
    def fn(x):
        array = np.zeros(2)
        shared = tfbuf.asarray(array)
        own = tfbuf.zeros(2)
        for step in range(3):
            array[0] = step
            own.numpy()[1] += 1
            x = x * 2 + shared + shared[::-1] * own
        return x

    check_traced(fn, tensor(1, 2))


def test_what_depends_on_no_input_can_be_read():
    def fn(x):
        count = int(tfbuf.sum(tfbuf.arange(3)))
        return tfbuf.execute("Reshape", x[:count], tfbuf.execute("Shape", x) - 1)

    check_traced(fn, tensor(1, 2, 3, 4))


def test_methods_and_nesting():
    class Scaler:
        def __init__(self, factor):
            self.factor = factor

        @tfbuf.function(max_traces=4)
        def apply(self, x):
            """Scales."""
            return x * self.factor

    two, three = Scaler(2), Scaler(3)
    assert (Scaler.apply.__name__, two.apply.__doc__) == ("apply", "Scales.")
    outer = tfbuf.function(lambda x: two.apply(x) + three.apply(np.ones(1)))
    assert (outer(tensor(5)).item(), three.apply(tensor(5)).item()) == (13, 15)
    assert outer.trace(tensor(5)).op_names() == ["Mul", "AddV2"]


def test_text():
    weight = tfbuf.Variable([1.0, 2.0])

    @tfbuf.function
    def step(x):
        weight.assign(tfbuf.tanh(x * 2))
        return x.sum()

    assert str(step.trace(tensor(1, 2))).splitlines() == [
        "step(%0: float64[2]) reading (%1: float64[2]):",
        "  %2: float64[] = 2.0",
        "  %3: int64[1] = 0",
        "  %4: float64[] = Sum(%0, %3)  # Sum_2",
        "  fused:",
        "    %5: float64[2] = Mul(%0, %2)  # Mul_0",
        "    %6: float64[2] = Tanh(%5)  # Tanh_1",
        "  assign %6",
        "  return %4",
    ]
    assert weight.tolist() == [1, 2]


@pytest.mark.parametrize("first_call_fails", [False, True])
def test_an_error_names_its_node_and_assigns_nothing(first_call_fails):
    count = tfbuf.Variable(0)

    @tfbuf.function
    def f(x, y):
        count.assign_add(1)
        return (x + 1) ** y, tfbuf.take(x, y)

    x = tensor(1, 2, dtype="int64")
    calls = 0 if first_call_fails else 1
    for _ in range(calls):
        f(x, tensor(0, 1, dtype="int64"))
    with pytest.raises(ValueError, match=r"node 'Pow_\d+'.*negative power"):
        f(x, tensor(-1, 1, dtype="int64"))
    with pytest.raises(IndexError) as caught:
        f(x, tensor(5, 1, dtype="int64"))
    assert "TfbufNumpyTake_" in caught.value.__notes__[0]
    assert count.item() == calls
    del caught


def test_an_error_in_the_trace_leaves_no_state():
    x = tensor(1, 2)
    with pytest.raises(ValueError, match=r"\(2,\).*\(3,\)|\[2\].*\[3\]"):
        tfbuf.function(lambda x: x + tfbuf.ones(3))(x)
    assert (x + 1).tolist() == [2, 3]


def test_bad_arguments():
    loop = []
    loop.append(loop)
    f = tfbuf.function(lambda x: x)
    for call, text in [
        (lambda: tfbuf.function(3), "not callable"),
        (lambda: tfbuf.function(abs, max_traces=0), "max_traces"),
        (lambda: tfbuf.function(abs, skip_passes=["fuse"]), "no pass is named 'fuse'"),
        (lambda: f({1, 2}), "hashable, not set"),
        (lambda: f(loop), "nested too deeply"),
    ]:
        with pytest.raises(InvalidArgumentError, match=text):
            call()


def test_a_trace_keeps_no_argument():
    f = tfbuf.function(lambda x: tfbuf.sum(x * x))
    array = np.ones(3)
    reference = weakref.ref(array)
    f(array), tfbuf.grad(f)(array)
    del array
    assert reference() is None


def test_a_users_op_runs_once_for_each_use_and_must_keep_its_shape():
    seen = []

    @tfbuf.register_op("TracedPositives", inputs="x: double", outputs="y: double")
    def positives(x):
        seen.append(x.tolist())
        return x[x > 0]

    @tfbuf.function
    def f(x):
        tfbuf.execute("TracedPositives", x)
        return tfbuf.execute("TracedPositives", x)

    f.trace(tensor(1, -1))
    seen.clear()
    assert f(tensor(-1, 2)).tolist() == [2]
    assert seen == [[-1, 2]] * 2
    with pytest.raises(ValueError, match=r"TracedPositives_0.*traced with shape"):
        f(tensor(1, 2))


def test_threads_trace_call_and_differentiate_one_function():
    weight = tfbuf.Variable(np.float64(0.5))

    def fn(x):
        for _ in range(10):
            x = tfbuf.tanh(x * weight + tfbuf.sort(x))
        return tfbuf.cond(x[0] > 0, lambda: x.sum(), lambda: x.max())

    f = tfbuf.function(fn, max_traces=5)

    def work(seed):
        random = np.random.default_rng(seed)
        for _ in range(5):
            x = tfbuf.asarray(random.normal(size=random.choice([3, 4, 5000])))
            assert f(x).item() == fn(x).item()
            np.testing.assert_allclose(tfbuf.grad(f)(x).numpy(), tfbuf.grad(fn)(x).numpy())

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))


def test_the_factory_of_a_defaultdict_is_part_of_the_signature():
    shifted = tfbuf.function(lambda options: options["x"] + options["shift"])
    for shift in (1, 2):
        assert shifted(defaultdict(lambda shift=shift: shift, x=tensor(10))).item() == 10 + shift
