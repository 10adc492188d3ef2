"""Changing the gradient of one call: `stop_gradient` and `custom_gradient`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import wraps
from typing import Any, TypeAlias

from tfbuf._typing import TensorLike
from tfbuf.tape import trees
from tfbuf.tape.closures import Captures, StaleReads, listening
from tfbuf.tape.registry import define_gradient
from tfbuf.tape.user_rules import run_user_rule
from tfbuf.tape.variable import Variable
from tfbuf_ext.convert import as_tensor
from tfbuf_ext.dispatch import get_op
from tfbuf_ext.errors import BadType, BadValue
from tfbuf_ext.literals import allocate
from tfbuf_ext.recording import active_tapes
from tfbuf_ext.rules import Gradient
from tfbuf_ext.sharing import save
from tfbuf_ext.tensor import Tensor
from tfbuf_ext.views import broadcast, duplicate

# For each set of keys, the order in which dicts that have them are taken apart.
_KeyOrders: TypeAlias = dict[frozenset[Hashable], list[Hashable]]

_STOP_GRADIENT = get_op("StopGradient")
define_gradient(_STOP_GRADIENT)


def stop_gradient(x: TensorLike) -> Tensor:
    """A view of `x` that tapes take for a constant."""
    result: Tensor = _STOP_GRADIENT(x)
    return result


def _as_argument(leaf: object) -> object:
    return as_tensor(leaf) if hasattr(leaf, "__dlpack__") else leaf


def _call(function: Callable[..., Any], name: str, args: Any, kwargs: Any) -> tuple[Any, Any]:
    returned = function(*args, **kwargs)
    if not (isinstance(returned, tuple) and len(returned) == 2 and callable(returned[1])):
        raise BadType(f"{name} must return (result, gradient_function)")
    return returned


def _takes_variables(function: Callable[..., Any]) -> bool:
    from inspect import signature

    parameters = signature(function).parameters
    return "variables" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def _variables_among(captured: Sequence[Tensor], name: str, backward: Any) -> list[Tensor]:
    for tensor in captured:
        if not isinstance(tensor, Variable):
            raise BadValue(
                f"{name} reads a recorded tensor of shape {tensor.shape} that its custom gradient "
                "cannot answer for: pass it as a positional argument, or through stop_gradient"
            )
    if captured and not _takes_variables(backward):
        raise BadType(
            f"{name} reads variables, so its gradient function must take `variables=` and return "
            "(argument_gradients, variable_gradients)"
        )
    return list(captured)


def _leaves_by_key(tree: Any, orders: _KeyOrders) -> list[Any]:
    """None is a leaf too. Dicts with the same keys line up, in whatever order they were filled."""
    if isinstance(tree, dict):
        tree = [tree[key] for key in orders.setdefault(frozenset(tree), list(tree))]
    if isinstance(tree, (list, tuple)):
        return [leaf for branch in tree for leaf in _leaves_by_key(branch, orders)]
    return [tree]


def _tensors_among(leaves: Sequence[object]) -> list[Tensor]:
    return [leaf for leaf in leaves if isinstance(leaf, Tensor)]


def _answers(returned: Any, arguments: list[Any], orders: _KeyOrders, name: str) -> list[Any]:
    """The gradient for each tensor among the arguments. The others may have been left out."""
    found = dict(orders)
    values = _leaves_by_key(returned, found)
    for keys in found.keys() - orders:
        raise BadValue(
            f"the gradient of {name} returned a dict with the keys {found[keys]}, which no "
            "argument has"
        )
    for answered in (arguments, [leaf for leaf in arguments if leaf is not None]):
        if len(values) == len(answered):
            pairs = zip(values, answered, strict=True)
            return [value for value, leaf in pairs if isinstance(leaf, Tensor)]
    return values


def _rule_for(
    backward: Callable[..., Any],
    name: str,
    arguments: list[Any],
    orders: _KeyOrders,
    variables: list[Tensor],
    results: Sequence[Tensor],
    stale_reads: StaleReads,
) -> Gradient:
    inputs = _tensors_among(arguments) + variables
    # Only the shapes and dtypes are needed, and a result may be a view of an argument.
    outputs = [broadcast(allocate((), result.dtype), result.shape) for result in results]

    def ask(*upstream: Tensor) -> list[Any]:
        if not variables:
            return _answers(backward(*upstream), arguments, orders, name)
        with stale_reads.refused():
            returned, for_variables = backward(*upstream, variables=variables)
        return [*_answers(returned, arguments, orders, name), *for_variables]

    def rule(incoming: Any) -> list[Tensor | None]:
        return run_user_rule(ask, incoming, inputs, outputs, name)

    return Gradient((), rule, (), "other")


def custom_gradient(function: Callable[..., tuple[Any, Callable[..., Any]]]) -> Callable[..., Any]:
    """Decorates a function that returns `(result, gradient_function)`, to return just the result.

    The gradient function gets the gradient of each result, and returns that of each positional
    argument. If the function reads variables, it also gets `variables=`, and returns
    `(argument_gradients, variable_gradients)`.
    """
    name = getattr(function, "__name__", repr(function))

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = [_as_argument(leaf) for leaf in trees.leaves(args)]
        args = trees.rebuild(args, given)
        tapes = active_tapes()
        if not tapes:
            return _call(function, name, args, kwargs)[0]

        orders: _KeyOrders = {}
        inputs = _tensors_among(_leaves_by_key(args, orders))
        for tape in tapes:
            for tensor in filter(tape.tracks, inputs):
                tape.check_current(tensor)
                tape.watch(tensor)
        # The gradient function will read what it closes over, so the function gets saved values.
        captures = Captures(tapes)
        snapshot = any(tape.snapshot for tape in tapes)
        args = trees.rebuild(
            args, [save(leaf, snapshot) if isinstance(leaf, Tensor) else leaf for leaf in given]
        )
        for key, value in kwargs.items():
            if type(value) is Tensor and not any(tape.tracks(value) for tape in tapes):
                kwargs[key] = save(value, snapshot)
        arguments = _leaves_by_key(args, orders)
        with listening(captures):
            result, backward = _call(function, name, args, kwargs)
        captures.note(_tensors_among(trees.leaves(result)))
        variables = _variables_among(list(captures.found.values()), name, backward)

        # The caller gets copies, which it may change without reaching into the closure.
        results = [stop_gradient(leaf) for leaf in trees.leaves(result)]
        outputs = tuple(duplicate(tensor) for tensor in results)
        stale_reads = StaleReads(name, variables if snapshot else ())
        gradient = _rule_for(backward, name, arguments, orders, variables, results, stale_reads)
        for tape in tapes:
            tape.record_with(_STOP_GRADIENT, gradient, (*inputs, *variables), outputs)
        return trees.rebuild(result, outputs)

    return call
