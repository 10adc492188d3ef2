"""Running ops on example values, which serve only to find the shapes and dtypes of the results."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tfbuf.graph.graphs import Attrs
from tfbuf.ops.creation import ones, zeros
from tfbuf.ops.diagonals import eye
from tfbuf_ext.bindings.graph.graph_builder import Type
from tfbuf_ext.bindings.graph.symbols import Symbol
from tfbuf_ext.bindings.graph.tracer_blocks import untraced
from tfbuf_ext.bindings.ops.dispatch import Op
from tfbuf_ext.bindings.ops.views import broadcast
from tfbuf_ext.bindings.tensor.tensor import Tensor


def zeros_of(kind: Type) -> Tensor:
    return zeros(kind.shape, dtype=kind.dtype)


def _ones_of(kind: Type) -> Tensor:
    return zeros_of(kind) if kind.dtype.name == "string" else ones(kind.shape, dtype=kind.dtype)


def _identities_of(kind: Type) -> Tensor:
    if len(kind.shape) < 2 or kind.dtype._kind not in ("float", "complex"):
        return _ones_of(kind)
    return broadcast(eye(kind.shape[-2], kind.shape[-1], dtype=kind.dtype), kind.shape)


# Divisors, indices, and matrices to invert or factorise.
_HARMLESS: tuple[Callable[[Type], Tensor], ...] = (_ones_of, zeros_of, _identities_of)


def run_on_examples(
    op: Op, inputs: tuple[Tensor, ...], attrs: Attrs | None, symbols: Sequence[Symbol]
) -> tuple[Tensor, ...]:
    """An op that fails on these values may be in a branch that they will never reach.

    So it is tried on harmless ones. If it is reached after all, it fails when the graph runs.
    """
    with untraced():
        try:
            return op.evaluate(inputs, attrs)
        except Exception:
            known = [symbol.is_known for symbol in symbols]
            for make in () if all(known) else _HARMLESS:
                try:
                    pairs = zip(inputs, known, strict=True)
                    stand_ins = tuple(
                        x if exact else make(Type(x.dtype, x.shape)) for x, exact in pairs
                    )
                    return op.evaluate(stand_ins, attrs)
                except Exception:
                    continue
            raise
