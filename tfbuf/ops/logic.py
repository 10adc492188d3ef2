"""Comparisons, and logical and bitwise functions."""

from __future__ import annotations

import math

import numpy as np

from tfbuf._typing import TensorLike
from tfbuf.ops.elementwise import ALL_KINDS, Elementwise
from tfbuf_ext.bindings.tensor.tensor import Tensor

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
    """`x1 == x2`."""
    return EQUAL.binary(x1, x2, out)


EQUAL = _Comparison("equal", np.equal, "Equal", kinds=ALL_KINDS, needs="order")


def not_equal(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`x1 != x2`."""
    return NOT_EQUAL.binary(x1, x2, out)


NOT_EQUAL = _Comparison("not_equal", np.not_equal, "NotEqual", kinds=ALL_KINDS, needs="order")


def less(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`x1 < x2`."""
    return LESS.binary(x1, x2, out)


LESS = _Comparison("less", np.less, "Less", needs="order")


def less_equal(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`x1 <= x2`."""
    return LESS_EQUAL.binary(x1, x2, out)


LESS_EQUAL = _Comparison("less_equal", np.less_equal, "LessEqual", needs="order")


def greater(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`x1 > x2`."""
    return GREATER.binary(x1, x2, out)


GREATER = _Comparison("greater", np.greater, "Greater", needs="order")


def greater_equal(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`x1 >= x2`."""
    return GREATER_EQUAL.binary(x1, x2, out)


GREATER_EQUAL = _Comparison("greater_equal", np.greater_equal, "GreaterEqual", needs="order")


def isnan(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Whether each element is NaN."""
    return ISNAN.unary(x, out)


ISNAN = Elementwise("isnan", np.isnan, "IsNan")


def isinf(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Whether each element is an infinity."""
    return ISINF.unary(x, out)


ISINF = Elementwise("isinf", np.isinf, "IsInf")


def isfinite(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Whether each element is neither NaN nor an infinity."""
    return ISFINITE.unary(x, out)


ISFINITE = Elementwise("isfinite", np.isfinite, "IsFinite")


def logical_and(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Whether both are true."""
    return LOGICAL_AND.binary(x1, x2, out)


LOGICAL_AND = Elementwise("logical_and", np.logical_and, "LogicalAnd")


def logical_or(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Whether either is true."""
    return LOGICAL_OR.binary(x1, x2, out)


LOGICAL_OR = Elementwise("logical_or", np.logical_or, "LogicalOr")


def logical_xor(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Whether exactly one is true."""
    return LOGICAL_XOR.binary(x1, x2, out)


LOGICAL_XOR = Elementwise("logical_xor", np.logical_xor, "NotEqual", kinds=["bool"])


def logical_not(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """Whether each element is false."""
    return LOGICAL_NOT.unary(x, out)


LOGICAL_NOT = Elementwise("logical_not", np.logical_not, "LogicalNot")


def bitwise_and(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`x1 & x2`."""
    return BITWISE_AND.binary(x1, x2, out)


BITWISE_AND = Elementwise("bitwise_and", np.bitwise_and, "BitwiseAnd LogicalAnd")


def bitwise_or(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`x1 | x2`."""
    return BITWISE_OR.binary(x1, x2, out)


BITWISE_OR = Elementwise("bitwise_or", np.bitwise_or, "BitwiseOr LogicalOr")


def bitwise_xor(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`x1 ^ x2`."""
    return BITWISE_XOR.binary(x1, x2, out)


BITWISE_XOR = Elementwise("bitwise_xor", np.bitwise_xor, "BitwiseXor")


def bitwise_invert(x: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`~x`."""
    return BITWISE_INVERT.unary(x, out)


BITWISE_INVERT = Elementwise("bitwise_invert", np.invert, "Invert LogicalNot")


def bitwise_left_shift(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`x1 << x2`."""
    return BITWISE_LEFT_SHIFT.binary(x1, x2, out)


BITWISE_LEFT_SHIFT = Elementwise("bitwise_left_shift", np.left_shift, "TfbufLeftShift")


def bitwise_right_shift(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`x1 >> x2`, keeping the sign."""
    return BITWISE_RIGHT_SHIFT.binary(x1, x2, out)


BITWISE_RIGHT_SHIFT = Elementwise("bitwise_right_shift", np.right_shift, "TfbufRightShift")
