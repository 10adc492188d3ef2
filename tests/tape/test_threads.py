"""Tapes beside other threads: workers, bystanders and writers."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfbuf
from tfbuf import GradientTape, Variable, asarray, errors
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.exchange.ndarray import lend
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.tensor.writes import writing


@pytest.fixture
def elsewhere():
    """Calls a function on another thread, and waits for it."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda function, *args: pool.submit(function, *args).result()


def accumulated(x):
    total = tfbuf.zeros(2)
    total += x
    return total


def assigned(x):
    result = tfbuf.zeros(2)
    result[[0, 1]] = x
    return result


def traced(x):
    square = tfbuf.function(lambda x: x * x)
    return [square(x) for _ in range(3)][-1]


def with_inner_tape(x):
    return tfbuf.grad(lambda y: (y * y).sum())(x)


def with_second_worker(x):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(tfbuf.exp, x * 2).result()


WORK = {
    "operator": lambda x: x * x,
    "a chain": lambda x: tfbuf.exp(x * 2) + 1,
    "NumPy's kernel": lambda x: tfbuf.atan2(x, 1.0),
    "reduction": lambda x: x.sum(),
    "slice": lambda x: x[:1],
    "element": lambda x: x[0],
    "gather": lambda x: x[asarray([1, 0])],
    "reshape": lambda x: x.reshape(2, 1).T,
    "copy": lambda x: x.copy(),
    "from_dlpack": tfbuf.from_dlpack,
    "cast": lambda x: x.astype("float32"),
    "join": lambda x: tfbuf.concat([x, x]),
    "in place": accumulated,
    "out": lambda x: tfbuf.sum(x, out=tfbuf.zeros((), dtype=x.dtype)),
    "item assignment": assigned,
    "traced": traced,
    "tracing": lambda x: tfbuf.function(lambda: x * x)(),
    "custom": tfbuf.custom_gradient(lambda x: (asarray(x.numpy() * 2), lambda g: 2 * g)),
    "a tape of its own": with_inner_tape,
    "a second worker": with_second_worker,
}


UNRECORDED = [
    "in place",
    "out",
    "item assignment",
    "traced",
    "tracing",
    "custom",
    "a tape of its own",
]


@pytest.mark.parametrize("name", WORK)
def test_a_worker_that_is_given_a_recorded_value_works_for_the_tape(name, elsewhere):
    def gradient(run):
        return tfbuf.grad(lambda x: (run(WORK[name], x) ** 2).sum() + x.sum())(np.array([1.0, 2.0]))

    if name in UNRECORDED:
        with pytest.raises(errors.FailedPreconditionError, match="another thread computed"):
            gradient(elsewhere)
    elif name == "a second worker":
        expected = 4 * np.exp(4 * np.array([1.0, 2.0])) + 1
        np.testing.assert_allclose(gradient(elsewhere).numpy(), expected)
    else:
        assert gradient(elsewhere).tolist() == gradient(lambda work, x: work(x)).tolist()


def test_many_workers_at_once_and_to_the_second_order():
    weights = Variable(np.linspace(0, 1, 50_000))

    def loss(x, map):
        return sum(map(lambda shift: tfbuf.sin(x * weights + shift).mean(), range(16)))

    with ThreadPoolExecutor(4) as pool:
        threaded = tfbuf.hessian(loss)(0.5, pool.map).item()
    assert threaded == pytest.approx(tfbuf.hessian(loss)(0.5, map).item())


@pytest.mark.parametrize("is_variable", [False, True])
@pytest.mark.parametrize("work", WORK.values(), ids=WORK)
def test_a_gradient_through_a_worker_that_reads_only_shared_values_raises(
    work, is_variable, elsewhere
):
    x = Variable([1.0, 2.0]) if is_variable else asarray([1.0, 2.0])
    other = Variable(1.0)
    work(x)
    with GradientTape(persistent=True) as tape:
        if not is_variable:
            tape.watch(x)
        part = elsewhere(work, x)
        loss = part.sum() * other + x.sum()
        stopped = tfbuf.stop_gradient(part).sum() + x.sum()
    for target in (loss, part):
        with pytest.raises(errors.FailedPreconditionError, match="another thread computed"):
            tape.gradient(target, x)
    assert tape.gradient(loss, other).item() == part.sum().item()
    assert tape.gradient(stopped, x).tolist() == [1, 1]


@pytest.mark.parametrize("is_watched", [False, True])
def test_a_worker_that_fills_a_view_marks_the_whole(is_watched, elsewhere):
    def loss(x):
        whole = x * 0 if is_watched else tfbuf.zeros(2, dtype=x.dtype)
        elsewhere(lambda: tfbuf.multiply(x, 2, out=whole.reshape(1, 2)))
        return whole.sum()

    with pytest.raises(errors.FailedPreconditionError, match="another thread computed"):
        tfbuf.grad(loss)(np.ones(2))


def test_a_workers_result_may_be_watched_or_made_during_a_pause(elsewhere):
    x = Variable(2.0)
    with GradientTape(persistent=True) as tape:
        given = elsewhere(lambda: x * x)
        tape.watch(given)
        with tape.stop_recording():
            constant = elsewhere(lambda: x * x)
        product, scaled = given * given, constant * x
    assert tape.gradient(product, given).item() == 8
    assert tape.gradient(scaled, x).item() == 4


def test_a_result_from_before_the_block_is_a_constant(elsewhere):
    x = Variable(2.0)
    with GradientTape():
        earlier = elsewhere(lambda: x * x)
    with GradientTape() as tape:
        y = earlier * x
    assert tape.gradient(y, x).item() == 4


def test_inference_beside_a_tape_is_neither_refused_nor_kept(elsewhere):
    weights, shared = Variable(np.ones(100)), tfbuf.ones(100)

    def infer():
        state = tfbuf.zeros(100, dtype=weights.dtype)
        for _ in range(50):
            state = tfbuf.tanh(state * weights + shared)
            state[:2] += weights[:2]
        return float(np.asarray(state)[0]), np.asarray(weights).sum(), np.asarray(shared).sum()

    expected = infer()
    with GradientTape() as tape:
        tape.watch(shared)
        loss = (weights * shared).sum()
        before = tfbuf.stats().live_storages
        assert elsewhere(infer) == expected
        assert tfbuf.stats().live_storages == before
    assert tape.gradient(loss, weights).tolist() == [1] * 100


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_forgets_the_tapes_of_other_threads(elsewhere):
    def status_of_child(value):
        if (child := os.fork()) == 0:
            try:
                float(value)
                os._exit(0)
            finally:
                os._exit(1)
        return os.waitpid(child, 0)[1]

    with GradientTape():
        assert elsewhere(status_of_child, Variable(1.0) * 2) == 0


# Writers. An op whose two halves call back makes the race happen at a known point.

INTERLUDES = {"forward": [], "backward": []}


def interlude(when):
    if INTERLUDES[when]:
        writer = threading.Thread(target=INTERLUDES[when].pop())
        writer.start()
        writer.join()


def cube_rule(g, x):
    view = x[...]
    interlude("backward")
    return g * 3 * view * view


@pytest.fixture(scope="module")
def interrupted_cube():
    def forward(x):
        result = x * x * x
        interlude("forward")
        return result

    op = define_op("TestInterruptedCube", forward, runs_numpy=False)
    define_gradient(op, cube_rule)
    return op


@pytest.mark.parametrize(("when", "seen"), [("forward", 5), ("backward", 2)])
def test_a_value_and_its_gradient_agree_whenever_the_write_comes(when, seen, interrupted_cube):
    x = Variable([2.0])
    INTERLUDES[when].append(lambda: x.assign(5.0))
    with GradientTape() as tape:
        y = interrupted_cube(x)
    assert tape.gradient(y, x).item() == 3 * seen**2
    assert (y.item(), x.item()) == (seen**3, 5)


def test_a_write_that_is_under_way_does_not_reach_a_saved_value(elsewhere):
    x = Variable([2.0])
    write = writing(x)
    elsewhere(write.__enter__)
    with GradientTape() as tape:
        y = x * x
    lend(x)[:] = 5
    elsewhere(write.__exit__, None, None, None)
    assert tape.gradient(y, x).item() == 4


def test_a_write_during_a_custom_gradient_function():
    x = Variable([2.0])
    custom = tfbuf.custom_gradient(lambda x: (x * x * x, lambda g: cube_rule(g, x)))
    with GradientTape() as tape:
        y = custom(x)
    INTERLUDES["backward"].append(lambda: x.assign(5.0))
    assert tape.gradient(y, x).item() == 12


def test_a_refill_during_a_custom_gradient_function(elsewhere):
    x, mask = Variable([1.0]), np.ones(1)

    def backward(g):
        elsewhere(refill)
        return g * mask

    def refill():
        mask[:] += 1

    for expected in (1, 10):
        mask[:] = expected
        with GradientTape() as tape:
            y = tfbuf.custom_gradient(lambda x: (x * mask, backward))(x)
        assert tape.gradient(y, x).item() == expected


def test_large_ops_beside_a_thread_that_keeps_assigning():
    x, stop = Variable(np.ones(200_000)), threading.Event()

    def keep_assigning():
        while not stop.is_set():
            x.assign(2.0)
            x.assign_sub(1.0)

    writer = threading.Thread(target=keep_assigning)
    writer.start()
    try:
        for _ in range(30):
            with GradientTape() as tape:
                y = tfbuf.square(x)
            np.testing.assert_array_equal(tape.gradient(y, x).numpy(), 2 * np.sqrt(y.numpy()))
    finally:
        stop.set()
        writer.join()


def test_a_gradient_that_a_worker_took_is_no_constant_though_only_it_read_the_variable(elsewhere):
    weights = Variable([1.0, 2.0])

    def slopes():
        with GradientTape() as inner:
            loss = (weights * weights).sum()
        return inner.gradient(loss, weights)

    with GradientTape() as tape:
        penalty = elsewhere(slopes).sum() + weights.sum()
    with pytest.raises(errors.FailedPreconditionError, match="another thread computed"):
        tape.gradient(penalty, weights)
