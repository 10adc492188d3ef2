"""`grad`, `value_and_grad`, `jvp` and `hessian`. Each runs tapes of its own, so they nest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeAlias

from tfbuf.tape.cotangents import is_inexact, own_zeros
from tfbuf.tape.gradient_tape import GradientTape, differentiable, finished, seed_for
from tfbuf_ext.bindings.base.axes import as_integers
from tfbuf_ext.bindings.base.errors import BadType, BadValue, quoted
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.ops.dispatch import get_op
from tfbuf_ext.bindings.tensor import trees
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = ["grad", "hessian", "jvp", "value_and_grad"]

Function: TypeAlias = Callable[..., Any]
Argnums: TypeAlias = int | Sequence[int]

_IDENTITY = get_op("Identity")


def _positions(argnums: Argnums, count: int) -> list[int]:
    given = as_integers("grad", "argnums", argnums)
    if not all(-count <= position < count for position in given):
        raise BadValue(f"argnums is {quoted(argnums)}, but there are {count} positional arguments")
    positions = [position % count for position in given]
    if len(set(positions)) != len(positions):
        raise BadValue(f"argnums {argnums} names an argument twice")
    return positions


class Evaluation:
    """One call of a function under a new tape, which watches the arguments in `argnums`."""

    def __init__(
        self,
        function: Function,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        argnums: Argnums,
        has_aux: bool,
    ) -> None:
        positions = _positions(argnums, len(args))
        chosen = tuple(args[position] for position in positions)
        # New views, so that a tensor that is passed twice, or also closed over, is told apart.
        self.sources: list[Tensor] = [
            differentiable(_IDENTITY(leaf), "an argument to differentiate")
            for leaf in trees.leaves(chosen)
        ]
        is_sequence = isinstance(argnums, (tuple, list, range)) or getattr(argnums, "ndim", 0) > 0
        self.structure = chosen if is_sequence else chosen[0]
        arguments = list(args)
        for position, tree in zip(positions, trees.rebuild(chosen, self.sources), strict=True):
            arguments[position] = tree

        self.tape = GradientTape()
        with self.tape:
            self.tape.watch(self.sources)
            self.tape._recording.private_slots = len(self.sources)
            result = function(*arguments, **kwargs)
        self.aux = None
        if has_aux:
            if not isinstance(result, (tuple, list)) or len(result) != 2:
                raise BadType("with has_aux=True, the function must return a pair (result, aux)")
            result, self.aux = result
        self.outputs = [as_tensor(leaf) for leaf in trees.leaves(result)]
        self.value = trees.rebuild(result, self.outputs)

    def pull(self, targets: Sequence[Tensor], weights: Sequence[Any]) -> list[Any]:
        """A gradient for each source, with zeros where the targets do not depend on it."""
        seeds = list(map(seed_for, targets, weights))
        return finished(self.tape._pull(targets, seeds, self.sources, True), self.sources, (), True)


def value_and_grad(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """As `grad`, but giving `(value, gradient)`, or `((value, aux), gradient)`."""

    @wraps(fun, updated=())
    def evaluate(*args: Any, **kwargs: Any) -> Any:
        run = Evaluation(fun, args, kwargs, argnums, has_aux)
        value = run.value
        if not isinstance(value, Tensor):
            raise BadType(
                f"grad needs a function that returns a scalar, not {type(value).__name__}; "
                "for a pair (scalar, aux), pass has_aux=True"
            )
        if value.ndim != 0 or value.dtype._kind != "float":
            raise BadType(
                "grad needs a function that returns a real floating scalar, not "
                f"{value.dtype} of shape {value.shape}"
            )
        gradient = trees.rebuild(run.structure, run.pull([value], [None]))
        return ((value, run.aux) if has_aux else value), gradient

    return evaluate


def grad(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Returns a function that gives the gradient of `fun`, which must return a real scalar.

    The gradient is for the argument at `argnums`, or is a tuple for a sequence of them. An argument
    may be nested lists, tuples and dicts. With `has_aux`, `fun` returns `(scalar, aux)`, and the
    new function `(gradient, aux)`.
    """
    evaluate = value_and_grad(fun, argnums, has_aux)

    @wraps(fun, updated=())
    def gradient_of(*args: Any, **kwargs: Any) -> Any:
        value, gradient = evaluate(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return gradient_of


def jvp(
    fun: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """Returns `fun(*primals)`, and its derivative in the direction of `tangents`.

    With `has_aux`, `fun` returns `(result, aux)`, and `aux` is returned third.
    """
    if not isinstance(primals, (tuple, list)) or not isinstance(tangents, (tuple, list)):
        raise BadType("primals and tangents must be tuples or lists, with an entry an argument")
    directions = trees.matching_leaves(primals, tangents, "tangents")
    run = Evaluation(fun, primals, {}, range(len(primals)), has_aux)
    for source, direction in zip(run.sources, directions, strict=True):
        if direction is None or as_tensor(direction).shape != source.shape:
            raise BadValue(f"a tangent does not have its primal's shape, {source.shape}")

    # The backward pass is linear in its seeds, so differentiating it once more transposes it back.
    targets = list(filter(is_inexact, run.outputs))
    seeds = [own_zeros(target.shape, target.dtype) for target in targets]
    transposed = Evaluation(lambda seeds: run.pull(targets, seeds), [seeds], {}, 0, False)
    changes = iter(transposed.pull(transposed.outputs, directions))
    tangent = trees.rebuild(
        run.value,
        [
            next(changes) if is_inexact(output) else own_zeros(output.shape, output.dtype)
            for output in run.outputs
        ],
    )
    return (run.value, tangent, run.aux) if has_aux else (run.value, tangent)


def _jacobian(fun: Function, argnums: Argnums, has_aux: bool) -> Function:
    @wraps(fun, updated=())
    def jacobian_of(*args: Any, **kwargs: Any) -> Any:
        run = Evaluation(fun, args, kwargs, argnums, has_aux)
        blocks = []
        for output in run.outputs:
            rows = run.tape._jacobians(differentiable(output, "the result"), run.sources, False)
            rows = finished(rows, run.sources, output.shape, True)
            blocks.append(trees.rebuild(run.structure, rows))
        jacobian = trees.rebuild(run.value, blocks)
        return (jacobian, run.aux) if has_aux else jacobian

    return jacobian_of


def hessian(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Returns a function that gives the second derivatives of `fun`, for real arguments.

    For a tensor `x` the result has shape `fun(x).shape + x.shape + x.shape`. For nested arguments
    it has their structure twice over. `argnums` and `has_aux` are as in `grad`.
    """
    return _jacobian(_jacobian(fun, argnums, has_aux), argnums, has_aux)
