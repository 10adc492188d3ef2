"""The distinct elements of a tensor, in ascending order. Every NaN is distinct.

The gradient of a distinct value goes to its first occurrence.
"""

from typing import Any, NamedTuple

import numpy as np

from tfbuf._typing import TensorLike
from tfbuf.ops.indexing import ARRAY, SCATTER_ADD, Array
from tfbuf.ops.promotion import is_weak
from tfbuf.ops.sorting import comparable, comparable_pair, rounded_for_comparison
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.ops.views import reshaped
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = ["isin", "unique_all", "unique_counts", "unique_inverse", "unique_values"]

# Up to here, comparing every pair is quicker than NumPy's choice of a method.
_FEW_PAIRS = 4096


class UniqueAll(NamedTuple):
    """The named tuple that `unique_all` returns.

    Attributes:
        values: The distinct elements, sorted.
        indices: Where each value first occurs in the input, counted in row-major order.
        inverse_indices: For each element of the input, its position in `values`.
        counts: How often each value occurs.

    Examples:
        >>> values, indices, inverse_indices, counts = tfbuf.unique_all([7, 3, 7])
        >>> indices
        Tensor([1, 0], shape=(2,), dtype=int64)
    """

    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCounts(NamedTuple):
    """The named tuple that `unique_counts` returns.

    Attributes:
        values: The distinct elements, sorted.
        counts: How often each value occurs.

    Examples:
        >>> tfbuf.unique_counts([7, 3, 7]).counts
        Tensor([1, 2], shape=(2,), dtype=int64)
    """

    values: Tensor
    counts: Tensor


class UniqueInverse(NamedTuple):
    """The named tuple that `unique_inverse` returns.

    Attributes:
        values: The distinct elements, sorted.
        inverse_indices: For each element of the input, its position in `values`.

    Examples:
        >>> tfbuf.unique_inverse([7, 3, 7]).inverse_indices
        Tensor([1, 0, 1], shape=(3,), dtype=int64)
    """

    values: Tensor
    inverse_indices: Tensor


def unique_all(x: TensorLike, /) -> UniqueAll:
    """Finds the distinct elements, with where and how often they occur. Every NaN is distinct.

    Returns:
        A named tuple of the sorted `values`, the row-major `indices` of their first occurrences,
        the `inverse_indices` for which `values[inverse_indices]` is `x`, and the `counts`.

    Examples:
        >>> found = tfbuf.unique_all([7, 3, 7, 7])
        >>> [part.tolist() for part in found]
        [[3, 7], [1, 0], [1, 0, 1, 1], [1, 3]]
    """
    return UniqueAll(*_UNIQUE(x, index=True, inverse=True, counts=True))


def unique_counts(x: TensorLike, /) -> UniqueCounts:
    """Finds the distinct elements, and how often each occurs. Every NaN is distinct.

    Returns:
        A named tuple of two vectors: the sorted `values`, and their `counts` as int64.

    Examples:
        >>> values, counts = tfbuf.unique_counts([7, 3, 7, 7])
        >>> values.tolist(), counts.tolist()
        ([3, 7], [1, 3])
    """
    return UniqueCounts(*_UNIQUE(x, counts=True))


def unique_inverse(x: TensorLike, /) -> UniqueInverse:
    """Finds the distinct elements, and which of them each element is. Every NaN is distinct.

    Returns:
        A named tuple of the sorted `values`, and the `inverse_indices` for which
        `values[inverse_indices]` is `x`.

    Examples:
        >>> values, inverse_indices = tfbuf.unique_inverse([7, 3, 7])
        >>> values.tolist(), inverse_indices.tolist()
        ([3, 7], [1, 0, 1])
    """
    return UniqueInverse(*_UNIQUE(x, inverse=True))


def unique_values(x: TensorLike, /) -> Tensor:
    """Returns the distinct elements as a sorted vector. Every NaN is distinct.

    The gradient of each value goes to its first occurrence.

    Examples:
        >>> tfbuf.unique_values([[7, 3], [7, 1]])
        Tensor([1, 3, 7], shape=(3,), dtype=int64)
    """
    values: Tensor = _UNIQUE(x)
    return values


def _unique(x: Array, index: bool = False, inverse: bool = False, counts: bool = False) -> Any:
    flat = comparable(x).reshape(-1)
    if index or inverse:
        order = flat.argsort(stable=index)
        ordered = flat[order]
    else:
        ordered = np.sort(flat)
    # True where a run of equal elements starts, and just past the last one.
    edges = np.ones(flat.size + 1, bool)
    edges[1:-1] = ordered[1:] != ordered[:-1]
    starts = edges[:-1]
    results = [ordered[starts].astype(x.dtype, copy=False)]
    if index:
        results.append(order[starts])
    if inverse:
        runs = np.empty(flat.size, np.int64)
        runs[order] = starts.cumsum() - 1
        results.append(runs.reshape(x.shape))
    if counts:
        (bounds,) = edges.nonzero()
        results.append(bounds[1:] - bounds[:-1])
    return tuple(results)


def _unique_gradient(g: Any, x: Tensor) -> Tensor:
    firsts = _UNIQUE(x, index=True)[1]
    of_values = g[0] if isinstance(g, list) else g
    return reshaped(SCATTER_ADD(of_values, firsts, key=(ARRAY,), shape=(x.size,)), x.shape)


_UNIQUE = define_op("TfbufNumpyUnique", _unique, sized_by=lambda x: [x])
define_gradient(_UNIQUE, _unique_gradient, kind="linear")


def isin(x1: TensorLike, x2: TensorLike, /, *, invert: bool = False) -> Tensor:
    """Returns whether each element of `x1` occurs in `x2`, as booleans in the shape of `x1`.

    Args:
        x2: The values to look among, in any shape. They are compared as by `==`, so NaN is never
            found.
        invert: If true, the result says which elements do not occur.

    Examples:
        >>> tfbuf.isin([1, 2, 3], [3, 1])
        Tensor([ True, False,  True], shape=(3,), dtype=bool)
    """
    if is_weak(x1):
        x2 = as_tensor(x2)
        x1 = rounded_for_comparison(x1, x2)
    else:
        x1 = as_tensor(x1)
        x2 = rounded_for_comparison(x2, x1)
    result: Tensor = _ISIN(x1, x2, invert=bool(invert))
    return result


def _isin(x1: Array, x2: Array, invert: bool) -> Any:
    x1, x2 = comparable_pair(x1, x2)
    if x1.size * x2.size > _FEW_PAIRS:
        return np.isin(x1, x2, invert=invert)
    found = (x1.reshape(-1, 1) == x2.reshape(-1)).any(axis=1).reshape(x1.shape)
    return ~found if invert else found


_ISIN = define_op("TfbufNumpyIsin", _isin)
define_gradient(_ISIN)
