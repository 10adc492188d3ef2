"""Gradients of loops that read or write a little at a time: linear in work, and exact in sums."""

import numpy as np
import pytest

import tfbuf

WIDTH = 8


def rows(x):
    return sum(tfbuf.sum(row * row) for row in x)


def elements(x):
    return sum(x[i, 0] * x[i - 1, 1] for i in range(len(x)))


def windows(x):
    return sum(tfbuf.sum(x[i : i + 3] ** 2) for i in range(len(x)))


def chosen_rows(x):
    return sum(tfbuf.sum(tfbuf.maximum(row, 0.3) ** 2) for row in x)


def index_arrays(x):
    return sum(tfbuf.sum(x[[i, 0, i]] * tfbuf.take(x, [i], axis=0)) for i in range(len(x)))


def flat_takes(x):
    return sum(tfbuf.sum(tfbuf.take(x, [i]) ** 2) for i in range(len(x)))


def lines(x):
    picks = [tfbuf.take_along_axis(x, [[i] * WIDTH], axis=0) for i in range(len(x))]
    return sum(tfbuf.sum(pick * pick) for pick in picks)


def tensorflows_ops(x):
    total = 0
    for i in range(len(x)):
        row = tfbuf.execute("GatherV2", x, i, 0) * tfbuf.execute("Slice", x, [i, 0], [1, -1])
        total = total + tfbuf.sum(row * tfbuf.execute("StridedSlice", x, [i], [i + 1], [1]))
    return total


def written_rows(x):
    y = tfbuf.zeros_like(x)
    for i, row in enumerate(x):
        y[i] = row * row
    return tfbuf.sum(y * x)


def recurrence(x):
    y = x * 1
    for i in range(1, len(x)):
        y[i] += tfbuf.sin(y[i - 1] + 1) / 2
        y[i, 0] *= y[i - 1, 1]
    return tfbuf.sum(y * y)


def written_by_array(x):
    y = x * 1
    for i in range(len(x)):
        y[[i, 0, i]] = x[[0, i, i - 1]] ** 2
    return tfbuf.sum(y * y)


READS = [rows, elements, windows, chosen_rows, index_arrays, flat_takes, lines, tensorflows_ops]
LOOPS = [*READS, written_rows, recurrence, written_by_array]


def matrix(length):
    return tfbuf.asarray(np.random.default_rng(length).uniform(0, 0.6, (length, WIDTH)), copy=True)


def second_order(loop):
    return tfbuf.grad(lambda x: tfbuf.sum(tfbuf.grad(loop)(x) ** 2))


def bytes_allocated(function, x):
    with tfbuf.profile() as profile:
        function(x)
    return sum(event.nbytes for event in profile.events if event.kind == "allocation")


@pytest.mark.parametrize("loop", LOOPS)
def test_a_loop_is_differentiated_twice(loop):
    assert tfbuf.check_gradients(loop, matrix(3), order=2).badness <= 1


@pytest.mark.parametrize("transform", [tfbuf.grad, second_order])
@pytest.mark.parametrize("loop", LOOPS)
def test_a_trace_gives_the_eager_gradient(loop, transform):
    x = matrix(4)
    expected = transform(loop)(x).numpy()
    for function in (tfbuf.function(transform(loop)), transform(tfbuf.function(loop))):
        for _ in range(2):
            np.testing.assert_allclose(function(x).numpy(), expected, rtol=1e-12)


@pytest.mark.parametrize("transform", [tfbuf.grad, second_order])
@pytest.mark.parametrize("loop", [loop for loop in LOOPS if loop is not written_by_array])
def test_memory_grows_as_the_loop_does(loop, transform):
    short, long = (bytes_allocated(transform(loop), matrix(length)) for length in (40, 160))
    assert long < 6 * short


@pytest.mark.parametrize("loop", [rows, elements, index_arrays, written_rows, recurrence])
def test_memory_of_a_traced_gradient_grows_as_the_loop_does(loop):
    traced = tfbuf.function(tfbuf.grad(loop))
    short, long = matrix(30), matrix(120)
    traced(short), traced(long)
    assert bytes_allocated(traced, long) < 6 * bytes_allocated(traced, short)


VIEWS = {
    "transposed": lambda x, i: x.T[i],
    "permuted": lambda x, i: tfbuf.moveaxis(x, 0, -1)[::-3, i, None, 1:4],
    "sliced": lambda x, i: x[:0:-2, None, ..., 3][-i - 1, 0, ::-2],
    "one of one": lambda x, i: x[i][2:][i],
    "flattened": lambda x, i: x.reshape(-1)[700 * i + 3],
    "regrouped": lambda x, i: x.reshape(-1, 4)[5 * i + 1],
    "chosen": lambda x, i: tfbuf.maximum(x[1:].mT[i, 2], 0),
    "no box of the source": lambda x, i: x.reshape(-1, 9)[i, 1:],
}


@pytest.mark.parametrize("name", VIEWS)
def test_reading_through_a_new_view_at_each_step(name):
    def loss(x, steps=3):
        return sum(tfbuf.sum(VIEWS[name](x, i) ** 2) for i in range(steps))

    def same_by_position(x):
        positions = tfbuf.reshape(tfbuf.arange(x.size), x.shape)
        if name == "chosen":
            positions = tfbuf.where(x > 0, positions, 0)
        return sum(tfbuf.sum(tfbuf.take(x, VIEWS[name](positions, i)) ** 2) for i in range(3))

    x = tfbuf.asarray(np.random.default_rng(0).normal(size=(72, 70, 72)), copy=True)
    x[0, 0, 0] = 0
    expected = tfbuf.grad(same_by_position)(x)
    for gradient in (tfbuf.grad(loss), tfbuf.function(tfbuf.grad(loss))):
        np.testing.assert_allclose(gradient(x), expected)
    if name != "no box of the source":
        assert bytes_allocated(tfbuf.grad(lambda x: loss(x, 20)), x) < 3 * x.nbytes


def test_a_persistent_tape_gives_the_same_answer_again():
    x = matrix(4)
    weights = tfbuf.ones((4, WIDTH))
    with tfbuf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = x * x
        y[0] = y[1] * 2
        middle = y.copy()
        y[2] = y[3] * 2
    first, second = (tape.gradient(y, [x, middle], weights)[0].tolist() for _ in range(2))
    assert first == second == (2 * x * np.array([[0], [3], [0], [3]])).tolist()
    assert bool(tfbuf.all(weights == 1))


def test_what_was_overwritten_stays_masked_beside_a_read():
    def function(x):
        y = tfbuf.log(x)
        y[0] = y[1]
        return tfbuf.sum(y)

    assert tfbuf.grad(function)(np.array([0.0, 1.0])).tolist() == [0, 2]


COUNT = 2560  # past where either dtype stops counting, and exact in both
ZEROS = np.zeros(COUNT, np.int64)


def written_often(x):
    y = tfbuf.zeros(COUNT, dtype=x.dtype)
    y[ZEROS + np.arange(COUNT)] = x[0]
    return y


USES = {
    "index": lambda x: x[ZEROS],
    "index, beside another read": lambda x: x[ZEROS] + x[1],
    "take": lambda x: tfbuf.take(x, ZEROS),
    "take, flattened": lambda x: tfbuf.take(x[None], ZEROS),
    "take_along_axis": lambda x: tfbuf.take_along_axis(x, ZEROS),
    "repeat": lambda x: tfbuf.repeat(x, COUNT),
    "GatherV2": lambda x: tfbuf.execute("GatherV2", x, ZEROS, 0),
    "broadcast": lambda x: x + tfbuf.zeros((COUNT, 2), dtype=x.dtype),
    "cumulative_sum": lambda x: tfbuf.cumulative_sum(
        tfbuf.concat([x, tfbuf.zeros(COUNT - 2, dtype=x.dtype)])
    ),
    "matmul": lambda x: tfbuf.ones((COUNT, 2), dtype=x.dtype) @ x,
    "assignment": written_often,
    "whole, in a loop": lambda x: sum(tfbuf.sum(x) for _ in range(COUNT)),
    "an element, in a loop": lambda x: sum(x[0] for _ in range(COUNT)),
    "stack": lambda x: tfbuf.stack([x] * COUNT),
    "masked": lambda x: tfbuf.where([True, False], tfbuf.stack([x] * COUNT), 0),
}


@pytest.mark.parametrize("dtype", [tfbuf.float16, tfbuf.bfloat16])
@pytest.mark.parametrize("use", USES)
def test_a_16_bit_value_that_is_used_often_gets_every_share(use, dtype):
    gradient = tfbuf.grad(lambda x: tfbuf.sum(USES[use](x)))(tfbuf.zeros(2, dtype=dtype))
    assert (gradient.dtype, gradient[0].item()) == (dtype, COUNT)


@pytest.mark.parametrize(
    "uses", [lambda x: [x[[0] * 40]], lambda x: [x[0]] * 40, lambda x: [x[0] for _ in range(40)]]
)
def test_an_8_bit_value_that_is_used_often_gets_every_share(uses):
    gradient = tfbuf.grad(lambda x: sum(use.astype("float32").sum() for use in uses(x)))
    assert gradient(tfbuf.ones(2).astype("float8_e4m3fn")).astype("float32").tolist() == [40, 0]
