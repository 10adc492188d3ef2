"""The matrix product."""

from __future__ import annotations

import math

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import Shape, TensorLike
from tfbuf.ops.assignment import deliver, destination
from tfbuf.ops.promotion import cast, numeric, promote, widened
from tfbuf.tape.cotangents import conjugated, sum_to
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.dispatch import Op, define_op, get_op
from tfbuf_ext.errors import BadValue
from tfbuf_ext.operators import NATIVE_MATMUL_LIMIT, try_matmul
from tfbuf_ext.tensor import Tensor
from tfbuf_ext.views import reshaped

__all__ = ["matmul"]

# NumPy takes the products with more multiplications than this for each matrix. It is slow on the
# other dtypes, for which it has no BLAS.
_NATIVE_LIMITS = {
    dtypes.float32: NATIVE_MATMUL_LIMIT,
    dtypes.float64: NATIVE_MATMUL_LIMIT,
    dtypes.complex64: 20**3,
    dtypes.complex128: 20**3,
    dtypes.bool: -1,  # there is no native kernel for these two
    dtypes.int8: -1,
}


def matmul(x1: TensorLike, x2: TensorLike, /, *, out: TensorLike = None) -> Tensor:
    """`x1 @ x2`: matrix products over the last two axes, with the other axes broadcast.

    A vector is a row on the left and a column on the right, and the result omits that axis.
    """
    if out is None and (product := try_matmul(x1, x2)) is not None:
        return product
    x1, x2 = common_operands(x1, x2, "matmul")
    dtype = x1.dtype
    shape = _product_shape(x1.shape, x2.shape)
    left, right = widened(x1), widened(x2)
    if left.ndim == 1:
        left = reshaped(left, (1, left.size))
    if right.ndim == 1:
        right = reshaped(right, (right.size, 1))
    op = _choose_op(left, right)
    if left is x1 and right is x2:
        return op.into(None if out is None else destination(out, shape, "matmul"), left, right)
    return deliver(cast(reshaped(op(left, right), shape), dtype), out, "matmul", x1, x2)


def common_operands(x1: TensorLike, x2: TensorLike, name: str) -> list[Tensor]:
    """As numeric tensors of one dtype. A Python number counts as an array, as in NumPy."""
    first, second = numeric(x1, name), numeric(x2, name)
    return [first, second] if first.dtype is second.dtype else promote(first, second)


def _product_shape(left: Shape, right: Shape) -> Shape:
    if not left or not right:
        reason = "a 0-d tensor is no vector; use * instead"
    elif left[-1] != right[-2 if len(right) > 1 else 0]:
        reason = "the inner dimensions differ"
    elif len(right) <= 2:
        return left[:-1] + right[1:]
    elif left[:-2] == right[:-2]:
        return left[:-1] + right[-1:]
    else:
        try:
            return np.broadcast_shapes(left[:-2], right[:-2]) + left[-2:-1] + right[-1:]
        except ValueError:
            reason = "the batch dimensions do not broadcast"
    raise BadValue(f"matmul: cannot multiply shapes {left} and {right}: {reason}")


def _choose_op(x: Tensor, y: Tensor) -> Op:
    work = x.shape[-2] * x.shape[-1] * y.shape[-1]
    return _NUMPY_MATMUL if work > _NATIVE_LIMITS.get(x.dtype, math.inf) else _BATCH_MATMUL


def _adjoint_if(flag: bool, x: Tensor) -> Tensor:
    return conjugated(x).mT if flag else x


def _left_gradient(
    g: Tensor, x_shape: Shape, y: Tensor, adj_x: bool = False, adj_y: bool = False
) -> Tensor:
    return sum_to(_adjoint_if(adj_x, g @ _adjoint_if(adj_y, y).mT), x_shape)


def _right_gradient(
    g: Tensor, x: Tensor, y_shape: Shape, adj_x: bool = False, adj_y: bool = False
) -> Tensor:
    x = _adjoint_if(adj_x, x)
    if len(y_shape) == 2 and x.ndim > 2:
        # One product over all the rows, and not a matrix for each batch to add up afterwards.
        rows = math.prod(x.shape[:-1])
        x, g = reshaped(x, (rows, x.shape[-1])), reshaped(g, (rows, g.shape[-1]))
    return sum_to(_adjoint_if(adj_y, x.mT @ g), y_shape)


_BATCH_MATMUL = get_op("BatchMatMulV2")
_NUMPY_MATMUL = define_op("TfbufNumpyMatmul", np.matmul)
define_gradient([_BATCH_MATMUL, _NUMPY_MATMUL], _left_gradient, _right_gradient)


def _plain_left_gradient(
    g: Tensor, y: Tensor, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    product = g @ (y if transpose_b else y.mT)
    return product.mT if transpose_a else product


def _plain_right_gradient(
    g: Tensor, x: Tensor, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    product = (x if transpose_a else x.mT) @ g
    return product.mT if transpose_b else product


define_gradient("MatMul", _plain_left_gradient, _plain_right_gradient)
