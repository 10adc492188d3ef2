"""The array functions beyond the table: errors, strings, copies and the edges of gradients."""

import numpy as np
import pytest
from numpy.exceptions import AxisError

import tfbuf

REFUSED = [
    (lambda x: tfbuf.concat([x, x.T]), ValueError, r"^concat: .*\(2, 3\).*\(3, 2\)"),
    (lambda x: tfbuf.concat([x, x[0]]), ValueError, r"^concat: .*\(2, 3\).*\(3,\)"),
    (lambda x: tfbuf.concat([x[0, 0], x[0, 0]]), AxisError, r"concat: axis 0.*\(\)"),
    (lambda x: tfbuf.concat([]), ValueError, "concat: needs at least one"),
    (lambda x: tfbuf.concat([x, [b"a"]]), TypeError, "float64 and string"),
    (lambda x: tfbuf.stack(3), TypeError, "stack: needs a sequence"),
    (lambda x: tfbuf.stack([x, x[:1]]), ValueError, r"^stack: .*\(2, 3\).*\(1, 3\)"),
    (lambda x: tfbuf.asarray([x, [1.0]]), ValueError, r"\(2, 3\).*\(1,\)"),
    (lambda x: tfbuf.unstack(x, axis=2), AxisError, r"unstack: axis 2.*\(2, 3\)"),
    (lambda x: tfbuf.flip(x, axis=(0, -2)), ValueError, "flip: an axis is repeated"),
    (lambda x: tfbuf.flip(x, axis=0.0), TypeError, "flip: axis must be an integer"),
    (lambda x: tfbuf.squeeze(x, 0), ValueError, r"squeeze: axis 0 of shape \(2, 3\)"),
    (lambda x: tfbuf.expand_dims(x, 3), IndexError, "expand_dims: axis 3"),
    (lambda x: tfbuf.moveaxis(x, (0, 1), 0), ValueError, "moveaxis: .*differ in length"),
    (lambda x: tfbuf.reshape(x.T, 6, copy=False), tfbuf.errors.CopyError, "no view"),
    (lambda x: tfbuf.roll(x, 1, axis=2), AxisError, "roll: axis 2"),
    (lambda x: tfbuf.roll(x, (1, 2, 3), axis=(0, 1)), ValueError, "roll: .*differ in length"),
    (lambda x: tfbuf.tile(x, (-1,)), ValueError, "^tile: "),
    (lambda x: tfbuf.repeat(x, -1), ValueError, "^repeat: negative"),
    (lambda x: tfbuf.repeat(x, 1.5), TypeError, "repeat: repeats must be integers"),
    (lambda x: tfbuf.take(x, [6]), IndexError, "^take: .*6"),
    (lambda x: tfbuf.take(x, [2**64 - 1]), IndexError, "^take: .*out of bounds"),
    (lambda x: x[np.array([2**64 - 1])], IndexError, "out of bounds"),
    (lambda x: tfbuf.take(x, [True]), TypeError, "take: indices must be integers, not bool"),
    (lambda x: tfbuf.take_along_axis(x, [0]), ValueError, r"^take_along_axis: .*\(2, 3\)"),
    (lambda x: tfbuf.tril(x[0]), ValueError, r"tril: .*\(3,\)"),
    (lambda x: tfbuf.nonzero(x[0, 0]), ValueError, "nonzero"),
    (lambda x: tfbuf.searchsorted(x, 1), ValueError, r"searchsorted: .*\(2, 3\)"),
    (lambda x: tfbuf.searchsorted(x[0], 1, side="up"), ValueError, "^searchsorted: .*up"),
    (lambda x: tfbuf.diff(x, n=-1), ValueError, "diff: n"),
    (lambda x: tfbuf.astype(x * 1j, tfbuf.float64), TypeError, "astype: .*real"),
    (lambda x: tfbuf.astype(x, tfbuf.string), TypeError, "astype: .*string"),
    (lambda x: tfbuf.asarray(x * 1j, dtype="float32"), TypeError, "real"),
    (lambda x: tfbuf.asarray([x * 1j], dtype="float32"), TypeError, "real"),
    (lambda x: tfbuf.asarray([np.complex64(1j)], dtype="int8"), TypeError, "real"),
    (lambda x: tfbuf.full(2, np.complex128(1j), dtype="float32"), TypeError, "real"),
    (lambda x: tfbuf.sum(x * 1j, dtype="float32"), TypeError, "real"),
    (lambda x: tfbuf.cumulative_prod(x[0] * 1j, dtype="float32"), TypeError, "real"),
    (lambda x: tfbuf.linspace(0, 1j, 3, dtype="float32"), TypeError, "complex bounds"),
    (lambda x: x[1.5:, [0]], TypeError, "indexing: a slice's bound must be an integer"),
    (lambda x: tfbuf.zeros(2, device="cuda:0"), ValueError, "cuda:0"),
    (lambda x: tfbuf.zeros(2.0), TypeError, "integer"),
    (lambda x: tfbuf.zeros((2**40, 2**40)), ValueError, "1099511627776"),
    (lambda x: tfbuf.ones(2, dtype=tfbuf.string), TypeError, "(?i)string"),
    (lambda x: tfbuf.full(2, 300, dtype=tfbuf.int8), OverflowError, "300"),
    (lambda x: tfbuf.arange(0, 1, 0), ValueError, "^arange: .*zero"),
    (lambda x: tfbuf.arange(x), ValueError, "^arange: .*scalars"),
    (lambda x: tfbuf.meshgrid(x, indexing="yx"), ValueError, "meshgrid.*'yx'"),
    (lambda x: tfbuf.finfo(tfbuf.int8), TypeError, "finfo: int8"),
    (lambda x: tfbuf.iinfo(x), TypeError, "iinfo: float64"),
    (lambda x: tfbuf.isdtype(x.dtype, "float"), ValueError, "isdtype: 'float'"),
    (lambda x: tfbuf.result_type(), ValueError, "result_type"),
]


@pytest.mark.parametrize(("call", "builtin", "words"), REFUSED)
def test_bad_arguments_are_named(call, builtin, words):
    with pytest.raises(builtin, match=words) as caught:
        call(tfbuf.zeros((2, 3)))
    assert isinstance(caught.value, tfbuf.errors.Error)


MOVES = {
    "concat": lambda xp, x: xp.concat([x, x], axis=1),
    "stack": lambda xp, x: xp.stack(xp.unstack(x), axis=1),
    "tile": lambda xp, x: xp.tile(x, (2, 1)),
    "roll": lambda xp, x: xp.roll(x, 1),
    "flip": lambda xp, x: xp.flip(x),
    "repeat": lambda xp, x: xp.repeat(x, 2, axis=0),
    "take": lambda xp, x: xp.take(x, [1, 0], axis=1),
    "take_along_axis": lambda xp, x: xp.take_along_axis(x, xp.asarray([[1], [0]]), axis=1),
    "index": lambda xp, x: x[[1, 0]],
    "sort": lambda xp, x: xp.sort(x),
    "unique": lambda xp, x: xp.unique_counts(x).values,
}


@pytest.mark.parametrize("name", MOVES)
@pytest.mark.parametrize("dtype", ["string", "qint8", "int4", "float8_e5m2"])
def test_elements_of_any_dtype_can_be_moved(name, dtype):
    values = [[b"b\0", b"a" * 40], [b"", b"b\0"]] if dtype == "string" else [[2, 1], [0, 2]]
    x = tfbuf.asarray(values, dtype="int8" if dtype == "qint8" else dtype)
    result = MOVES[name](tfbuf, x.bitcast(dtype) if dtype == "qint8" else x)
    assert result.dtype is getattr(tfbuf, dtype)
    assert result.tolist() == MOVES[name](np, np.array(values, object)).tolist()


def assigned(x, key, value):
    x[key] = value
    return x


MAKERS = {
    "asarray": (lambda dtype: tfbuf.asarray([1, 2], dtype=dtype), [1, 2]),
    "scalar": (lambda dtype: tfbuf.asarray(3, dtype=dtype), 3),
    "few zeros": (lambda dtype: tfbuf.zeros(2, dtype=dtype), [0, 0]),
    "many zeros": (lambda dtype: tfbuf.zeros(5000, dtype=dtype), [0] * 5000),
    "full": (lambda dtype: tfbuf.full([2], 7, dtype=dtype), [7, 7]),
    "traced": (lambda dtype: tfbuf.function(lambda: tfbuf.ones(2, dtype=dtype))(), [1, 1]),
    "assigned": (lambda dtype: assigned(tfbuf.zeros(2, dtype=dtype), 0, 5), [5, 0]),
}


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.parametrize("dtype", ["qint8", "quint8", "qint16", "quint16", "qint32"])
def test_numbers_take_the_quantized_dtype_that_was_asked_for(name, dtype):
    make, expected = MAKERS[name]
    result = make(dtype)
    assert result.dtype is getattr(tfbuf, dtype)
    assert result.tolist() == expected


@pytest.mark.parametrize("name", MOVES)
def test_no_input_is_copied(name):
    x = np.arange(8.0).reshape(2, 4)[:, ::-2]
    with tfbuf.no_copy():
        assert MOVES[name](tfbuf, tfbuf.asarray(x)).tolist() == MOVES[name](np, x).tolist()


def test_one_string_keeps_its_trailing_nul():
    assert tfbuf.take(tfbuf.full(2, b"a\0"), 1).item() == b"a\0"
    assert tfbuf.zeros(2, dtype=tfbuf.string).tolist() == [b"", b""]


def test_astype_copies_unless_told_not_to():
    x = tfbuf.zeros(2)
    assert tfbuf.astype(x, x.dtype, copy=False) is x
    assert tfbuf.astype(x, x.dtype).data_ptr() != x.data_ptr()


def test_arrays_in_a_list_are_one_counted_copy():
    before = tfbuf.stats().copies
    x = tfbuf.asarray([[np.ones(2), (2, 3)], [tfbuf.zeros(2), range(2)]], dtype=tfbuf.int8)
    assert (x.dtype, x.tolist()) == (tfbuf.int8, [[[1, 1], [2, 3]], [[0, 0], [0, 1]]])
    assert tfbuf.stats().copies == before + 1


def test_a_python_float_takes_the_dtype_of_what_it_is_sought_in():
    x = tfbuf.asarray([0.1, 0.2], dtype=tfbuf.float32)
    assert tfbuf.searchsorted(x, 0.1, side="right").item() == 1
    assert tfbuf.isin(x, 0.1).tolist() == [True, False]


def test_the_zeroth_difference_is_a_copy_with_its_ends():
    x = tfbuf.asarray([1, 4])
    assert tfbuf.diff(x, n=0).data_ptr() != x.data_ptr()
    assert tfbuf.diff(x, n=0, prepend=0).tolist() == [0, 1, 4]


@pytest.mark.parametrize(
    "choose",
    [
        lambda y: tfbuf.triu(y),
        lambda y: tfbuf.where(np.tri(2) == 0, tfbuf.roll(y, 2), 0),
        lambda y: tfbuf.where([True, True, False, True], tfbuf.reshape(y.copy(), 4), 0),
        lambda y: tfbuf.where([True, False], tfbuf.concat([y[:, 1:], y[:, :1]], axis=1), 0),
        lambda y: tfbuf.where([False, True], tfbuf.stack(tfbuf.unstack(y)), 0),
        lambda y: tfbuf.where([[True], [False]], tfbuf.tile(y, (1, 2)), 0),
        lambda y: tfbuf.where([False, True], tfbuf.sort(y), 0),
    ],
)
def test_what_is_not_chosen_gets_no_nan_through_a_rearrangement(choose):
    x = np.array([[1.0, 1.0], [0.0, 1.0]])
    assert tfbuf.grad(lambda x: tfbuf.sum(choose(tfbuf.log(x))))(x)[1, 0].item() == 0


def test_an_output_of_identity_n_that_is_not_reached_gives_none():
    sources = [tfbuf.ones(()), tfbuf.ones(())]
    with tfbuf.GradientTape() as tape:
        tape.watch(sources)
        _, second = tfbuf.execute("IdentityN", sources)
    first, second = tape.gradient(second, sources)
    assert (first, second.item()) == (None, 1)


@pytest.mark.parametrize("op", ["StopGradient", "ZerosLike", "OnesLike"])
def test_constant_ops_pass_no_gradient(op):
    gradient = tfbuf.grad(lambda x: tfbuf.execute(op, x) + 3 * x)(2.0)
    assert gradient.item() == 3


def test_a_bitcast_that_changes_what_bits_mean_has_no_gradient():
    with pytest.raises(TypeError, match="float16 to bfloat16"):
        tfbuf.grad(lambda x: x.bitcast(tfbuf.bfloat16))(tfbuf.ones((), dtype=tfbuf.float16))


def test_ties_in_a_sort_or_a_set_go_by_position():
    x, weights = np.array([2.0, 1.0, 2.0]), np.array([1.0, 10.0, 100.0])
    assert tfbuf.grad(lambda x: tfbuf.sort(x) @ weights)(x).tolist() == [10, 1, 100]
    assert tfbuf.grad(lambda x: tfbuf.unique_values(x) @ weights[:2])(x).tolist() == [10, 1, 0]


def test_unstack_gives_a_vectors_elements_as_values():
    vector = tfbuf.asarray([1, 2])
    total, other = tfbuf.unstack(vector)
    total += other
    assert (total.item(), vector.tolist()) == (3, [1, 2])
