"""Arithmetic on cotangents that the backward walk does not do itself.

A cotangent is a tensor, or a `(tensor, mask)` pair. Outside the mask the tensor is exactly zero,
and must stay so whatever it is multiplied by: those elements belong to a branch that was not taken.

Inside the walk, a complex cotangent `g` of `z` stands for the change `real(g * dz)`. Rules then
need no conjugates for holomorphic functions. Users see the conjugate of it.
"""

from __future__ import annotations

from typing import Any, TypeAlias

from tfbuf_ext.dispatch import get_op
from tfbuf_ext.dtypes import DType
from tfbuf_ext.literals import int_vector, scalar
from tfbuf_ext.recorders import unrecorded
from tfbuf_ext.recording import Node
from tfbuf_ext.tensor import Tensor
from tfbuf_ext.views import broadcast, duplicate, reshaped

Masked: TypeAlias = tuple[Tensor, Tensor]
Cotangent: TypeAlias = Tensor | Masked


def is_inexact(tensor: Tensor) -> bool:
    return tensor.dtype._kind in ("float", "complex")


def filled(value: float, shape: tuple[int, ...], dtype: DType) -> Tensor:
    """A read-only constant that takes no room."""
    constant = scalar(value, dtype)
    return broadcast(constant, shape) if shape else constant


def own_zeros(shape: tuple[int, ...], dtype: DType) -> Tensor:
    """Zeros that can be written."""
    return duplicate(filled(0, shape, dtype))


def conjugated(value: Tensor) -> Tensor:
    """Turns the walk's convention into the users', and back."""
    if value.dtype._kind != "complex":
        return value
    result: Tensor = get_op("TfbufNumpyConj")(value)
    return result


def only_where(mask: Tensor, value: Tensor) -> Masked:
    """For the rule of an op that chooses: `value` where `mask` is true, and nothing elsewhere."""
    kept = get_op("SelectV2")(mask, value, scalar(0, value.dtype))
    return kept, (mask if mask.shape == kept.shape else broadcast(mask, kept.shape))


def value_of(cotangent: Cotangent) -> Tensor:
    return cotangent[0] if isinstance(cotangent, tuple) else cotangent


def add_masked(first: Cotangent, second: Cotangent) -> Cotangent:
    total = value_of(first) + value_of(second)
    if isinstance(first, tuple) and isinstance(second, tuple):
        return total, first[1] | second[1]
    return total


def _reduce_to(op_name: str, value: Tensor, shape: tuple[int, ...]) -> Tensor:
    full = value.shape
    if full == shape:
        return value
    added = len(full) - len(shape)
    axes = [*range(added)]
    axes += [axis for axis, size in enumerate(shape, added) if size != full[axis]]
    reduced: Tensor = get_op(op_name)(value, int_vector(axes))
    return reduced if len(axes) == added else reshaped(reduced, shape)


def sum_to(value: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The transpose of broadcasting from `shape`."""
    return _reduce_to("Sum", value, shape)


def unbroadcast(cotangent: Cotangent, shape: tuple[int, ...]) -> Cotangent:
    if isinstance(cotangent, tuple):
        return sum_to(cotangent[0], shape), _reduce_to("Any", cotangent[1], shape)
    return sum_to(cotangent, shape)


def pull_masked(node: Node, incoming: Any, wanted: list[bool]) -> list[Any]:
    """Runs a node's rules on masked cotangents: a list of them, if it has several outputs."""
    kind = None if node.gradient is None else node.gradient.kind
    if kind == "masked":
        return node.pull(incoming, wanted)
    several = node.output_count != 1
    cotangents = incoming if several else [incoming]
    values = [None if cotangent is None else value_of(cotangent) for cotangent in cotangents]
    results = node.pull(values if several else values[0], wanted)
    if kind == "elementwise":
        return [None if result is None else _restrict(result, incoming[1]) for result in results]
    if kind == "rows":
        mask = incoming[1]
        used_rows = _reduce_to("Any", mask, (*mask.shape[:-1], 1))
        return [None if result is None else _restrict(result, used_rows) for result in results]
    if kind != "linear":
        return results

    # A rule that only moves and adds elements tells where the mask goes, too.
    with unrecorded():
        indicators = [None if entry is None else _indicator(entry) for entry in cotangents]
        reached = node.pull(indicators if several else indicators[0], wanted)
    return [
        None if result is None else (value_of(result), value_of(weights) != 0)
        for result, weights in zip(results, reached, strict=True)
    ]


def _restrict(result: Cotangent, mask: Tensor) -> Masked:
    if isinstance(result, tuple):
        return only_where(result[1] & mask, result[0])
    return only_where(mask, result)


def _indicator(cotangent: Cotangent) -> Tensor:
    if isinstance(cotangent, tuple):
        return cotangent[1].astype(cotangent[0].dtype)
    return filled(1, cotangent.shape, cotangent.dtype)
