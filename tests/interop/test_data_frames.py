"""The columns and frames of pandas and polars. Each source is written as its expression."""

import datetime
import decimal

import numpy as np
import pytest

import tfbuf
from tests.support.copies import imported_with_one_copy

pytestmark = pytest.mark.peers


def build(expression):
    import pandas
    import polars
    import pyarrow

    names = {"pd": pandas, "pl": polars, "pa": pyarrow, "np": np}
    return eval(expression, names | {"datetime": datetime, "decimal": decimal})


SHARED = {
    "pd.Series([1.5, 2])": ("float64", [1.5, 2]),
    "pd.Series([1, 2], dtype='UInt8')": ("uint8", [1, 2]),
    "pd.Series([None, 2**63 - 1], dtype='Int64')[1:]": ("int64", [2**63 - 1]),
    "pd.Series([1, 2, 3], dtype='Float32')[::-2]": ("float32", [3, 1]),
    "pd.Series([True], dtype='boolean')": ("bool", [True]),
    "pd.Series([1, 2], dtype='int16[pyarrow]')": ("int16", [1, 2]),
    "pd.Series([[1, 2]], dtype=pd.ArrowDtype(pa.list_(pa.int8(), 2)))": ("int8", [[1, 2]]),
    "pd.Index([3, 4], dtype='Int32')": ("int32", [3, 4]),
    "pd.Index([3, 4])": ("int64", [3, 4]),
    "pd.RangeIndex(2)": ("int64", [0, 1]),
    "pd.array([3, 4])": ("int64", [3, 4]),
    "pd.DataFrame(np.eye(2, 3))": ("float64", [[1, 0, 0], [0, 1, 0]]),
    "pd.DataFrame({'a': [1, 2]}, dtype='Int64')": ("int64", [[1], [2]]),
    "pl.Series([None, 1, 2], dtype=pl.UInt16)[1:]": ("uint16", [1, 2]),
    "pl.Series([[[1, 2]]], dtype=pl.Array(pl.Float32, (1, 2)))": ("float32", [[[1, 2]]]),
    "pl.DataFrame({'a': [1, 2]})": ("int64", [[1], [2]]),
    "pl.DataFrame(np.asfortranarray([[1, 2], [3, 4], [5, 6]]))": (
        "int64",
        [[1, 2], [3, 4], [5, 6]],
    ),
}

COPIED = {
    "pd.DataFrame({'flag': [True], 'x': [3.0]})": ("apart", "float64", [[1, 3]]),
    "pd.DataFrame({'a': [1], 'b': [2**62 + 1]}, dtype='Int64')": (
        "apart",
        "int64",
        [[1, 2**62 + 1]],
    ),
    "pd.DataFrame({'a': [2**60], 'b': [0.5]})": ("apart", "float64", [[2**60, 0.5]]),
    "pd.DataFrame({'a': np.int8([1]), 'b': pd.Categorical([7])})": ("apart", "int64", [[1, 7]]),
    "pd.DataFrame([[True, 2]], columns=['a', 'a'])": ("apart", "int64", [[1, 2]]),
    "pd.DataFrame({'a': ['x'], 'b': ['y']})": ("apart", "string", [[b"x", b"y"]]),
    "pd.MultiIndex.from_tuples([(1, 2), (3, 4)])": ("apart", "int64", [[1, 2], [3, 4]]),
    "pd.Series([7, 5, 7], dtype='category')": ("categorical", "int64", [7, 5, 7]),
    "pd.Series(['b', 'a'], dtype='category')": ("categorical", "string", [b"b", b"a"]),
    "pd.Series(pd.arrays.SparseArray([0, 3, 0]))": ("sparse", "int64", [0, 3, 0]),
    "pd.Series(pd.arrays.SparseArray([True, False]))": ("sparse", "bool", [True, False]),
    "pd.Series(['é'])": ("strings", "string", ["é".encode()]),
    "pd.Series(['a'], dtype='string[python]')": ("strings", "string", [b"a"]),
    "pd.Series([b'a'], dtype='binary[pyarrow]')": ("strings", "string", [b"a"]),
    "pd.Series(['a', b'b'], dtype=object)": ("strings", "string", [b"a", b"b"]),
    "pd.Series([1, 2.5], dtype=object)": ("objects", "float64", [1, 2.5]),
    "pd.Series([2**63 + 1], dtype=object)": ("objects", "uint64", [2**63 + 1]),
    "pd.Series([[2**60], np.array([1e300])])": ("objects", "float64", [[2**60], [1e300]]),
    "pd.Series(list(np.eye(2, dtype='f')))": ("objects", "float32", [[1, 0], [0, 1]]),
    "pd.Series([True], dtype='bool[pyarrow]')": ("bits", "bool", [True]),
    "pd.arrays.ArrowExtensionArray(pa.array([7, 7]).dictionary_encode())": (
        "codes",
        "int64",
        [7, 7],
    ),
    "pl.Series([True, False])": ("bits", "bool", [True, False]),
    "pl.concat([pl.Series([1]), pl.Series([2])], rechunk=False)": ("rechunk", "int64", [1, 2]),
    "pl.Series(['a', 'b'])": ("strings", "string", [b"a", b"b"]),
    "pl.Series([b'a\\0'])": ("strings", "string", [b"a\0"]),
    "pl.Series(['b'], dtype=pl.Enum(['a', 'b']))": ("strings", "string", [b"b"]),
    "pl.Series(['b'], dtype=pl.Categorical)": ("strings", "string", [b"b"]),
    "pl.DataFrame({'a': [1.0, 2], 'b': [3.0, 4]})": ("apart", "float64", [[1, 3], [2, 4]]),
    "pl.DataFrame({'a': [True], 'b': np.float32([3])})": ("apart", "float32", [[1, 3]]),
}

REFUSED = {
    "pd.Series([1, None], dtype='Int64')": (ValueError, r"nulls \(1 of 2\).*fillna"),
    "pd.Series([1, None], dtype='Float64')": (ValueError, "nulls"),
    "pd.Series([1, None], dtype='double[pyarrow]')": (ValueError, "nulls"),
    "pd.Series([1, None], dtype='category')": (ValueError, "nulls"),
    "pd.Series(['a', None])": (ValueError, "nulls"),
    "pd.Series([1, None], dtype=object)": (ValueError, "nulls"),
    "pd.DataFrame({'a': [1], 'b': [None]}, dtype='Int64')": (ValueError, "column 'b'.*nulls"),
    "pd.DataFrame({'id': [2**53 + 1], 'x': [0.5]})": (ValueError, "column 'id'.*would round"),
    "pd.DataFrame({'a': np.uint64([2**64 - 1]), 'b': [1]})": (ValueError, "would round"),
    "pd.Series([2**53 + 1, 0.5], dtype=object)": (ValueError, "would round"),
    "pd.Series([[2**53 + 1], [0.5]])": (ValueError, "would round"),
    "pd.Series([np.array([-(2**53) - 1]), np.array([0.5])])": (ValueError, "would round"),
    "pd.DataFrame({'x': [1], 'name': ['a']})": (TypeError, "column 'name' holds text"),
    "pd.Series([1, 'a'])": (TypeError, "mixes text"),
    "pd.Series([decimal.Decimal(1)])": (TypeError, "no dtype for Decimal"),
    "pd.date_range('2020', periods=2)": (TypeError, "no dtype for datetime64"),
    "pd.Series(pd.date_range('2020', periods=2, tz='UTC'))": (TypeError, "no dtype for datetime64"),
    "pd.DataFrame({'t': pd.to_timedelta([1])})": (TypeError, "column 't'.*timedelta64"),
    "pd.period_range('2020', periods=2, freq='D')": (TypeError, "no dtype for period"),
    "pd.Series(pd.cut([1, 2], 2))": (TypeError, "no dtype for interval"),
    "pl.Series([1.0, None])": (ValueError, "nulls.*fill_null"),
    "pl.Series([[1, None]], dtype=pl.Array(pl.Int8, 2))": (ValueError, "nulls"),
    "pl.DataFrame({'a': [1, 2], 'b': [1, None]})": (ValueError, "column 'b'.*nulls"),
    "pl.DataFrame({'id': [2**53 + 1], 'x': [0.5]})": (ValueError, "would round"),
    "pl.Series([datetime.date(2020, 1, 1)])": (TypeError, "no dtype for Date"),
    "pl.Series([decimal.Decimal(1)])": (TypeError, "no dtype for Decimal"),
    "pl.Series([1], dtype=pl.Int128)": (TypeError, "no dtype for Int128"),
    "pl.Series([{'a': 1}])": (TypeError, "no dtype for Struct"),
    "pl.Series([object()], dtype=pl.Object)": (TypeError, "no dtype for Object"),
    "pl.Series([[1], [2]])": (TypeError, "list.to_array"),
    "pl.LazyFrame({'a': [1]})": (TypeError, "collect"),
}


@pytest.mark.parametrize("expression", SHARED)
def test_shared(expression):
    source = build(expression)
    first, second = (tfbuf.asarray(source, copy=False) for _ in range(2))
    assert (first.dtype.name, first.tolist()) == SHARED[expression]
    assert first.data_ptr() == second.data_ptr()
    assert first.readonly


@pytest.mark.parametrize("expression", COPIED)
def test_copied(expression):
    why, *expected = COPIED[expression]
    tensor = imported_with_one_copy(build(expression), why)
    assert [tensor.dtype.name, tensor.tolist()] == expected


@pytest.mark.parametrize("expression", REFUSED)
def test_refused(expression):
    error, message = REFUSED[expression]
    with pytest.raises(error, match=message) as caught:
        tfbuf.asarray(build(expression))
    assert isinstance(caught.value, tfbuf.errors.Error)


@pytest.mark.parametrize(
    "expression",
    [
        "pd.Series([np.nan, 1])",
        "pd.Series(pd.arrays.SparseArray([np.nan, 1]))",
        "pd.DataFrame({'a': [np.nan], 'b': [1]})",
        "pl.Series([np.nan, 1])",
    ],
)
def test_nan_among_floats_is_a_value(expression):
    np.testing.assert_array_equal(tfbuf.asarray(build(expression)).ravel(), [np.nan, 1])


@pytest.mark.parametrize(
    ("expression", "shape"),
    [
        ("pd.DataFrame(index=[1, 2])", (2, 0)),
        ("pd.DataFrame({'a': [1], 'b': [0.5]})[:0]", (0, 2)),
        ("pl.DataFrame()", (0, 0)),
        ("pl.DataFrame({'a': [1], 'b': [2]}).clear()", (0, 2)),
    ],
)
def test_empty_frames(expression, shape):
    assert tfbuf.asarray(build(expression)).shape == shape


def test_polars_does_not_write_to_memory_that_a_tensor_shares():
    series = build("pl.Series([1, 2])")
    tensor = tfbuf.asarray(series)
    series[0] = 9
    assert tensor.tolist() == [1, 2]
