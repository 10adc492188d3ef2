"""Passing the pieces of a gradient back through a view, without adding them up first.

A loop that reads `x.T[i]` or `x[1:][i]` takes a new view of all of `x` at each step. A gradient of
the view's whole shape would make that loop quadratic. Here a *box* is what a basic key selects: a
range of positions along each axis.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import TypeAlias

import numpy as np

from tfbuf._typing import Shape
from tfbuf.ops.basic_keys import Key, expanded, ranges_of
from tfbuf.tape.cotangents import Cotangent, PartialSum, mapped
from tfbuf_ext.bindings.ops.views import permuted, reshaped

Box: TypeAlias = list[range]


def through_index(g: PartialSum, x_shape: Shape, key: Key) -> PartialSum | None:
    entries = expanded(key, len(x_shape))

    def source_box(box: Box) -> Box:
        inner, outer = iter(box), iter(ranges_of(key, x_shape))
        result = []
        for entry in entries:
            if entry is None:
                next(inner)
            elif isinstance(entry, slice):
                whole, part = next(outer), next(inner)
                step = whole.step * part.step
                result.append(range(whole[part[0]], whole[part[-1]] + step, step))
            else:
                result.append(next(outer))
        return result

    return _moved(g, x_shape, source_box)


def through_transpose(g: PartialSum, order: Sequence[int]) -> PartialSum | None:
    inverse = np.argsort([axis % len(order) for axis in order]).tolist()
    x_shape = tuple([g.shape[axis] for axis in inverse])
    return _moved(g, x_shape, lambda box: [box[axis] for axis in inverse], inverse)


def through_reshape(g: PartialSum, x_shape: Shape) -> PartialSum | None:
    def source_box(box: Box) -> Box | None:
        """There is one if the elements are consecutive in row-major order, and fill a box."""
        count = prod(map(len, box))
        first, last = (np.ravel_multi_index([r[end] for r in box], g.shape) for end in (0, -1))
        if last - first + 1 != count or any(r.step != 1 for r in box):
            return None
        corners = zip(
            np.unravel_index(first, x_shape), np.unravel_index(last, x_shape), strict=True
        )
        result = [range(low, high + 1) for low, high in corners]
        return result if prod(map(len, result)) == count else None

    return _moved(g, x_shape, source_box)


def _moved(
    g: PartialSum,
    x_shape: Shape,
    source_box: Callable[[Box], Box | None],
    order: Sequence[int] | None = None,
) -> PartialSum | None:
    """None if a piece is no box of the source. `order` permutes the axes of the pieces."""
    result = PartialSum(x_shape, g.dtype)
    for cotangent, key, _ in g.pieces:
        box = ranges_of(key, g.shape)
        source = source_box(box) if all(box) else None
        if source is None:
            return None
        if order is not None:
            cotangent = mapped(partial(permuted, axes=order), _shaped_as(box, cotangent))
        slices = tuple([slice(r.start, r.stop if r.stop >= 0 else None, r.step) for r in source])
        result.add(PartialSum.of_piece(x_shape, _shaped_as(source, cotangent), slices))
    return result


def _shaped_as(box: Box, cotangent: Cotangent) -> Cotangent:
    return mapped(partial(reshaped, shape=[len(positions) for positions in box]), cotangent)
