"""A tensor for any consumer of Arrow's PyCapsule interface, with no need for pyarrow.

It is shared, copied or refused just as by `to(tensor, "arrow")`, and has the same type.
"""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from tfbuf.interop import arrow_import
from tfbuf.interop.arrow_import import EXTENSION_METADATA, EXTENSION_NAME, FIXED_SIZE_LIST, Schema
from tfbuf.interop.consumers import ARROW, Consumer
from tfbuf.interop.transfer import hand_over
from tfbuf_ext.bindings.base.copies import check_copy, copies_forbidden, record_copy
from tfbuf_ext.bindings.base.dtypes import as_dtype
from tfbuf_ext.bindings.base.errors import BadValue
from tfbuf_ext.bindings.exchange.arrow_reader import read_schema
from tfbuf_ext.bindings.exchange.arrow_writer import array_capsule, schema_capsule, stream_capsule
from tfbuf_ext.bindings.exchange.ndarray import adopt_array, frozen_array, lend
from tfbuf_ext.bindings.tensor.export_check import check_export
from tfbuf_ext.bindings.tensor.tensor import Tensor

_FORMATS = {name: code for code, name in arrow_import.DTYPE_NAMES.items()}
_LONGEST_LIST = 2**31 - 1


def _consumer_of_values(unpacked: frozenset[str]) -> Consumer:
    """Arrow's row, but what it gives is a NumPy array of the bytes for Arrow's buffer."""
    return Consumer(
        ARROW.title,
        "numpy",
        shared_dtypes=ARROW.shared_dtypes | unpacked,
        converted_dtypes=ARROW.converted_dtypes - unpacked,
        obstacles=ARROW.obstacles,
        ranks=ARROW.ranks,
        share=lambda _, tensor: frozen_array(tensor),
        convert=lambda _, tensor: np.packbits(lend(tensor), axis=None, bitorder="little"),
    )


_WITH_BITS = _consumer_of_values(frozenset())
_WITH_BYTES = _consumer_of_values(frozenset({"bool"}))


def _encoded(metadata: dict[bytes, bytes]) -> bytes:
    """A count of pairs, and then each key and value after its length."""
    if not metadata:
        return b""
    texts = [text for pair in metadata.items() for text in pair]
    counted = [len(text).to_bytes(4, sys.byteorder) + text for text in texts]
    return len(metadata).to_bytes(4, sys.byteorder) + b"".join(counted)


def _leaf_type(tensor: Tensor, requested: Schema) -> tuple[str, dict[bytes, bytes]]:
    """Booleans stay bytes if the consumer asks for bool8 or its storage, or copies are banned."""
    if tensor.dtype.name != "bool":
        return _FORMATS.get(tensor.dtype.name, ""), {}  # `hand_over` refuses the others
    if requested and requested[-1][0] == "c":
        return "c", _bool8() if requested[-1][1].get(EXTENSION_NAME) == arrow_import.BOOL8 else {}
    return ("c", _bool8()) if not requested and copies_forbidden.get() else ("b", {})


def _bool8() -> dict[bytes, bytes]:
    return {EXTENSION_NAME: arrow_import.BOOL8, EXTENSION_METADATA: b""}


def _list_types(shape: tuple[int, ...], requested: Schema) -> list[tuple[int, dict[bytes, bytes]]]:
    """The size and metadata of each level of lists, for rows of this shape."""
    if not shape:
        return []
    size = math.prod(shape)
    if size > _LONGEST_LIST:
        raise BadValue(f"a row in Arrow holds at most {_LONGEST_LIST} elements, not {size}")
    sizes = tuple(arrow_import.list_size(code) for code, _ in requested[:-1])
    wants_lists = not any(EXTENSION_NAME in metadata for _, metadata in requested[:-1])
    if wants_lists and sizes in (shape, (size,)):
        return [(length, {}) for length in (shape if sizes == shape else (size,))]
    described = f'{{"shape":[{",".join(map(str, shape))}]}}'.encode()
    return [
        (size, {EXTENSION_NAME: arrow_import.FIXED_SHAPE_TENSOR, EXTENSION_METADATA: described})
    ]


def _cast_as_requested(tensor: Tensor, requested: Schema) -> Tensor:
    """Only floats may be rounded. The protocol lets us ignore a request, but pyarrow then fails."""
    code, metadata = requested[-1] if requested else ("", {})
    name = arrow_import.DTYPE_NAMES.get(code)
    if EXTENSION_NAME in metadata:
        name = "bool" if metadata[EXTENSION_NAME] == arrow_import.BOOL8 else None
    if name is None:
        return tensor
    dtype, source = as_dtype(name), tensor.dtype
    if dtype is source or source._kind not in ("bool", "int", "uint", "float"):
        return tensor
    if source.name == "bool" and code == "c":
        return tensor
    check_export(tensor, "Arrow")
    check_copy(f"the data is {source}, and Arrow asked for {dtype}", None)
    values = lend(tensor)
    with np.errstate(all="ignore"):
        cast = values.astype(dtype.dtype, order="C")
        if source._kind == dtype._kind == "float":
            is_kept = (np.isinf(cast) == np.isinf(values)).all()
        else:
            is_kept = ((cast == values) & (cast.astype(values.dtype) == values)).all()
    if not is_kept:
        raise BadValue(f"Arrow asked for {dtype}, which cannot hold these {source} values")
    record_copy("dtype", cast.nbytes)
    return adopt_array(cast)


def to_array(tensor: Tensor, requested_schema: Any) -> tuple[object, object]:
    """A request for numbers or booleans is met. Any other is left to the consumer."""
    requested = [] if requested_schema is None else read_schema(requested_schema)
    tensor = _cast_as_requested(tensor, requested)
    code, metadata = _leaf_type(tensor, requested)
    lists = _list_types(tensor.shape[1:], requested)
    values = hand_over(_WITH_BYTES if code == "c" else _WITH_BITS, np, tensor, None, "Arrow")
    levels = [(f"{FIXED_SIZE_LIST}{size}", described) for size, described in lists]
    levels.append((code, metadata))
    lengths = [len(tensor)]
    for size, _ in lists:
        lengths.append(lengths[-1] * size)
    schema = schema_capsule([(text.encode(), _encoded(described)) for text, described in levels])
    return schema, array_capsule(lengths, values)


def to_stream(tensor: Tensor, requested_schema: Any) -> object:
    return stream_capsule(*to_array(tensor, requested_schema))
