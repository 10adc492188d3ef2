"""Sums of products over chosen axes, each of which comes down to `matmul`."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tfbuf._typing import TensorLike
from tfbuf.ops.manipulation import moveaxis
from tfbuf.ops.matmul import common_operands, matmul
from tfbuf.tape.cotangents import conjugated
from tfbuf_ext.bindings.base.axes import as_integer, normalize_axes, normalize_axis
from tfbuf_ext.bindings.base.errors import BadValue, quoted
from tfbuf_ext.bindings.ops.views import permuted, reshaped
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = ["tensordot", "vecdot"]


def grouped(x: Tensor, *groups: Sequence[int]) -> Tensor:
    """`x` with one axis for each group of its axes."""
    order = [axis for group in groups for axis in group]
    sizes = [math.prod(x.shape[axis] for axis in group) for group in groups]
    return reshaped(permuted(x, order), sizes)


def tensordot(
    x1: TensorLike, x2: TensorLike, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> Tensor:
    """Multiplies two tensors, and sums the products over chosen pairs of their axes.

    Args:
        axes: Two sequences, which pair axes of `x1` with axes of `x2`. A count `n` pairs the last
            `n` axes of `x1` with the first `n` of `x2`.

    Returns:
        A tensor with the remaining axes of `x1`, and then those of `x2`.

    Raises:
        ValueError: If paired axes differ in size, or do not exist.

    Examples:
        >>> tfbuf.tensordot([[1, 2], [3, 4]], [10, 1], axes=1)
        Tensor([12, 34], shape=(2,), dtype=int64)
        >>> tfbuf.tensordot(tfbuf.ones((2, 3, 4)), tfbuf.ones((5, 3)), axes=([1], [1])).shape
        (2, 4, 5)
    """
    x1, x2 = common_operands(x1, x2, "tensordot")
    given = axes
    if not isinstance(axes, (tuple, list)):
        count = as_integer("tensordot", "axes", axes)
        if not 0 <= count <= min(x1.ndim, x2.ndim):
            raise _cannot_contract(x1, x2, given)
        axes = (tuple(range(-count, 0)), tuple(range(count)))
    if len(axes) != 2:
        raise _cannot_contract(x1, x2, given)
    first = normalize_axes("tensordot", axes[0], x1._shape_for_checks)
    second = normalize_axes("tensordot", axes[1], x2._shape_for_checks)
    if [x1.shape[axis] for axis in first] != [x2.shape[axis] for axis in second]:
        raise _cannot_contract(x1, x2, given)
    rows = [axis for axis in range(x1.ndim) if axis not in first]
    columns = [axis for axis in range(x2.ndim) if axis not in second]
    shape = [x1.shape[axis] for axis in rows] + [x2.shape[axis] for axis in columns]
    return reshaped(matmul(grouped(x1, rows, first), grouped(x2, second, columns)), shape)


def _cannot_contract(x1: Tensor, x2: Tensor, axes: object) -> Exception:
    return BadValue(
        f"tensordot: cannot contract shapes {x1.shape} and {x2.shape} with axes={quoted(axes)}"
    )


def _moved_last(x: Tensor, axis: int) -> Tensor:
    return x if axis == x.ndim - 1 else moveaxis(x, axis, -1)


def paired_vectors(x1: TensorLike, x2: TensorLike, axis: int, name: str) -> list[Tensor]:
    """Both operands in one dtype, with `axis` last. It must match, and the rest broadcast."""
    given = common_operands(x1, x2, name)
    first, second = (_moved_last(x, normalize_axis(name, axis, x._shape_for_checks)) for x in given)
    pairs = zip(first.shape[::-1], second.shape[::-1], strict=False)
    if first.shape[-1] != second.shape[-1] or any(a != b and 1 not in (a, b) for a, b in pairs):
        raise BadValue(
            f"{name}: shapes {given[0].shape} and {given[1].shape} do not match along axis {axis}"
        )
    return [first, second]


def vecdot(x1: TensorLike, x2: TensorLike, /, *, axis: int = -1) -> Tensor:
    """Returns the dot products of vectors: `sum(conj(x1) * x2)` along one axis.

    Args:
        axis: The axis of each operand that holds its vectors. The other axes broadcast, and make up
            the result.

    Raises:
        ValueError: If the vectors differ in length, or the other axes do not broadcast.

    Examples:
        >>> tfbuf.vecdot([[1, 2], [3, 4]], [10, 1])
        Tensor([12, 34], shape=(2,), dtype=int64)
    """
    first, second = paired_vectors(x1, x2, axis, "vecdot")
    products = matmul(conjugated(first)[..., None, :], second[..., None])
    return reshaped(products, products.shape[:-2])
