"""The choice of import route for a type, and the routes that belong to no one framework."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from tfbuf._lazy import package_of
from tfbuf.interop import arrow, frameworks
from tfbuf_ext.bindings.base.copies import CopyBan
from tfbuf_ext.bindings.base.dtypes import as_dtype
from tfbuf_ext.bindings.base.errors import (
    BadBuffer,
    BadType,
    BadValue,
    CopyError,
    Error,
    InvalidArgumentError,
    NotAnArray,
    OutOfMemory,
    with_builtin,
)
from tfbuf_ext.bindings.exchange.convert import (
    asarray,
    holds_only_reference,
    share_or_defer_copy,
    stack_uncounted,
)
from tfbuf_ext.bindings.exchange.dlpack import from_producer
from tfbuf_ext.bindings.exchange.exchange_table import table_route
from tfbuf_ext.bindings.exchange.memory import checked_view
from tfbuf_ext.bindings.exchange.ndarray import adopt_array
from tfbuf_ext.bindings.exchange.pending import PendingCopy
from tfbuf_ext.bindings.tensor.tensor import Tensor

Found: TypeAlias = Tensor | PendingCopy
Route: TypeAlias = Callable[[Any], Found]

_TABLE = "__dlpack_c_exchange_api__"
# Not a ValueError, which a producer's caller takes for a refusal to share.
_Endless = with_builtin(InvalidArgumentError, RecursionError)
_LITERALS = (list, tuple, int, float, complex, str, bytes, range, np.generic)

# By the package and name of a base class, so that no framework is imported to be recognised.
_FRAMEWORK_ROUTES: dict[tuple[str, str], Route] = {
    ("torch", "Tensor"): frameworks.from_torch,
    ("jaxlib", "ArrayImpl"): frameworks.from_jax,
    ("tensorflow", "EagerTensor"): frameworks.from_tensorflow,
    ("tensorflow", "Variable"): frameworks.from_tensorflow_variable,
    ("pyarrow", "Array"): arrow.from_array,
    ("pyarrow", "ChunkedArray"): arrow.from_chunked_array,
    ("pyarrow", "Scalar"): arrow.from_scalar,
    ("pyarrow", "Tensor"): arrow.from_block,
    ("pyarrow", "Buffer"): arrow.from_block,
    ("pyarrow", "Table"): arrow.refuse_table,
    ("pyarrow", "RecordBatch"): arrow.refuse_table,
}
# The same, but for the names of routes in `data_frames`, which is imported when it is needed.
_FRAME_ROUTES = {
    ("pandas", "DataFrame"): "from_pandas_frame",
    ("pandas", "Series"): "from_pandas_column",
    ("pandas", "Index"): "from_pandas_column",
    ("pandas", "ExtensionArray"): "from_pandas_array",
    ("polars", "DataFrame"): "from_polars_frame",
    ("polars", "Series"): "from_polars_series",
    ("polars", "LazyFrame"): "refuse_lazy_frame",
}


def choose_route(kind: type, has_buffer: bool) -> Route:
    """The bindings call this once for each type, and keep the answer."""
    if issubclass(kind, np.ndarray):
        return _from_unshareable_ndarray
    if issubclass(kind, _LITERALS):
        return _from_literal
    names = [(package_of(base.__module__), base.__name__) for base in kind.__mro__]
    for name in names:
        if name in _FRAME_ROUTES:
            return _frame_route(_FRAME_ROUTES[name])
    if ("dask", "Array") in names:
        return _from_dask
    route = next((_FRAMEWORK_ROUTES[name] for name in names if name in _FRAMEWORK_ROUTES), None)
    # A subclass of torch's may stand for other values than its memory holds.
    is_plain_torch = (kind.__module__, kind.__name__) == ("torch", "Tensor")
    if _has_current_table(kind) and (route is None or is_plain_torch):
        return table_route(getattr(kind, _TABLE), route or _from_attributes, is_plain_torch)
    if route is not None:
        return route
    if hasattr(kind, "__dlpack__"):
        return from_producer
    return _from_buffer if has_buffer else _from_attributes


def _frame_route(name: str) -> Route:
    from tfbuf.interop import data_frames

    special = getattr(data_frames, name)

    def route(obj: Any) -> Found:
        found: Found | None = special(obj)
        if found is None:
            found = _from_array_method(obj)
            if isinstance(found, Tensor) and not found.readonly:
                # An index gives out writable memory, and so does any column before pandas 3.
                return data_frames.read_only(found.numpy())
        return found

    return route


def _from_dask(array: Any) -> PendingCopy:
    """Its `__array__` would answer `copy=False` with a warning, and compute all the same."""
    why = "a Dask array has no memory until it is computed: call compute() once"
    return PendingCopy("source", why, lambda: _private_copy(array, [array.__array__()]))


def _has_current_table(kind: type) -> bool:
    """A subclass with its own `__dlpack__` does not mean to be read through its parent's table."""
    for base in kind.__mro__:
        if _TABLE in vars(base) or "__dlpack__" in vars(base):
            return _TABLE in vars(base)
    return False


def _from_unshareable_ndarray(array: np.ndarray[Any, Any]) -> PendingCopy:
    dtype = "string"
    if array.dtype.kind in "OSUT":
        reason, why = "strings", "NumPy's strings are laid out differently from a tensor's"
    elif not array.dtype.isnative:
        reason, why = "byte order", f"dtype {array.dtype.str} has a foreign byte order"
        why += ": store it in the native order"
    else:
        reason, why = "strided", f"strides {array.strides} are not whole elements"
        why += ": keep the field in an array of its own"
    if reason != "strings":
        dtype = array.dtype.name
    return PendingCopy(reason, why, lambda: adopt_array(array), (as_dtype(dtype), array.ndim))


def _from_literal(value: Any) -> PendingCopy:
    def make() -> Tensor:
        # `asarray` counts a literal only if it holds arrays, which this turns into an error.
        with suppress(CopyError), CopyBan():
            return asarray(value).copy()
        return stack_uncounted(value)

    why = f"a {type(value).__name__} has no block of elements to share: start from an array"
    return PendingCopy("source", why, make)


def _from_buffer(obj: Any) -> Found:
    view = checked_view(obj)
    try:
        array = np.asarray(view)
    except (ValueError, NotImplementedError) as error:
        raise BadBuffer(f"cannot read a buffer of format {view.format!r}: {error}") from None
    return share_or_defer_copy(array)


def _from_attributes(obj: Any) -> Found:
    """These protocols may be offered by an instance, and not by its type."""
    if not isinstance(obj, type):
        if hasattr(obj, "__dlpack__"):
            return from_producer(obj)
        if hasattr(obj, "__array_struct__") or _has_attribute(obj, "__array_interface__"):
            return _from_numpy_result(obj, [_described_by(obj)], lambda: _described_by(obj))
        if (interface := getattr(obj, "__cuda_array_interface__", None)) is not None:
            from tfbuf.interop import cuda_interface

            return cuda_interface.from_cuda_interface(obj, interface)
        # Before Arrow's, through which an array of xarray, say, presents itself as a table.
        if hasattr(obj, "__array__"):
            return _from_array_method(obj)
        if hasattr(obj, "__arrow_c_array__") or hasattr(obj, "__arrow_c_stream__"):
            from tfbuf.interop import arrow_import

            is_array = hasattr(obj, "__arrow_c_array__")
            return arrow_import.from_array(obj) if is_array else arrow_import.from_stream(obj)
        if hasattr(type(obj), _TABLE):
            raise BadBuffer(f"{type(obj).__name__} has no __dlpack__ to order its device's streams")
    raise NotAnArray(f"cannot make a tensor from {type(obj).__name__}")


def _described_by(obj: Any) -> np.ndarray[Any, Any]:
    try:
        array = np.asarray(obj)
    except Error:
        raise
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        why = f"cannot read the array interface of {type(obj).__name__}: {error}"
        raise (BadType if isinstance(error, TypeError) else BadValue)(why) from error
    if array.size and array.base is not obj:
        _check_within(array, array.base)
    return array


def _check_within(array: np.ndarray[Any, Any], data: Any) -> None:
    """NumPy does not check an interface's shape against the buffer that it names as its data."""
    try:
        memory = np.frombuffer(data, np.uint8)
    except (TypeError, ValueError, BufferError):
        return
    first, last = np.lib.array_utils.byte_bounds(array)
    if not memory.ctypes.data <= first <= last <= memory.ctypes.data + memory.size:
        raise BadValue(
            f"the array interface's shape {array.shape} and strides {array.strides} reach outside "
            f"its {memory.size} bytes of data"
        )


def _has_attribute(obj: Any, name: str) -> bool:
    """Does not run a property, which may copy the data each time."""
    return hasattr(type(obj), name) or hasattr(obj, name)


def _from_array_method(obj: Any) -> Found:
    try:
        box = [obj.__array__(copy=False)]
    except RecursionError:
        raise _Endless(f"{type(obj).__name__}.__array__ recurses without end") from None
    except (ValueError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "copy" not in str(error):
            raise  # wrappers of polars pass on its refusal, which is a RuntimeError
        why = f"{type(obj).__name__}.__array__ will not share its memory ({error})"
        return PendingCopy("source", why, lambda: _private_copy(obj, [obj.__array__()]))
    except TypeError as error:
        if "argument" not in str(error):
            raise
        box = [obj.__array__()]  # from before NumPy 2
    return _from_numpy_result(obj, box, obj.__array__)


def _check_result(obj: Any, box: list[Any]) -> None:
    if not isinstance(box[0], np.ndarray):
        found = type(box[0]).__name__
        raise BadType(f"{type(obj).__name__}.__array__ returned {found}, not a NumPy array")
    if type(box[0]) is not np.ndarray:
        share_or_defer_copy(box[0])  # refuses a masked array


def _private_copy(obj: Any, box: list[Any]) -> Tensor:
    _check_result(obj, box)
    if holds_only_reference(box) and box[0].flags.writeable:
        return adopt_array(box[0])
    try:
        return adopt_array(box[0].copy())
    except MemoryError as error:
        raise OutOfMemory(str(error)) from None


def _from_numpy_result(obj: Any, box: list[Any], again: Callable[[], Any]) -> Found:
    """Producers copy without saying so. Memory that nobody else holds can only be such a copy."""
    _check_result(obj, box)
    is_copy = holds_only_reference(box)
    if is_copy is None:
        is_copy = box[0].size > 0 and again().ctypes.data != box[0].ctypes.data
    if not is_copy:
        return share_or_defer_copy(box[0])
    why = f"{type(obj).__name__} gives out a new array each time, not its own memory"
    return PendingCopy("source", why, lambda: _private_copy(obj, box))
