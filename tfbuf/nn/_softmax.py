"""Softmax and the losses built on it. A logit of -inf rules its class out."""

from __future__ import annotations

import math
from typing import Any

from tfbuf import _dtypes as dtypes
from tfbuf._typing import Axes, DTypeLike, TensorLike
from tfbuf.nn._activations import real_floats
from tfbuf.ops.exponentials import exp, log, log1p
from tfbuf.ops.logic import isfinite
from tfbuf.ops.manipulation import moveaxis
from tfbuf.ops.promotion import at_least_float32, cast, widened
from tfbuf.ops.reductions import reduce, sum
from tfbuf.ops.rounding import floor
from tfbuf.ops.scaling import in_float32, is_normal, limits_of
from tfbuf.ops.selection import where
from tfbuf.ops.statistics import SUM, over_axes
from tfbuf.tape.cotangents import Cotangent, only_where, value_of
from tfbuf.tape.custom import stop_gradient
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.axes import as_integer, normalize_axis
from tfbuf_ext.bindings.base.dtypes import as_dtype
from tfbuf_ext.bindings.base.errors import BadType, BadValue
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.exchange.literals import scalar
from tfbuf_ext.bindings.ops.dispatch import Op, get_op
from tfbuf_ext.bindings.ops.views import reshaped
from tfbuf_ext.bindings.tensor.magnitudes import is_within
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.tensor import Tensor


def softmax(x: TensorLike, /, axis: int = -1) -> Tensor:
    """Turns logits into probabilities: `exp(x)`, scaled so that it sums to 1 along an axis.

    Large logits do not overflow. A logit of -inf gets probability 0, and a line that holds nothing
    else gives NaN.

    Args:
        axis: The axis of the classes.

    Raises:
        ValueError: If `axis` is out of range.
        TypeError: If `x` is complex.

    Examples:
        >>> tfbuf.nn.softmax([1000.0, 1000.0, -np.inf])
        Tensor([0.5, 0.5, 0. ], shape=(3,), dtype=float64)
    """
    return _along(_SOFTMAX, real_floats(x, "softmax"), axis, "softmax")


def _balanced(slopes: Tensor, probabilities: Tensor) -> Tensor:
    """The slope of a nearly certain class cancels. A line's slopes sum to zero, which mends it."""
    doubt = min(limits_of(slopes.dtype).eps ** (1 / 3), 0.25)
    if is_within(probabilities, 0, 1 - doubt):
        return slopes
    with unrecorded():
        is_certain = floor(probabilities + 0.99 * doubt)  # as 0 or 1, which is quicker than a mask
    return slopes - is_certain * _line_sums(slopes)


def _line_sums(x: Tensor) -> Tensor:
    return over_axes(SUM, x, (-1,))


def _softmax_gradient(g: Tensor, out: Tensor) -> Tensor:
    return _balanced(out * (g - _line_sums(g * out)), out)


_SOFTMAX = get_op("Softmax")
define_gradient(_SOFTMAX, _softmax_gradient, kind="rows")


def log_softmax(x: TensorLike, /, axis: int = -1) -> Tensor:
    """Returns the logarithm of `softmax`, which stays finite where that would round to zero.

    Args:
        axis: The axis of the classes.

    Raises:
        ValueError: If `axis` is out of range.
        TypeError: If `x` is complex.

    Examples:
        >>> tfbuf.nn.log_softmax([0.0, -1000.0])
        Tensor([    0., -1000.], shape=(2,), dtype=float64)
    """
    return _along(_LOG_SOFTMAX, real_floats(x, "log_softmax"), axis, "log_softmax")


def _log_softmax_gradient(g: Tensor, out: Tensor) -> Tensor:
    probabilities = exp(out)
    return _balanced(g - probabilities * _line_sums(g), probabilities)


_LOG_SOFTMAX = get_op("LogSoftmax")
define_gradient(_LOG_SOFTMAX, lambda g, out: in_float32(_log_softmax_gradient, g, out), kind="rows")


def _along(op: Op, x: Tensor, axis: int, name: str) -> Tensor:
    axis = normalize_axis(name, axis, x._shape_for_checks)
    if axis == x.ndim - 1:
        return cast(op(widened(x)), x.dtype)
    return moveaxis(_along(op, moveaxis(x, axis, -1), -1, name), -1, axis)


def logsumexp(x: TensorLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Returns `log(sum(exp(x)))` along some axes, even where the exponentials would overflow.

    No elements, or only -inf, give -inf with a gradient of zero.

    Args:
        axis: The axis or tuple of axes to reduce. None reduces all of them.
        keepdims: Whether the reduced axes stay in the result, with size 1.

    Raises:
        ValueError: If an axis is out of range.
        TypeError: If `x` is complex.

    Examples:
        >>> tfbuf.nn.logsumexp([1000.0, 1000.0]) - 1000
        Tensor(0.69314718, shape=(), dtype=float64)
    """
    x = real_floats(x, "logsumexp")
    wide = at_least_float32(x)
    greatest = reduce("logsumexp", _MAX, stop_gradient(wide), axis, keepdims=True)
    shift = greatest if is_normal(greatest, zeros=True) else where(isfinite(greatest), greatest, 0)
    terms = exp(wide - shift)
    total = sum(terms, axis=axis, keepdims=keepdims)
    shift = reshaped(shift, total.shape)
    logarithm = log(total) if is_normal(total) else where(total == 0, -math.inf, log(total))
    with unrecorded():
        size = abs(shift) + abs(total - 1)
        error = None
        if not is_within(size, _NEAR_ZERO, math.inf):
            # A result near zero consists of the lesser terms, which the greatest one rounds away.
            others = sum(terms - floor(terms), axis=axis, keepdims=keepdims)
            error = where(size < _NEAR_ZERO, log1p(others) - logarithm, 0)
    return cast((logarithm if error is None else logarithm + error) + shift, x.dtype)


_NEAR_ZERO = 2.0**-7
_MAX = get_op("Max")  # -inf for an empty axis


def _class_indices(given: TensorLike, name: str) -> Tensor:
    indices = as_tensor(given)
    if indices.dtype is dtypes.int64 or indices.dtype is dtypes.int32:
        return indices
    if indices.dtype._kind not in ("int", "uint"):
        raise BadType(f"{name}: classes must be integers, not {indices.dtype}")
    return cast(indices, dtypes.int64)


def one_hot(
    indices: TensorLike, depth: int, *, axis: int = -1, dtype: DTypeLike = dtypes.float32
) -> Tensor:
    """Encodes each class number as a line of zeros with a 1 at that position.

    Args:
        indices: Integers, in any shape. One that is negative, or is `depth` or more, gives only
            zeros.
        depth: The number of classes, which is the length of the new axis.
        axis: Where the new axis is in the result.

    Raises:
        TypeError: If `indices` are not integers.
        ValueError: If `depth` is negative, or `axis` is out of range.

    Examples:
        >>> tfbuf.nn.one_hot([2, -1], 3).tolist()
        [[0.0, 0.0, 1.0], [0.0, 0.0, 0.0]]
    """
    indices = _class_indices(indices, "one_hot")
    axis = normalize_axis("one_hot", axis, indices._shape_for_checks, added=1)
    length = scalar(as_integer("one_hot", "depth", depth), dtypes.int32)
    on, off = (cast(scalar(flag, dtypes.bool), as_dtype(dtype)) for flag in (True, False))
    encoded: Tensor = _ONE_HOT(indices, length, on, off, axis=axis)
    return encoded


_ONE_HOT = get_op("OneHot")


def sparse_softmax_cross_entropy_with_logits(labels: TensorLike, logits: TensorLike) -> Tensor:
    """Returns the classification loss of each example, given the number of its true class.

    The loss is minus `log_softmax(logits)` at the label.

    Args:
        labels: An integer for each example, from 0 up to the number of classes.
        logits: Scores before any softmax, with the shape of `labels` and then an axis of classes.

    Returns:
        The losses, in the shape of `labels`. Take their mean for the loss of a batch.

    Raises:
        TypeError: If the labels are not integers.
        errors.InvalidArgumentError: If a label is out of range, or the shapes do not fit.

    Examples:
        >>> logits = [[0.0, 0.0], [0.0, -np.inf]]
        >>> tfbuf.nn.sparse_softmax_cross_entropy_with_logits([1, 0], logits)
        Tensor([0.69314718, 0.        ], shape=(2,), dtype=float64)
    """
    name = "sparse_softmax_cross_entropy_with_logits"
    labels, logits = _class_indices(labels, name), as_tensor(logits)
    if logits.ndim == 2 and labels.ndim == 1 and logits.dtype in _COMMON_LOGITS:
        losses: Tensor = _CROSS_ENTROPY(logits, labels)[0]
        return losses
    logits = real_floats(logits, name)
    if logits.ndim == 0 or logits.shape[:-1] != labels.shape:
        raise BadValue(f"{name}: labels of shape {labels.shape} do not fit logits {logits.shape}")
    rows = reshaped(widened(logits), (labels.size, logits.shape[-1]))
    losses = _CROSS_ENTROPY(rows, reshaped(labels, (labels.size,)))[0]
    return cast(reshaped(losses, labels.shape), logits.dtype)


def _cross_entropy_gradient(g: list[Any], labels: Tensor, outputs: list[Tensor]) -> Cotangent:
    """The op's second output is the first one's gradient: the softmax, less 1 at the label."""
    of_loss, of_slopes = g
    slopes = outputs[1]
    if of_slopes is None:
        result = value_of(of_loss)[:, None] * slopes
    else:
        probabilities = slopes + one_hot(labels, slopes.shape[1], dtype=slopes.dtype)
        result = _softmax_gradient(value_of(of_slopes), probabilities)
        if of_loss is not None:
            result = result + value_of(of_loss)[:, None] * slopes
    if isinstance(of_loss, Tensor) or isinstance(of_slopes, Tensor):
        return result
    # An example that both masks pass over gets exact zeros.
    is_used = False if of_loss is None else of_loss[1][:, None]
    if of_slopes is not None:
        is_used = is_used | of_slopes[1].any(axis=-1, keepdims=True)
    return only_where(as_tensor(is_used), result)


_COMMON_LOGITS = frozenset([dtypes.float32, dtypes.float64])
_CROSS_ENTROPY = get_op("SparseSoftmaxCrossEntropyWithLogits")
define_gradient(_CROSS_ENTROPY, _cross_entropy_gradient, inputs="logits labels", kind="masked")


def softmax_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, axis: int = -1
) -> Tensor:
    """Returns the classification loss of each example, given a probability for each class.

    The loss is `-sum(labels * log_softmax(logits))`. Both arguments get gradients.

    Args:
        labels: The true probabilities, in the shape of `logits`.
        logits: Scores before any softmax. One may be -inf where its label is 0.
        axis: The axis of the classes.

    Returns:
        The losses, in the dtype of `logits`, and in its shape less `axis`.

    Raises:
        ValueError: If the shapes differ, or `axis` is out of range.

    Examples:
        >>> tfbuf.nn.softmax_cross_entropy_with_logits([[0.5, 0.5]], [[3.0, 3.0]])
        Tensor([0.69314718], shape=(1,), dtype=float64)
    """
    name = "softmax_cross_entropy_with_logits"
    labels, logits = real_floats(labels, name), real_floats(logits, name)
    if labels.shape != logits.shape:
        raise BadValue(f"{name}: labels of shape {labels.shape} do not fit logits {logits.shape}")
    logarithms = _along(_LOG_SOFTMAX, at_least_float32(logits), axis, name)
    surprises = where((logarithms == -math.inf) & (labels == 0), 0, -logarithms)
    return cast(sum(cast(labels, surprises.dtype) * surprises, axis=axis), logits.dtype)
