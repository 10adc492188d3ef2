"""The example values that stand for an op's results while a function is traced.

They serve to give Python's code shapes and dtypes, and their elements need not be right.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from tfbuf.ops.creation import zeros
from tfbuf_ext.bindings.base.dtypes import as_dtype
from tfbuf_ext.bindings.base.errors import Error
from tfbuf_ext.bindings.graph.symbols import Symbol
from tfbuf_ext.bindings.graph.tracer_blocks import untraced
from tfbuf_ext.bindings.graph.value_types import Type, infer_types, type_of
from tfbuf_ext.bindings.ops.dispatch import Op
from tfbuf_ext.bindings.tensor.tensor import Tensor

Attrs: TypeAlias = dict[str, Any]


def zeros_of(kind: Type) -> Tensor:
    """A size that is unknown becomes 1, which broadcasts with any other."""
    return zeros([1 if size is None else size for size in kind.shape], dtype=kind.dtype)


def types_by_shape_function(
    op: Op, inputs: Sequence[Tensor], attrs: Attrs | None, symbols: Sequence[Symbol]
) -> list[Type] | None:
    """For inputs of the examples' shapes. None if the op has no shape function."""
    with untraced():
        if op.shapes is not None:
            results = op.shapes(*map(type_of, inputs), **(attrs or {}))
            return [Type(as_dtype(dtype), tuple(shape)) for dtype, shape in results]
        if not op.has_shape_function:
            return None
        pairs = zip(inputs, symbols, strict=True)
        return infer_types(op, [x if symbol.is_known else type_of(x) for x, symbol in pairs], attrs)


def is_sized_by_traced_values(
    op: Op, inputs: Sequence[Tensor], attrs: Attrs | None, symbols: Sequence[Symbol]
) -> bool:
    if op.sized_by is not None:
        deciding = set(map(id, op.sized_by(*inputs)))
        pairs = zip(inputs, symbols, strict=True)
        return any(id(x) in deciding and not symbol.is_known for x, symbol in pairs)
    try:
        types = types_by_shape_function(op, inputs, attrs, symbols) or []
    except Error:
        return False  # its kernel will say what is wrong
    return not all(kind.is_known for kind in types)


def run_on_examples(
    op: Op, inputs: tuple[Tensor, ...], attrs: Attrs | None, symbols: Sequence[Symbol]
) -> tuple[Tensor, ...]:
    """An op that fails on these values may be in a branch that they will never reach.

    So its shape function answers for it. If it is reached after all, it fails when the graph runs.
    """
    try:
        with untraced():
            return op.evaluate(inputs, attrs)
    except Error:
        if all(symbol.is_known for symbol in symbols):
            raise
        try:
            types = types_by_shape_function(op, inputs, attrs, symbols)
        except (ValueError, IndexError, TypeError):
            types = None  # the shapes are at fault, and the kernel's message says more
        if types is None or not all(kind.is_known for kind in types):
            raise
    with untraced():
        return tuple(map(zeros_of, types))
