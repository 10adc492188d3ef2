"""`einsum`, as diagonals, sums and one matrix product for each pair of operands."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import TypeAlias

from tfbuf._typing import TensorLike
from tfbuf.ops.assignment import deliver
from tfbuf.ops.contraction import grouped
from tfbuf.ops.diagonals import DIAGONAL
from tfbuf.ops.manipulation import moveaxis
from tfbuf.ops.matmul import matmul
from tfbuf.ops.promotion import at_least_float32, cast, numeric, promote
from tfbuf.ops.reductions import sum
from tfbuf_ext.bindings.base.errors import BadType, BadValue, quoted
from tfbuf_ext.bindings.ops.views import permuted, reshaped
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = ["einsum"]

# Choosing the order of the contractions takes time in the cube of this.
_MAX_OPERANDS = 128
# More than the longest term of any tensor, with its ellipsis and comma.
_MAX_TERM_LENGTH = 300

# One for each axis: a letter, or a number that counts from the end of an ellipsis.
Labels: TypeAlias = list[str | int]
Term: TypeAlias = tuple[Tensor, Labels]


def einsum(subscripts: str, /, *operands: TensorLike, out: TensorLike = None) -> Tensor:
    """Multiplies tensors and sums over axes, as a string of axis labels describes.

    Operands are contracted in pairs, starting with the pair whose result is smallest. If a lone
    operand is only rearranged, the result is a view of it.

    Args:
        subscripts: A letter for each axis of each operand, with commas between operands, and then
            `->` and the letters of the result. Axes with the same letter are matched, and summed
            over if the result lacks the letter. `...` stands for any other axes, which broadcast.
            Without `->`, the result has the letters that occur once, sorted.
        *operands: Up to 128 arrays, which promote to one dtype.
        out: A writable array to store the result in, in place of a new tensor.

    Raises:
        ValueError: If the subscripts are malformed, or do not fit the operands' shapes.

    Examples:
        >>> matrix = tfbuf.asarray([[1, 2], [3, 4]])
        >>> tfbuf.einsum("ij,j->i", matrix, [10, 1])
        Tensor([12, 34], shape=(2,), dtype=int64)
        >>> tfbuf.einsum("ii", matrix)  # the trace
        Tensor(5, shape=(), dtype=int64)
    """
    if not isinstance(subscripts, str):
        raise BadType(f"einsum: the subscripts must be a str, not {type(subscripts).__name__}")
    if len(operands) > _MAX_OPERANDS:
        raise BadValue(
            f"einsum: {len(operands)} operands are more than the limit of {_MAX_OPERANDS}: "
            "contract some of them first"
        )
    tensors = [numeric(operand, "einsum") for operand in operands]
    try:
        inputs, output = _parse(subscripts, tensors)
        sizes = _label_sizes(inputs, tensors)
    except ValueError as error:
        shapes = ", ".join(str(tensor.shape) for tensor in tensors)
        raise BadValue(f"einsum: {quoted(subscripts)} with shapes [{shapes}]: {error}") from None

    factors = promote(*tensors)
    dtype = factors[0].dtype
    # A partial result may not fit in 16 bits, though the whole does.
    if len(factors) > 1 and dtype._kind == "float":
        factors = [at_least_float32(factor) for factor in factors]
    terms = [_simplified(term, sizes) for term in zip(factors, inputs, strict=True)]
    while len(terms) > 1:
        _contract_best_pair(terms, output, sizes)
    result, labels = _summed(terms[0], output)
    return deliver(permuted(cast(result, dtype), _axes(labels, output)), out, "einsum", *tensors)


def _letters(text: str) -> tuple[Labels, bool, Labels]:
    """Those before the ellipsis, whether there is one, and those after it."""
    before, ellipsis, after = text.partition("...")
    for letter in before + after:
        if not (letter.isascii() and letter.isalpha()):
            raise ValueError(f"{letter!r} is not a letter, or part of a term's one ellipsis")
    return [*before], bool(ellipsis), [*after]


def _parse(subscripts: str, tensors: Sequence[Tensor]) -> tuple[list[Labels], Labels]:
    subscripts = subscripts.replace(" ", "")
    if len(subscripts) > _MAX_TERM_LENGTH * (len(tensors) + 1):
        raise ValueError("there are more subscripts than axes")
    left, arrow, right = subscripts.partition("->")
    texts = left.split(",")
    if len(texts) != len(tensors):
        raise ValueError(f"there are {len(texts)} terms for {len(tensors)} operands")
    inputs: list[Labels] = []
    widest = 0
    for text, tensor in zip(texts, tensors, strict=True):
        before, ellipsis, after = _letters(text)
        hidden = tensor.ndim - len(before) - len(after)
        if hidden < 0 or (hidden and not ellipsis):
            raise ValueError(f"{text!r} does not name {tensor.ndim} axes")
        widest = max(widest, hidden)
        inputs.append([*before, *range(-hidden, 0), *after])

    counts = Counter(label for labels in inputs for label in labels if isinstance(label, str))
    if not arrow:
        return inputs, [*range(-widest, 0), *sorted(key for key in counts if counts[key] == 1)]
    before, ellipsis, after = _letters(right)
    if widest and not ellipsis:
        raise ValueError("the output needs an ellipsis too")
    for label in before + after:
        if label not in counts or (before + after).count(label) > 1:
            raise ValueError(f"the output's {label!r} is repeated, or is in no operand")
    return inputs, [*before, *range(-widest, 0), *after]


def _label_sizes(inputs: Sequence[Labels], tensors: Sequence[Tensor]) -> dict[str | int, int]:
    sizes: dict[str | int, int] = {}
    for labels, tensor in zip(inputs, tensors, strict=True):
        for label, size in zip(labels, tensor.shape, strict=True):
            if sizes.get(label, 1) == 1:
                sizes[label] = size
            own = tensor.shape[labels.index(label)]
            if size != own or size not in (1, sizes[label]):
                name = repr(label) if isinstance(label, str) else "the ellipsis"
                other = own if size != own else sizes[label]
                raise ValueError(f"{name} has sizes {other} and {size}")
    return sizes


def _axes(labels: Labels, chosen: Sequence[str | int]) -> list[int]:
    return [labels.index(label) for label in chosen]


def _simplified(term: Term, sizes: dict[str | int, int]) -> Term:
    """Without the axes that only broadcast, and with each label once."""
    x, labels = term
    if any(size != sizes[label] for label, size in zip(labels, x.shape, strict=True)):
        labels = [
            label for label, size in zip(labels, x.shape, strict=True) if size == sizes[label]
        ]
        x = reshaped(x, [sizes[label] for label in labels])
    for label, count in Counter(labels).items():
        for _ in range(count - 1):
            first = labels.index(label)
            pair = (first, labels.index(label, first + 1))
            x = DIAGONAL(moveaxis(x, pair, (-2, -1)), offset=0)
            labels = [*(other for axis, other in enumerate(labels) if axis not in pair), label]
    return x, labels


def _summed(term: Term, needed: Collection[str | int]) -> Term:
    x, labels = term
    unneeded = tuple(axis for axis, label in enumerate(labels) if label not in needed)
    if not unneeded:
        return term
    return sum(x, axis=unneeded, dtype=x.dtype), [label for label in labels if label in needed]


def _contract_best_pair(terms: list[Term], output: Labels, sizes: dict[str | int, int]) -> None:
    uses = Counter([*output, *(label for _, labels in terms for label in labels)])

    def kept(pair: tuple[int, int]) -> set[str | int]:
        """The pair's labels that the output or another term has too."""
        labels = terms[pair[0]][1] + terms[pair[1]][1]
        return {label for label in labels if uses[label] > labels.count(label)}

    best = min(
        combinations(range(len(terms)), 2),
        key=lambda pair: math.prod(sizes[label] for label in kept(pair)),
    )
    needed = kept(best)
    second, first = terms.pop(best[1]), terms.pop(best[0])
    x, left = _summed(first, {*needed, *second[1]})
    y, right = _summed(second, {*needed, *left})
    batch = [label for label in left if label in right and label in needed]
    inner = [label for label in left if label not in needed]
    rows = [label for label in left if label not in right]
    columns = [label for label in right if label not in left]
    x = grouped(x, _axes(left, batch), _axes(left, rows), _axes(left, inner))
    y = grouped(y, _axes(right, batch), _axes(right, inner), _axes(right, columns))
    labels = batch + rows + columns
    product = matmul(x, y) if inner else x * y
    terms.append((reshaped(product, [sizes[label] for label in labels]), labels))
