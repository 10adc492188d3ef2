"""What the table cannot cover by sampling: every pair of dtypes, and every pair of edge values."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import tfbuf
from tests.support.elementwise import BINARY, UNARY, tolerance
from tests.support.op_rows import NUMPY_DTYPES, assert_same, edge_values

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
each_function = pytest.mark.parametrize("name", UNARY + BINARY)


def check(name, *operands):
    function = getattr(tfbuf, name)
    try:
        expected = getattr(np, name)(*operands)
    except (TypeError, ValueError, OverflowError) as error:
        builtin = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
        with pytest.raises(builtin) as caught:
            function(*operands)
        assert isinstance(caught.value, tfbuf.errors.Error)
    else:
        assert_same(function(*operands).numpy(), np.asarray(expected), **tolerance(name))


def edge_operands(name, dtype):
    """Written out in full, since NumPy takes short cuts for an exponent that is broadcast."""
    values = edge_values(dtype)
    return [values] if name in UNARY else [grid.ravel() for grid in np.meshgrid(values, values)]


@each_function
def test_edge_values(name):
    for dtype in NUMPY_DTYPES:
        # There NumPy is at odds with the standard, and test_special_cases.py decides.
        if dtype.kind != "c" or name not in ("expm1", "tanh"):
            check(name, *edge_operands(name, dtype))


@pytest.mark.parametrize("name", BINARY)
def test_every_pair_of_dtypes(name):
    for left, right in itertools.product(NUMPY_DTYPES, repeat=2):
        check(name, np.array([1, 3, 2]).astype(left), np.array([2, 1, 2]).astype(right))


@pytest.mark.parametrize("name", BINARY)
def test_python_numbers_adapt(name):
    for dtype, number in itertools.product(NUMPY_DTYPES, (True, 3, -3, 2**63, 2**70, 1.5, 2j)):
        if abs(number) >= 2**63 and (dtype.kind == "b" or name.startswith("logical")):
            continue  # NumPy overflows on its way to some of these answers
        if abs(number) >= 2**63 and dtype == np.float16:
            continue  # NumPy takes the number for infinity, and test_python_numbers.py decides
        array = np.array([1, 3, 2]).astype(dtype)
        check(name, array, number)
        check(name, number, array)


def test_booleans_meet_integers_of_any_size():
    flags = tfbuf.asarray([False, True])
    assert (flags < 2**70).tolist() == [True, True]
    assert tfbuf.logical_and(flags, 2**70).tolist() == [False, True]


@pytest.mark.parametrize("name", ["less", "equal", "greater_equal"])
def test_signed_and_unsigned_64_bit_integers_compare_exactly(name):
    signed = np.array([-1, 2**63 - 1, 2**53 + 1], np.int64)
    unsigned = np.array([2**64 - 1, 2**63, 2**53], np.uint64)
    check(name, signed, unsigned)
    check(name, unsigned, signed)


@pytest.mark.parametrize("name", [n for n in UNARY + BINARY if not n.startswith(("bit", "next"))])
def test_bfloat16_is_float32_rounded(name):
    operands = edge_operands(name, BFLOAT16)
    expected = getattr(np, name)(*[operand.astype(np.float32) for operand in operands])
    if expected.dtype != bool:
        expected = expected.astype(BFLOAT16)
    assert_same(getattr(tfbuf, name)(*operands).numpy(), expected, **tolerance(name))


@each_function
def test_out_receives_the_result(name):
    dtype = np.int32 if name.startswith("bitwise") else np.float32
    operands = [np.arange(1, 7, dtype=dtype).reshape(2, 3)] * (1 if name in UNARY else 2)
    function = getattr(tfbuf, name)
    expected = function(*operands).numpy()
    for out in (np.zeros_like(expected), np.zeros((3, 4), expected.dtype).T[::-2]):
        result = function(*operands, out=out)
        assert_same(out, expected)
        assert result.data_ptr() == out.ctypes.data
