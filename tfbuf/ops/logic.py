"""Comparisons, and logical and bitwise functions."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from tfbuf._typing import TensorLike
from tfbuf.ops.elementwise import ALL_KINDS, Elementwise
from tfbuf.ops.exporting import Writer, define_export
from tfbuf_ext.bindings.tensor.tensor import Tensor

if TYPE_CHECKING:
    from tfbuf_ext.bindings.graph.value_types import Type

__all__ = [
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "equal",
    "greater",
    "greater_equal",
    "isfinite",
    "isinf",
    "isnan",
    "less",
    "less_equal",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "not_equal",
]


class _Comparison(Elementwise):
    def out_of_range(self, x: object, y: object, error: OverflowError) -> tuple[object, object]:
        """An integer that the other operand's dtype cannot hold is beyond all its values."""
        if type(x) is int and isinstance(y, Tensor) and y.dtype._kind != "float":
            return (math.inf if x > 0 else -math.inf), y
        if type(y) is int and isinstance(x, Tensor) and x.dtype._kind != "float":
            return x, (math.inf if y > 0 else -math.inf)
        raise error


def equal(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns whether each pair of elements is equal, as booleans: `x1 == x2`.

    NaN equals nothing, not even itself. A Python float is first rounded to the dtype of a floating
    tensor.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.

    Examples:
        >>> tfbuf.equal(np.float32([0.1, np.nan]), 0.1)
        Tensor([ True, False], shape=(2,), dtype=bool)
    """
    return EQUAL.binary(x1, x2, out)


EQUAL = _Comparison("equal", np.equal, "Equal", kinds=ALL_KINDS, needs="order")


def not_equal(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns whether each pair of elements differs, as booleans: `x1 != x2`.

    NaN differs from everything, itself included.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.

    Examples:
        >>> tfbuf.not_equal([1.0, np.nan], [1.0, np.nan])
        Tensor([False,  True], shape=(2,), dtype=bool)
    """
    return NOT_EQUAL.binary(x1, x2, out)


NOT_EQUAL = _Comparison("not_equal", np.not_equal, "NotEqual", kinds=ALL_KINDS, needs="order")


def less(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns `x1 < x2` for each pair of elements, as booleans. A pair with a NaN gives false.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.

    Examples:
        >>> tfbuf.less([1, 2, 3], 2)
        Tensor([ True, False, False], shape=(3,), dtype=bool)
    """
    return LESS.binary(x1, x2, out)


LESS = _Comparison("less", np.less, "Less", needs="order")


def less_equal(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns `x1 <= x2` for each pair of elements, as booleans. A pair with a NaN gives false.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.

    Examples:
        >>> tfbuf.less_equal([1, 2, 3], 2)
        Tensor([ True,  True, False], shape=(3,), dtype=bool)
    """
    return LESS_EQUAL.binary(x1, x2, out)


LESS_EQUAL = _Comparison("less_equal", np.less_equal, "LessEqual", needs="order")


def greater(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns `x1 > x2` for each pair of elements, as booleans. A pair with a NaN gives false.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.

    Examples:
        >>> tfbuf.greater([1, 2, 3], 2)
        Tensor([False, False,  True], shape=(3,), dtype=bool)
    """
    return GREATER.binary(x1, x2, out)


GREATER = _Comparison("greater", np.greater, "Greater", needs="order")


def greater_equal(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns `x1 >= x2` for each pair of elements, as booleans. A pair with a NaN gives false.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.

    Examples:
        >>> tfbuf.greater_equal([1, 2, 3], 2)
        Tensor([False,  True,  True], shape=(3,), dtype=bool)
    """
    return GREATER_EQUAL.binary(x1, x2, out)


GREATER_EQUAL = _Comparison("greater_equal", np.greater_equal, "GreaterEqual", needs="order")


def isnan(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns whether each element is NaN. A complex number is if either of its parts is.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.isnan([1.0, np.inf, np.nan])
        Tensor([False, False,  True], shape=(3,), dtype=bool)
    """
    return ISNAN.unary(x, out)


ISNAN = Elementwise("isnan", np.isnan, "IsNan")


def isinf(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns whether each element is infinite. A complex number is if either of its parts is.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.isinf([1.0, -np.inf, np.nan])
        Tensor([False,  True, False], shape=(3,), dtype=bool)
    """
    return ISINF.unary(x, out)


ISINF = Elementwise("isinf", np.isinf, "IsInf")


def isfinite(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns whether each element is neither NaN nor infinite, in both parts if it is complex.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.isfinite([1.0, np.inf, np.nan])
        Tensor([ True, False, False], shape=(3,), dtype=bool)
    """
    return ISFINITE.unary(x, out)


ISFINITE = Elementwise("isfinite", np.isfinite, "IsFinite")


def logical_and(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns whether both elements of each pair are true. Any number but zero counts as true.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.

    Examples:
        >>> tfbuf.logical_and([True, True, False], [2, 0, 2])
        Tensor([ True, False, False], shape=(3,), dtype=bool)
    """
    return LOGICAL_AND.binary(x1, x2, out)


LOGICAL_AND = Elementwise("logical_and", np.logical_and, "LogicalAnd")


def logical_or(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns whether either element of each pair is true. Any number but zero counts as true.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.

    Examples:
        >>> tfbuf.logical_or([True, False, False], [0, 2, 0])
        Tensor([ True,  True, False], shape=(3,), dtype=bool)
    """
    return LOGICAL_OR.binary(x1, x2, out)


LOGICAL_OR = Elementwise("logical_or", np.logical_or, "LogicalOr")


def logical_xor(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns whether exactly one element of each pair is true. Any number but zero is true.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.

    Examples:
        >>> tfbuf.logical_xor([True, True, False], [True, False, False])
        Tensor([False,  True, False], shape=(3,), dtype=bool)
    """
    return LOGICAL_XOR.binary(x1, x2, out)


LOGICAL_XOR = Elementwise("logical_xor", np.logical_xor, "NotEqual", kinds=["bool"])


def logical_not(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns whether each element is false or zero, as booleans.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Examples:
        >>> tfbuf.logical_not([0, 3])
        Tensor([ True, False], shape=(2,), dtype=bool)
    """
    return LOGICAL_NOT.unary(x, out)


LOGICAL_NOT = Elementwise("logical_not", np.logical_not, "LogicalNot")


def bitwise_and(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the bits that are set in both elements of each pair: `x1 & x2`.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.
        TypeError: If an operand is neither integer nor boolean.

    Examples:
        >>> tfbuf.bitwise_and(0b1100, 0b1010).item() == 0b1000
        True
    """
    return BITWISE_AND.binary(x1, x2, out)


BITWISE_AND = Elementwise("bitwise_and", np.bitwise_and, "BitwiseAnd LogicalAnd")


def bitwise_or(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the bits that are set in either element of each pair: `x1 | x2`.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.
        TypeError: If an operand is neither integer nor boolean.

    Examples:
        >>> tfbuf.bitwise_or(0b1100, 0b1010).item() == 0b1110
        True
    """
    return BITWISE_OR.binary(x1, x2, out)


BITWISE_OR = Elementwise("bitwise_or", np.bitwise_or, "BitwiseOr LogicalOr")


def bitwise_xor(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns the bits that are set in exactly one element of each pair: `x1 ^ x2`.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.
        TypeError: If an operand is neither integer nor boolean.

    Examples:
        >>> tfbuf.bitwise_xor(0b1100, 0b1010).item() == 0b0110
        True
    """
    return BITWISE_XOR.binary(x1, x2, out)


BITWISE_XOR = Elementwise("bitwise_xor", np.bitwise_xor, "BitwiseXor")


def bitwise_invert(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns each element with all its bits flipped: `~x`. For booleans this is "not".

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        TypeError: If `x` is neither integer nor boolean.

    Examples:
        >>> tfbuf.bitwise_invert(np.uint8([0, 1]))
        Tensor([255, 254], shape=(2,), dtype=uint8)
    """
    return BITWISE_INVERT.unary(x, out)


BITWISE_INVERT = Elementwise("bitwise_invert", np.invert, "Invert LogicalNot")


def bitwise_left_shift(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns each element of `x1` with its bits moved `x2` places up: `x1 << x2`.

    Bits that leave the dtype are lost, so a shift by its width or more gives 0.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.
        TypeError: If an operand is neither integer nor boolean.

    Examples:
        >>> tfbuf.bitwise_left_shift(1, [0, 3, 64])
        Tensor([1, 8, 0], shape=(3,), dtype=int64)
    """
    return BITWISE_LEFT_SHIFT.binary(x1, x2, out)


BITWISE_LEFT_SHIFT = Elementwise("bitwise_left_shift", np.left_shift, "TfbufLeftShift")


def bitwise_right_shift(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Returns each element of `x1` with its bits moved `x2` places down: `x1 >> x2`.

    A negative number stays negative, so this divides by `2 ** x2` and rounds down.

    Args:
        x1, x2: The operands. They broadcast together, and promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the shapes do not broadcast.
        TypeError: If an operand is neither integer nor boolean.

    Examples:
        >>> tfbuf.bitwise_right_shift([9, -9], 1)
        Tensor([ 4, -5], shape=(2,), dtype=int64)
    """
    return BITWISE_RIGHT_SHIFT.binary(x1, x2, out)


BITWISE_RIGHT_SHIFT = Elementwise("bitwise_right_shift", np.right_shift, "TfbufRightShift")


def _export_shift(op: str, w: Writer, x: int, y: int, kind: Type, _: Type) -> int:
    dtype = kind.dtype
    zero, last = w.number(0, dtype), w.number(8 * dtype.itemsize - 1, dtype)
    is_out = w.op("LogicalOr", w.op("Less", y, zero), w.op("Greater", y, last))
    if op == "RightShift" and dtype._kind == "int":
        return w.op(op, x, w.select(is_out, last, y))
    return w.select(is_out, zero, w.op(op, x, y))


define_export("TfbufLeftShift", partial(_export_shift, "LeftShift"))
define_export("TfbufRightShift", partial(_export_shift, "RightShift"))
