"""Shape functions keep ops from running on made-up values, and answer for those that fail."""

import itertools

import numpy as np
import pytest

import tfbuf
from tests.support.tracing import assert_trees_equal, tensor, traces_made

_numbers = itertools.count()


def registered(function, shapes, inputs="x: double", outputs="y: double", attrs=()):
    """A function that runs a new op, and the list of the inputs that the op has seen."""
    name, seen = f"Shaped{next(_numbers)}", []

    @tfbuf.register_op(name, inputs=inputs, outputs=outputs, attrs=attrs, shapes=shapes)
    def run(x, *others, **keywords):
        seen.append(x.tolist())
        return function(x, *others, **keywords)

    return lambda *inputs, **keywords: tfbuf.execute(name, *inputs, **keywords), seen, name


def test_asking_for_a_trace_does_not_run_it():
    doubled, seen, name = registered(lambda x: np.tile(x.numpy(), 2), lambda x: (2 * x[0],))
    traced = tfbuf.function(lambda x: doubled(x) + 1)
    assert f"float64[4] = {name}" in str(traced.trace(tensor(0, 0)))
    assert seen == []
    assert traced(tensor(1, 2)).tolist() == [2, 3, 2, 3]
    assert seen == [[1, 2]]


def test_a_branch_that_is_not_taken_is_traced_without_it():
    root, seen, name = registered(lambda x: np.sqrt(x.numpy()), lambda x: x)
    slope, slopes_seen, _ = registered(lambda x: 0.5 / np.sqrt(x.numpy()), lambda x: x)
    tfbuf.register_gradient(name)(lambda op, g: g * slope(op.inputs[0]))
    traced = tfbuf.function(lambda x: tfbuf.cond(x > 0, root, tfbuf.negative, x))
    with traces_made() as traces:
        assert [traced(np.array(x)).item() for x in (-1.0, 4.0, -9.0)] == [1, 2, 9]
    assert (len(traces), seen) == (1, [4])
    assert [tfbuf.grad(traced)(np.array(x)).item() for x in (-1.0, 4.0)] == [-1, 0.25]
    assert (seen, slopes_seen) == ([4, 4], [4])


def test_it_gets_lists_and_attrs_and_gives_several_shapes():
    given = []

    def shapes(x, others, *, width):
        given.append((x, others, width))
        return (width,), [shape[::-1] for shape in others]

    op, seen, _ = registered(
        lambda x, others, *, width: (np.zeros(width), [other.T for other in others]),
        shapes,
        inputs=["x: double", "others: N * double"],
        outputs=["y: double", "turned: N * double"],
        attrs=["N: int", "width: int = 5"],
    )
    found = []
    traced = tfbuf.function(lambda *x: found.extend(y.shape for y in op(x[0], list(x[1:]))))
    traced.trace(np.ones(1), np.ones((2, 3)), np.ones((4, 1)))
    assert given[0] == ((1,), [(2, 3), (4, 1)], 5)
    assert (found[:3], seen) == ([(5,), (3, 2), (1, 4)], [])


def test_a_size_may_depend_on_the_data():
    positives, seen, _ = registered(lambda x: x[x > 0], lambda x: (None,))
    traced = tfbuf.function(lambda x: positives(x) * 2)
    traced.trace(tensor(0, 0))
    with traces_made() as traces:
        assert [traced(tensor(*x)).tolist() for x in ((1, 2), (-1, 2), (0, 0))] == [[2, 4], [4], []]
    assert (traces, len(seen)) == ([], 3)
    counted = tfbuf.function(lambda x: len(positives(x)))
    assert [counted(tensor(*x)) for x in ((1, 2), (-1, 2))] == [2, 1]
    assert len(seen) == 5


def test_a_wrong_shape_function_is_reported():
    op, _, _ = registered(lambda x: x, lambda x: (7,))
    with pytest.raises(
        ValueError, match=r"is float64\[2\], but the shape function gave float64\[7\]"
    ):
        tfbuf.function(op)(tensor(1, 2))
    traced = tfbuf.function(op)
    traced.trace(tensor(1, 2))
    with pytest.raises(ValueError, match=r"traced with shape \(7,\), but now has \(2,\)"):
        traced(tensor(1, 2))


@pytest.mark.parametrize(
    ("shapes", "error", "message"),
    [
        (lambda x: 3, TypeError, "must give a tuple of integers or None for output 0, not 3"),
        (lambda x: (1.5,), TypeError, "must give a tuple of integers"),
        (lambda x: (-2,), ValueError, r"gave \(-2,\) for output 0"),
        (lambda x: (1,) * 300, ValueError, "rank 300"),
        (lambda x: x[5], IndexError, "Shaped.*IndexError"),
    ],
)
def test_a_bad_shape_function(shapes, error, message):
    op, seen, _ = registered(lambda x: x, shapes)
    with pytest.raises(error, match=message):
        tfbuf.function(op)(tensor(1))
    assert seen == []


def test_shapes_must_be_a_function():
    with pytest.raises(TypeError, match="`shapes` must be a function, not tuple"):
        tfbuf.register_op("NeverShaped", shapes=(2,))


def test_an_op_without_one_that_fails_on_examples_says_so():
    op, seen, _ = registered(lambda x: 1 / float(x), None)
    with pytest.raises(tfbuf.errors.Error, match=r"(?s)ZeroDivisionError.*see `shapes`"):
        tfbuf.function(op).trace(np.array(0.0))
    assert seen == [0]


def assigned(x, i):
    y = x.copy()
    y[i] = x[:2] * 2
    return y


L = tfbuf.linalg
MATRICES = np.array([[[4.0, 1], [1, 3]], [[2, 0.5], [0.5, 1]]]), np.full((2, 2, 2), np.nan)
SINGULAR = MATRICES[0], np.zeros((2, 2, 2))
INDICES = np.array([1, 0]), np.array([9, 9])
X = np.arange(6.0).reshape(3, 2)
# A function, a value that it takes, and one on which it fails.
FAILING = {
    "index": (lambda i: tfbuf.asarray(X)[i, None], *INDICES),
    "two indices": (lambda i: tfbuf.asarray(X)[i[:, None], i], *INDICES),
    "take": (lambda i: tfbuf.take(X, i, axis=-1), *INDICES),
    "take flat": (lambda i: tfbuf.take(X.ravel(), i), *INDICES),
    "take_along_axis": (lambda i: tfbuf.take_along_axis(X, i[None], axis=1), *INDICES),
    "assignment": (lambda i: assigned(tfbuf.asarray(X), i), *INDICES),
    "gradient of an index": (lambda i: tfbuf.grad(lambda x: (x[i] ** 2).sum())(X), *INDICES),
    "gradient of an assignment": (
        lambda i: tfbuf.grad(lambda x: assigned(x, i).sum())(X),
        *INDICES,
    ),
    "searchsorted": (lambda i: tfbuf.searchsorted(X[0], X, sorter=i), *INDICES),
    "GatherV2": (lambda i: tfbuf.execute("GatherV2", X, i, 0), *INDICES),
    "FloorDiv": (lambda i: tfbuf.execute("FloorDiv", i, 9 - i), *INDICES),
    "power": (lambda i: 2 ** (1 - i), *INDICES),
    "inv": (L.inv, *SINGULAR),
    "solve": (lambda x: L.solve(x, X[0]), *SINGULAR),
    "solve many": (lambda x: L.solve(x[0], X.T[None]), *SINGULAR),
    "cholesky": (L.cholesky, *SINGULAR),
    "eig": (L.eig, *MATRICES),
    "svd": (lambda x: L.svd(tfbuf.concat([x, x], axis=1), full_matrices=False), *MATRICES),
    "svdvals": (L.svdvals, *MATRICES),
    "pinv": (lambda x: L.pinv(tfbuf.concat([x, x], axis=1)), *MATRICES),
}


@pytest.mark.parametrize("name", FAILING)
def test_a_built_in_that_fails_on_the_examples(name):
    fn, good, bad = FAILING[name]
    good, bad = tfbuf.asarray(good), tfbuf.asarray(bad)
    with pytest.raises(tfbuf.errors.Error) as eager:
        fn(bad)
    traced = tfbuf.function(fn)
    traced.trace(bad)
    assert_trees_equal(traced(good), fn(good), ulps=4)
    with pytest.raises(type(eager.value)):
        traced(bad)


def test_shapes_that_can_never_fit_fail_while_tracing():
    for fn in (lambda x: x + x[:2], lambda x: x[tfbuf.zeros(2, dtype="int64"), x.astype("int64")]):
        with pytest.raises((ValueError, IndexError)):
            tfbuf.function(fn).trace(tensor(0, 0, 0))
