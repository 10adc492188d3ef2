"""The columns and frames of pandas and polars.

Their own conversions to NumPy turn a null into NaN, round integers that stand beside floats, and
give Python objects for much else. So each column is imported by itself, and then they are joined.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from tfbuf.interop import arrow, arrow_import
from tfbuf_ext.bindings.base.dtypes import DType, as_dtype
from tfbuf_ext.bindings.base.errors import BadType, BadValue, Error, quoted
from tfbuf_ext.bindings.exchange.convert import as_tensor, share_or_defer_copy
from tfbuf_ext.bindings.exchange.literals import allocate
from tfbuf_ext.bindings.exchange.ndarray import adopt_array, lend
from tfbuf_ext.bindings.exchange.pending import PendingCopy
from tfbuf_ext.bindings.tensor.export_check import check_export
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.tensor import Tensor

Found: TypeAlias = Tensor | PendingCopy
Array: TypeAlias = np.ndarray[Any, Any]

_STRING = as_dtype("string")
_FLOAT64 = as_dtype("float64")
_OTHER_STRINGS = "a data frame's strings are laid out differently from a tensor's"


def _tensor(found: Found) -> Tensor:
    """Counts nothing, since it is a step in a copy that is counted as a whole."""
    return found.make() if isinstance(found, PendingCopy) else found


def _form(found: Found) -> tuple[DType, int]:
    if isinstance(found, Tensor):
        return found.dtype, found.ndim
    assert found.form is not None
    return found.form


def _already_copied(tensor: Tensor, why: str) -> PendingCopy:
    reason = "strings" if tensor.dtype is _STRING else "source"
    return PendingCopy(reason, why, lambda: tensor, (tensor.dtype, tensor.ndim))


def _strings(column: Any) -> PendingCopy:
    def make() -> Tensor:
        return adopt_array(np.asarray(column.to_numpy(), dtype=object))

    return PendingCopy("strings", _OTHER_STRINGS, make, (_STRING, 1))


def _refuse_nulls(count: int, column: Any, advice: str) -> None:
    if count > 0:
        raise BadValue(
            f"the data has nulls ({count} of {len(column)}), which a tensor cannot hold: "
            f"use {advice}"
        )


def _no_dtype(dtype: object) -> Exception:
    return BadType(f"tfbuf has no dtype for {dtype}: convert the column to numbers first")


# Frames


def _from_columns(names: Sequence[object], columns: Sequence[Any], rows: int, route: Any) -> Found:
    found = []
    for name, column in zip(names, columns, strict=True):
        try:
            found.append(route(column))
        except Error as error:
            raise type(error)(f"column {quoted(name)}: {error}") from None
    if not found:
        return allocate([rows, 0], _FLOAT64)
    if len(found) == 1 and isinstance(found[0], Tensor):
        with unrecorded():
            return found[0][:, None]
    dtype = _common_dtype(names, found)
    why = "the frame keeps its columns apart: pass one column, or build it from one 2-d array"
    form = (dtype, _form(found[0])[1] + 1)
    reason = "strings" if dtype is _STRING else "source"
    return PendingCopy(reason, why, lambda: _side_by_side(names, found, dtype), form)


def _common_dtype(names: Sequence[object], found: Sequence[Found]) -> DType:
    dtypes = [_form(column)[0] for column in found]
    if all(dtype is dtypes[0] for dtype in dtypes):
        return dtypes[0]
    if _STRING in dtypes:
        name = names[dtypes.index(_STRING)]
        raise BadType(
            f"column {quoted(name)} holds text, and others hold numbers: a tensor has one dtype, "
            "so select the columns of one kind"
        )
    try:
        return as_dtype(np.result_type(*{dtype.dtype for dtype in dtypes}))
    except TypeError:
        listed = ", ".join(sorted({dtype.name for dtype in dtypes}))
        raise BadType(f"no dtype holds all of {listed}: cast the columns to one") from None


def _side_by_side(names: Sequence[object], found: Sequence[Found], dtype: DType) -> Tensor:
    columns = [lend(_tensor(column)) for column in found]
    for name, column in zip(names, columns, strict=True):
        if column.shape != columns[0].shape:
            raise BadValue(
                f"column {quoted(name)} has shape {column.shape}, and column {quoted(names[0])} "
                f"has {columns[0].shape}: pass them one at a time"
            )
        if not _fits(column, dtype):
            raise BadValue(
                f"column {quoted(name)} has integers that {dtype}, the frame's common dtype, "
                "would round: pass it by itself, or cast it first"
            )
    if dtype is _STRING:
        return adopt_array(np.stack(columns, axis=1))
    rows, *inner = columns[0].shape
    # Column by column, as both libraries lay out their own arrays, each is one straight copy.
    stored = allocate([len(columns), rows, *inner], dtype)
    for target, column in zip(lend(stored), columns, strict=True):
        target[...] = column
    return arrow.in_order(stored, [1, 0, *range(2, stored.ndim)])


def _fits(column: Array, dtype: DType) -> bool:
    """NumPy's promotion is exact, but for 64-bit integers that meet floats or the other sign."""
    if column.dtype.kind not in "iu" or column.itemsize < 8 or dtype.kind in "iu":
        return True
    if column.size == 0 or max(-int(column.min()), int(column.max())) <= 2**53:
        return True
    rounded = column.astype(np.float64)
    in_range = rounded.max() < float(np.iinfo(column.dtype).max)
    return bool(in_range and (rounded.astype(column.dtype) == column).all())


# pandas


def _holds_plain_numbers(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind not in "OMm"


def from_pandas_frame(frame: Any) -> Found | None:
    """None for one NumPy dtype throughout, where the frame's own `__array__` is right."""
    dtypes = set(frame.dtypes.tolist())
    if len(dtypes) == 1 and _holds_plain_numbers(*dtypes):
        return None
    return _from_pandas_columns(frame)


def _from_pandas_columns(frame: Any) -> Found:
    columns = [column.array for _, column in frame.items()]
    return _from_columns(frame.columns.tolist(), columns, len(frame), from_pandas_array)


def from_pandas_column(column: Any) -> Found | None:
    """For a `Series` or an `Index`. None where its own `__array__` is right."""
    if _holds_plain_numbers(column.dtype):
        return None
    if isinstance(column, sys.modules["pandas"].MultiIndex):
        frame = column.to_frame(index=False, allow_duplicates=True)
        found = _from_pandas_columns(frame)
        if isinstance(found, Tensor):
            return _already_copied(found.copy(), "a MultiIndex holds codes: call to_frame() once")
        return found
    return from_pandas_array(column.array)


def from_pandas_array(array: Any) -> Found:
    """For an `ExtensionArray`, which is what holds the values of any column."""
    pandas = sys.modules["pandas"]
    dtype = array.dtype
    if isinstance(array, pandas.arrays.NumpyExtensionArray):
        plain = np.asarray(array)
        if _holds_plain_numbers(plain.dtype):
            return read_only(plain)
    if dtype.kind in "Mm" or isinstance(dtype, (pandas.PeriodDtype, pandas.IntervalDtype)):
        raise _no_dtype(dtype)
    if isinstance(dtype, pandas.SparseDtype) and _holds_plain_numbers(dtype.subtype):
        return _from_sparse(array)
    _refuse_nulls(int(np.count_nonzero(array.isna())), array, "fillna() or dropna()")
    if isinstance(dtype, pandas.CategoricalDtype):
        return _from_categories(from_pandas_array(array.categories.array), array.codes)
    if dtype.type in (str, bytes):
        return _strings(array)
    if isinstance(dtype, pandas.ArrowDtype):
        return _from_arrow_column(array.__arrow_array__())
    masked = (pandas.arrays.IntegerArray, pandas.arrays.FloatingArray, pandas.arrays.BooleanArray)
    if isinstance(array, masked):
        return read_only(array.to_numpy(dtype.numpy_dtype))
    return _from_objects(np.asarray(array, dtype=object), dtype)


def read_only(values: Array) -> Found:
    """Other frames may share the memory too, and count on pandas to copy it before a write."""
    view = values.view()
    view.flags.writeable = False
    return share_or_defer_copy(view)


def _from_sparse(array: Any) -> PendingCopy:
    fill, subtype = array.fill_value, array.dtype.subtype
    is_nan = isinstance(fill, (float, np.floating)) and subtype.kind in "fc"
    if sys.modules["pandas"].isna(fill) and not is_nan:
        _refuse_nulls(len(array) - array.npoints, array, "fillna() or dropna()")

    def make() -> Tensor:
        dense = np.empty(len(array), subtype)
        if array.npoints < len(array):
            dense[...] = fill
        dense[array.sp_index.indices] = array.sp_values
        return adopt_array(dense)

    why = "the column is sparse: call sparse.to_dense() once"
    return PendingCopy("source", why, make, (as_dtype(subtype.name), 1))


def _from_categories(categories: Found, codes: Array) -> PendingCopy:
    def make() -> Tensor:
        return adopt_array(lend(_tensor(categories))[codes])

    why = "the column is categorical, so its memory holds codes: pass the codes, or cast it once"
    return PendingCopy("source", why, make, _form(categories))


def _from_arrow_column(chunks: Any) -> Found:
    pyarrow = sys.modules["pyarrow"]
    if not pyarrow.types.is_dictionary(chunks.type):
        return arrow.from_chunked_array(chunks)
    decoded = sys.modules["pandas"].arrays.ArrowExtensionArray(chunks.cast(chunks.type.value_type))
    found = from_pandas_array(decoded)
    why = "the column is a dictionary, so its memory holds codes: cast it once"
    return PendingCopy("source", why, lambda: _tensor(found).copy(), _form(found))


def _from_objects(values: Array, dtype: object) -> PendingCopy:
    """Strings, numbers, or an array or list of one shape in each row."""
    items = values.tolist()
    kinds = set(map(type, items))
    if all(issubclass(kind, (str, bytes)) for kind in kinds):
        return PendingCopy("strings", _OTHER_STRINGS, lambda: adopt_array(values), (_STRING, 1))
    for kind in kinds:
        if issubclass(kind, (str, bytes)):
            raise BadType("the column mixes text with other objects: convert it to one kind first")
        is_literal = issubclass(kind, (int, float, complex, np.number, np.bool_, list, tuple))
        if not (is_literal or hasattr(kind, "__dlpack__")):
            raise _no_dtype(f"{kind.__name__} objects (pandas dtype {dtype})")
    if any(issubclass(kind, Tensor) for kind in kinds):
        for item in items:
            if isinstance(item, Tensor):
                check_export(item, "a data frame")
    tensor = _tensor(share_or_defer_copy(items))
    if tensor.dtype.kind in "fc" and _has_rounded_integers(items, lend(tensor)):
        raise BadValue(f"the column has integers that {tensor.dtype} would round: cast it first")
    return _already_copied(tensor, "the column holds Python objects: give it a numeric dtype")


def _has_rounded_integers(items: list[Any], floats: Array) -> bool:
    """`floats` was made from `items`, which are numbers, or lists or arrays of them."""
    if floats.itemsize == 1:  # no integer promotes to it, and `np.finfo` does not know it
        return False
    exact_below = 2.0 ** (np.finfo(floats.dtype).nmant + 1)
    for index in np.argwhere(np.abs(floats.real) >= exact_below).tolist():
        item: Any = items
        for position in index:
            row = item if isinstance(item, (list, tuple, np.ndarray)) else as_tensor(item)
            item = row[position]
        number = item if isinstance(item, (int, float, complex)) else as_tensor(item).item()
        if isinstance(number, int) and number != floats[tuple(index)].item():
            return True
    return False


# polars


def from_polars_series(series: Any) -> Found:
    polars = sys.modules["polars"]
    dtype = innermost = series.dtype
    while isinstance(innermost, polars.Array):
        innermost = innermost.inner
    _refuse_nulls(series.null_count(), series, "fill_null() or drop_nulls()")
    if isinstance(dtype, (polars.String, polars.Binary, polars.Categorical, polars.Enum)):
        return _strings(series)
    if isinstance(innermost, polars.List):
        raise BadType(f"the rows of {dtype} may differ in length: call list.to_array(width) first")
    is_number = innermost.is_integer() or innermost.is_float() or innermost == polars.Boolean
    is_extension = type(innermost).__name__ == "Extension"
    if not (is_number or is_extension) or type(innermost).__name__.endswith("Int128"):
        raise _no_dtype(dtype)
    return arrow_import.from_stream(series)


def from_polars_frame(frame: Any) -> Found:
    found = _from_columns(frame.columns, frame.get_columns(), frame.height, from_polars_series)
    first = frame.dtypes[0] if frame.width else None
    if isinstance(found, Tensor) or first is None or set(frame.dtypes) != {first}:
        return found
    if not first.is_numeric():
        return found
    try:
        # Columns that came from one array may still lie end to end, which only polars can tell.
        return share_or_defer_copy(frame.to_numpy(allow_copy=False))
    except RuntimeError:
        return found


def refuse_lazy_frame(frame: Any) -> NoReturn:
    raise BadType("a polars LazyFrame has no data yet: call collect() first")
