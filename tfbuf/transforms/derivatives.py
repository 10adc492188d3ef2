"""`grad`, `value_and_grad`, `jvp` and `hessian`. Each runs tapes of its own, so they nest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, Literal, ParamSpec, TypeAlias, TypeVarTuple, overload

from tfbuf.tape.cotangents import is_inexact, own_zeros
from tfbuf.tape.gradient_tape import GradientTape, differentiable, seed_for, with_own_memory
from tfbuf_ext.bindings.base.axes import as_integers
from tfbuf_ext.bindings.base.errors import BadType, BadValue, quoted
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.ops.dispatch import get_op
from tfbuf_ext.bindings.tensor import trees
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = ["grad", "hessian", "jvp", "value_and_grad"]

Function: TypeAlias = Callable[..., Any]
Argnums: TypeAlias = int | Sequence[int]
# The parameters of the user's function, which its derivative takes too.
Parameters = ParamSpec("Parameters")
Primals = TypeVarTuple("Primals")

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
        return with_own_memory(
            self.tape._pull(targets, seeds, self.sources, True), self.sources, (), True
        )


@overload
def value_and_grad(
    fun: Callable[Parameters, Any], argnums: Argnums = ..., has_aux: Literal[False] = ...
) -> Callable[Parameters, tuple[Tensor, Any]]: ...
@overload
def value_and_grad(
    fun: Callable[Parameters, Any], argnums: Argnums = ..., has_aux: bool = ...
) -> Callable[Parameters, tuple[Any, Any]]: ...
def value_and_grad(fun: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Returns a function that gives both the value of `fun` and its gradient, from one call.

    The arguments and the errors are those of `grad`.

    Returns:
        A function with the parameters of `fun`. It returns `(value, gradient)`, or with `has_aux`,
        `((value, aux), gradient)`.

    Examples:
        >>> value, slope = tfbuf.value_and_grad(lambda x: x * x)(3.0)
        >>> value.item(), slope.item()
        (9.0, 6.0)
    """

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


def grad(
    fun: Callable[Parameters, Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[Parameters, Any]:
    """Returns a function that gives the gradient of `fun`.

    The result can be differentiated in turn, for higher orders.

    Args:
        fun: A function that returns a real floating scalar.
        argnums: The position of the argument to differentiate by, or a sequence of positions. Such
            an argument is a floating array or number, or nested lists, tuples and dicts of them.
            `fun` receives it as tensors.
        has_aux: Whether `fun` returns `(scalar, aux)`, where `aux` is passed on as it is.

    Returns:
        A function with the parameters of `fun`. It returns the gradient, or with `has_aux`,
        `(gradient, aux)`. The gradient is nested like its argument, with zeros where `fun` does not
        depend on that. A sequence of `argnums` gives a tuple of gradients.

    Raises:
        TypeError: From the new function, if the argument is not floating or complex, or `fun` does
            not return a real floating scalar.
        ValueError: From the new function, if `argnums` names an argument that is not there.

    Examples:
        >>> def loss(weights, x):
        ...     return tfbuf.sum((weights["scale"] * x) ** 2)
        >>> tfbuf.grad(loss)({"scale": 2.0}, np.array([1.0, 3.0]))
        {'scale': Tensor(40., shape=(), dtype=float64)}
        >>> tfbuf.grad(tfbuf.grad(lambda x: x**3))(2.0).item()
        12.0
    """
    evaluate = value_and_grad(fun, argnums, has_aux)

    @wraps(fun, updated=())
    def gradient_of(*args: Any, **kwargs: Any) -> Any:
        value, gradient = evaluate(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return gradient_of


@overload
def jvp(
    fun: Callable[[*Primals], Any],
    primals: tuple[*Primals],
    tangents: Sequence[Any],
    has_aux: bool = ...,
) -> tuple[Any, ...]: ...
@overload
def jvp(
    fun: Function, primals: list[Any], tangents: Sequence[Any], has_aux: bool = ...
) -> tuple[Any, ...]: ...
def jvp(
    fun: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """Computes `fun(*primals)`, and how fast it changes as the arguments move along `tangents`.

    This is the product of the Jacobian with a vector. It costs two backward passes.

    Args:
        fun: A function that returns tensors, which may be nested in lists, tuples and dicts.
        primals: A tuple or list of the arguments.
        tangents: The direction of change, nested and shaped like `primals`.
        has_aux: Whether `fun` returns `(result, aux)`, where `aux` is passed on as it is.

    Returns:
        `(result, change)`, or with `has_aux`, `(result, change, aux)`. `change` is nested and
        shaped like `result`.

    Raises:
        TypeError: If `primals` or `tangents` is not a tuple or a list, or a primal is not floating
            or complex.
        ValueError: If a tangent does not have its primal's shape.

    Examples:
        >>> result, change = tfbuf.jvp(lambda x, y: x * y, (2.0, 5.0), (1.0, 0.0))
        >>> result.item(), change.item()
        (10.0, 5.0)
    """
    if not isinstance(primals, (tuple, list)) or not isinstance(tangents, (tuple, list)):
        raise BadType("primals and tangents must be tuples or lists, with one item per argument")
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
            rows = with_own_memory(rows, run.sources, output.shape, True)
            blocks.append(trees.rebuild(run.structure, rows))
        jacobian = trees.rebuild(run.value, blocks)
        return (jacobian, run.aux) if has_aux else jacobian

    return jacobian_of


def hessian(
    fun: Callable[Parameters, Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[Parameters, Any]:
    """Returns a function that gives the second derivatives of `fun`.

    It runs one backward pass for each element of the first derivative.

    Args:
        fun: A function of real arguments, which returns real tensors.
        argnums, has_aux: As in `grad`.

    Returns:
        A function with the parameters of `fun`. For a tensor `x`, its result has the shape
        `fun(x).shape + x.shape + x.shape`. For a nested argument, each leaf of the argument's
        structure holds that structure again.

    Raises:
        TypeError: From the new function, if the argument or the result is not real and floating.

    Examples:
        >>> tfbuf.hessian(lambda x: x[0] ** 2 * x[1])(np.array([3.0, 5.0])).tolist()
        [[10.0, 6.0], [6.0, 0.0]]
    """
    return _jacobian(_jacobian(fun, argnums, has_aux), argnums, has_aux)
