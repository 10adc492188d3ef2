"""`check_gradients`: the tape against finite differences."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tfbuf.tape.cotangents import is_inexact
from tfbuf.transforms.derivatives import Evaluation
from tfbuf_ext.bindings.base.axes import as_integer
from tfbuf_ext.bindings.base.errors import BadValue, FailedPreconditionError, with_builtin
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.exchange.ndarray import lend
from tfbuf_ext.bindings.tensor import trees
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = ["check_gradients"]

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
# From tensors to a list of floating ones.
Flat: TypeAlias = Callable[..., list[Tensor]]
# Each order multiplies the work several times.
_HIGHEST_ORDER = 8


class Comparison(NamedTuple):
    """One element of a gradient beside its finite difference, as `check_gradients` returns it.

    Attributes:
        order: The order of the derivative, from 1.
        argument: Which argument the element is in, as text.
        element: Its index in that argument.
        gradient: The value that the tape computed.
        finite_difference: The value that finite differences gave.
        tolerance: How far apart the two may be.

    Examples:
        >>> worst = tfbuf.check_gradients(tfbuf.exp, 1.0, order=1)
        >>> worst.order, worst.argument, worst.badness < 1
        (1, 'argument 0', True)
    """

    order: int
    argument: str
    element: tuple[int, ...]
    gradient: complex
    finite_difference: complex
    tolerance: float

    @property
    def badness(self) -> float:
        """The error as a multiple of the tolerance. The check fails if this is above 1."""
        ratio = float(abs(self.gradient - self.finite_difference) / self.tolerance)
        return ratio if ratio == ratio else float("inf")

    def __str__(self) -> str:
        return (
            f"order {self.order}, {self.argument}, element {self.element}: the gradient is "
            f"{self.gradient:.9g} and the finite difference is {self.finite_difference:.9g}, "
            f"with a tolerance of {self.tolerance:.2g}"
        )


def _widened(tensor: Tensor) -> Array:
    wide = "complex128" if tensor.dtype._kind == "complex" else "float64"
    return np.array(lend(tensor.astype(wide)))


def _precision(outputs: Sequence[Tensor]) -> float:
    """The spacing of numbers near 1, in the coarsest of the results."""
    spacings = {"float64": 2.0**-52, "float32": 2.0**-23, "float16": 2.0**-10}
    spacings |= {"complex128": 2.0**-52, "complex64": 2.0**-23}
    return max(spacings.get(output.dtype.name, 2.0**-7) for output in outputs)


def _evaluate(function: Flat, point: Sequence[Array]) -> list[Tensor]:
    return function(*(as_tensor(array.copy()) for array in point))


def _slope(
    function: Flat, point: list[Array], weights: Sequence[Array], at: tuple[int, Any], step: complex
) -> tuple[float, float]:
    """The central difference of the weighted sum of the results, and the size of its terms."""
    position, element = at
    sides = []
    for offset in (step, -step):
        moved = list(point)
        moved[position] = point[position].copy()
        moved[position][element] += offset
        sides.append([_widened(output) for output in _evaluate(function, moved)])
    change = size = 0.0
    for weight, above, below in zip(weights, *sides, strict=True):
        differs = above != below  # an infinity that does not move has no slope
        change += np.vdot(weight[differs], above[differs] - below[differs]).real
        size += np.abs(weight[differs] * above[differs]).sum()
    return change / (2 * abs(step)), size / abs(step)


def _compare(
    function: Flat,
    point: list[Array],
    names: Sequence[str],
    weights: Sequence[Array],
    order: int,
    precision: float,
) -> Iterator[Comparison]:
    gradients = _evaluate(_weighted_gradient(function, len(point)), [*point, *weights])
    for position, gradient in enumerate(map(_widened, gradients)):
        for element in np.ndindex(gradient.shape):
            step = precision ** (1 / 3) * max(abs(point[position][element]), 0.01)
            slope: complex
            slope, size = _slope(function, point, weights, (position, element), step)
            if gradient.dtype.kind == "c":
                slope += 1j * _slope(function, point, weights, (position, element), 1j * step)[0]
            rounding = 10 * precision * size
            tolerance = max(1e-5, 10 * precision ** (2 / 3)) * (abs(slope) + 0.01) + rounding
            value = gradient[element].item()
            yield Comparison(order, names[position], element, value, slope, float(tolerance))


def _weighted_gradient(function: Flat, count: int) -> Flat:
    """From the `count` arguments and a weight for each result, to the gradients."""

    def gradient(*values: Tensor) -> list[Tensor]:
        run = Evaluation(function, values[:count], {}, range(count), False)
        return run.pull(run.outputs, values[count:])

    return gradient


def _is_checked(leaf: object) -> bool:
    is_array = hasattr(leaf, "__dlpack__") or isinstance(leaf, (float, complex, np.generic))
    return is_array and is_inexact(as_tensor(leaf))


def check_gradients(fn: Callable[..., Any], *args: Any, order: int = 2) -> Comparison:
    """Checks the derivatives that tapes compute for a function against finite differences.

    Use it to test a gradient that you wrote. Every floating element of the arguments is checked, in
    double precision, for a fixed random weighting of the results. Each element costs two calls of
    `fn`, so keep the arguments small.

    Args:
        fn: A function that returns tensors, which may be nested in lists, tuples and dicts.
        *args: The arguments at which to check it. Those that are not floating stay fixed.
        order: The highest order of derivative to check, from 1 to 8.

    Returns:
        A description of the element that came nearest to failing, which prints as one line.

    Raises:
        AssertionError: If a derivative is out by more than its tolerance. The message describes the
            worst element.
        ValueError: If no argument or no result is floating, or `order` is out of range.

    Examples:
        >>> worst = tfbuf.check_gradients(tfbuf.tanh, np.array([-1.0, 0.5]))
        >>> worst.badness < 1
        True
    """
    order = as_integer("check_gradients", "order", order)
    if not 1 <= order <= _HIGHEST_ORDER:
        raise BadValue(f"order must be at least 1 and at most {_HIGHEST_ORDER}, not {order}")
    leaves = trees.leaves(args)
    checked = [position for position, leaf in enumerate(leaves) if _is_checked(leaf)]
    labels = [
        f"argument {position}" + ("" if leaf is arg else f", leaf {number}")
        for position, arg in enumerate(args)
        for number, leaf in enumerate(trees.leaves(arg))
    ]

    def flat(*values: Tensor) -> list[Tensor]:
        given = list(leaves)
        for position, value in zip(checked, values, strict=True):
            given[position] = value
        return list(
            filter(is_inexact, map(as_tensor, trees.leaves(fn(*trees.rebuild(args, given)))))
        )

    with unrecorded(), np.errstate(all="ignore"):
        point = [_widened(as_tensor(leaves[position])) for position in checked]
        if not any(array.size for array in point):
            raise BadValue("there is nothing to check: no argument has a floating element")
        return _check(flat, point, [labels[position] for position in checked], order)


def _check(function: Flat, point: list[Array], names: list[str], highest: int) -> Comparison:
    random = np.random.default_rng(0)
    outputs = _evaluate(function, point)
    if not outputs:
        raise BadValue("there is nothing to check: no result is floating")
    precision = _precision(outputs)
    worst = []
    for order in range(1, highest + 1):
        weights = []
        for output in _evaluate(function, point):
            # Away from zero, so that no result goes unchecked.
            parts = random.uniform(0.5, 1.5, (2, *output.shape))
            parts *= random.choice([-1, 1], parts.shape)
            weight = parts[0] + 1j * parts[1] if output.dtype._kind == "complex" else parts[0]
            weights.append(np.asarray(weight))
        comparisons = _compare(function, point, names, weights, order, precision)
        worst.append(max(comparisons, key=lambda comparison: comparison.badness))
        if worst[-1].badness > 1:
            raise with_builtin(FailedPreconditionError, AssertionError)(
                f"gradient check failed at {worst[-1]}"
            )
        function = _weighted_gradient(function, len(point))
        point = [*point, *weights]
        names = [*names, *(f"output gradient {number}" for number in range(len(weights)))]
    return max(worst, key=lambda comparison: comparison.badness)
