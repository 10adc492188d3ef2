"""The matrix product."""

from __future__ import annotations

import cmath
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf._typing import Shape, TensorLike
from tfbuf.ops.assignment import deliver, destination
from tfbuf.ops.exporting import Writer, define_export
from tfbuf.ops.indexing import Array
from tfbuf.ops.promotion import at_least_float32, cast, numeric, promote, widened
from tfbuf.tape.cotangents import (
    Cotangent,
    conjugated,
    is_surely_all,
    mapped,
    mask_of,
    restricted,
    unbroadcast,
    used_lines,
    value_of,
)
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.errors import BadValue
from tfbuf_ext.bindings.ops.dispatch import Op, get_op
from tfbuf_ext.bindings.ops.operators import NATIVE_MATMUL_LIMIT, try_matmul
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.ops.views import broadcast, reshaped
from tfbuf_ext.bindings.tensor.recorders import is_recording
from tfbuf_ext.bindings.tensor.tensor import Tensor

if TYPE_CHECKING:
    from tfbuf_ext.bindings.graph.value_types import Type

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
    """Returns the matrix product: `x1 @ x2`.

    The last two axes hold the matrices, and any others broadcast. A vector counts as a row on the
    left and as a column on the right, and the result lacks that added axis.

    Args:
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If an operand has no axes, the inner sizes differ, or the other axes do not
            broadcast.

    Examples:
        >>> tfbuf.matmul([[1, 2], [3, 4]], [10, 1])
        Tensor([12, 34], shape=(2,), dtype=int64)
        >>> tfbuf.matmul(tfbuf.ones((5, 2, 3)), tfbuf.ones((3, 4))).shape
        (5, 2, 4)
    """
    if out is None and (product := try_matmul(x1, x2)) is not None:
        return product
    x1, x2 = common_operands(x1, x2, "matmul")
    dtype = x1.dtype
    shape = _checked_shape(x1, x2)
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


def _checked_shape(x1: Tensor, x2: Tensor) -> Shape:
    try:
        return _product_shape(x1._shape_for_checks, x2._shape_for_checks)
    except BadValue:
        pass
    # Traced code may catch the error, so this time the tracer must hear that the sizes are read.
    return _product_shape(x1.shape, x2.shape)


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
    *_, rows, depth = x._shape_for_checks
    work = rows * depth * y._shape_for_checks[-1]
    return _NUMPY_MATMUL if work > _NATIVE_LIMITS.get(x.dtype, math.inf) else _BATCH_MATMUL


def _numpy_matmul(x: Array, y: Array) -> Array:
    if x.size and y.size:
        product: Array = x @ y
        return product
    # NumPy would visit each matrix of a batch, however long, though all are empty.
    return np.zeros(_product_shape(x.shape, y.shape), x.dtype)


def _masked_matmul(product: Array, x: Array, x_mask: Array, y: Array, y_mask: Array) -> Array:
    """`x @ y` without the terms in which either factor is outside its mask, where it is zero.

    Such a term matters only if its other factor is infinite or NaN. So the plain `product` is right
    if it is finite, and a traced program then skips this function.
    """
    if cmath.isfinite(np.add.reduce(product, None)):
        return product
    # First the lines that meet only masked elements, so that they turn no infinity into NaN.
    x = np.where(y_mask.mT.any(-2, keepdims=True), x, 0)
    y = np.where(x_mask.mT.any(-1, keepdims=True), y, 0)
    x_finite, y_finite = np.isfinite(x), np.isfinite(y)
    if x_finite.all() and y_finite.all():
        return np.asarray(x @ y)
    reached = _meet(~x_finite, y_mask) | _meet(x_mask, ~y_finite)
    return np.where(reached, x @ y, np.where(x_finite, x, 0) @ np.where(y_finite, y, 0))


def _meet(left: Array, right: Array) -> Array:
    """The product of boolean matrices, for which NumPy itself has no BLAS."""
    return np.asarray(left.astype(np.float32) @ right.astype(np.float32) > 0)


def masked_product(x: Cotangent, y: Cotangent) -> Cotangent:
    """`x @ y`, where one or both have a mask. What is outside that contributes exactly zero."""
    left, right = value_of(x), value_of(y)
    # A graph or a higher order must keep the masks.
    if is_recording() or not _is_finite(product := left @ right):
        dtype, left, right = left.dtype, at_least_float32(left), at_least_float32(right)
        product = cast(_MASKED_MATMUL(left @ right, left, mask_of(x), right, mask_of(y)), dtype)
    if not isinstance(y, tuple):
        used = used_lines(mask_of(x), -1)
    elif not isinstance(x, tuple):
        used = used_lines(y[1], -2)
    else:
        used = used_lines(x[1], -1) & used_lines(y[1], -2)
    return product if is_surely_all(used) else (product, broadcast(used, product.shape))


def _is_finite(x: Tensor) -> bool:
    """False too if the elements are so large that their sum overflows."""
    return cmath.isfinite(x.sum().item())


def _transposed(x: Cotangent) -> Cotangent:
    return mapped(lambda part: part.mT, x)


def _adjoint_if(flag: bool, x: Any) -> Any:
    return mapped(lambda part: conjugated(part).mT, x) if flag else x


def _left_gradient(
    g: Cotangent, x_shape: Shape, y: Tensor, adj_x: bool = False, adj_y: bool = False
) -> Cotangent:
    y = _adjoint_if(adj_y, y).mT
    product = masked_product(g, y) if isinstance(g, tuple) else g @ y
    return unbroadcast(_adjoint_if(adj_x, product), x_shape)


def _right_gradient(
    g: Cotangent, x: Tensor, y_shape: Shape, adj_x: bool = False, adj_y: bool = False
) -> Cotangent:
    x = _adjoint_if(adj_x, x)
    if len(y_shape) == 2 and x.ndim > 2:
        # One product over all the rows, and not a matrix for each batch to add up afterwards.
        rows = math.prod(x.shape[:-1])
        x = reshaped(x, (rows, x.shape[-1]))
        g = mapped(lambda part: reshaped(part, (rows, part.shape[-1])), g)
    product = masked_product(x.mT, g) if isinstance(g, tuple) else x.mT @ g
    return unbroadcast(_adjoint_if(adj_y, product), y_shape)


_BATCH_MATMUL = get_op("BatchMatMulV2")
_NUMPY_MATMUL = define_op("TfbufNumpyMatmul", _numpy_matmul, "costly")
define_gradient([_BATCH_MATMUL, _NUMPY_MATMUL], _left_gradient, _right_gradient, kind="masked")


def _plain_left_gradient(
    g: Cotangent, y: Tensor, transpose_a: bool = False, transpose_b: bool = False
) -> Cotangent:
    y = y if transpose_b else y.mT
    product = masked_product(g, y) if type(g) is tuple else g @ y
    return _transposed(product) if transpose_a else product


def _plain_right_gradient(
    g: Cotangent, x: Tensor, transpose_a: bool = False, transpose_b: bool = False
) -> Cotangent:
    x = x if transpose_a else x.mT
    product = masked_product(x, g) if type(g) is tuple else x @ g
    return _transposed(product) if transpose_b else product


define_gradient("MatMul", _plain_left_gradient, _plain_right_gradient, kind="masked")


def _within(mask: Tensor, gradient: Cotangent) -> Cotangent:
    """The gradient for a factor with this mask, from one that has the product's batch axes."""
    return unbroadcast(restricted(gradient, mask), mask.shape)


_MASKED_MATMUL = define_op("TfbufNumpyMaskedMatmul", _masked_matmul, "mends_first")
define_gradient(
    _MASKED_MATMUL,
    None,
    lambda g, x_mask, y, y_mask: _within(x_mask, masked_product(g, (y.mT, y_mask.mT))),
    None,
    lambda g, x, x_mask, y_mask: _within(y_mask, masked_product((x.mT, x_mask.mT), g)),
    inputs="product x x_mask y y_mask",
    kind="masked",
)


def _export_matmul(w: Writer, x: int, y: int, kind: Type, _: Type) -> int:
    if kind.dtype._kind in ("float", "complex"):
        return w.op("BatchMatMulV2", x, y)
    wide = w.op("BatchMatMulV2", w.cast(x, dtypes.int64), w.cast(y, dtypes.int64))
    return w.cast(wide, kind.dtype)


def _export_masked_matmul(
    w: Writer, _plain: int, x: int, x_mask: int, y: int, y_mask: int, kind: Type, _: Type
) -> int:
    """The same steps as `_masked_matmul`."""
    zero = w.number(0, kind.dtype)

    def used(mask: int, axis: int, new_axis: int) -> int:
        anywhere = w.op("Any", mask, w.integers([axis]))
        return w.op("ExpandDims", anywhere, w.number(new_axis, dtypes.int32))

    def is_finite(z: int) -> int:
        if kind.dtype._kind == "complex":  # which IsFinite does not take
            return w.op("Equal", w.op("Sub", z, z), zero)
        return w.op("IsFinite", z)

    def meet(left: int, right: int) -> int:
        counts = w.op("BatchMatMulV2", w.cast(left, dtypes.float32), w.cast(right, dtypes.float32))
        return w.cast(counts, dtypes.bool)

    x, y = w.select(used(y_mask, -1, -2), x, zero), w.select(used(x_mask, -2, -1), y, zero)
    x_finite, y_finite = is_finite(x), is_finite(y)
    from_x = meet(w.op("LogicalNot", x_finite), y_mask)
    from_y = meet(x_mask, w.op("LogicalNot", y_finite))
    finite = w.op("BatchMatMulV2", w.select(x_finite, x, zero), w.select(y_finite, y, zero))
    return w.select(w.op("LogicalOr", from_x, from_y), w.op("BatchMatMulV2", x, y), finite)


define_export("TfbufNumpyMaskedMatmul", _export_masked_matmul)
define_export("TfbufNumpyMatmul", _export_matmul)
