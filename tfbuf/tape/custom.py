"""Changing the gradient of one call: `stop_gradient` and `custom_gradient`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial, wraps
from typing import Any, ParamSpec, TypeAlias, TypeVar

from tfbuf._typing import TensorLike
from tfbuf.tape.closures import CaptureRecorder, ExportRecorder, StaleReadCheck, guard_gradient
from tfbuf.tape.registry import define_gradient
from tfbuf.tape.user_rules import run_user_rule, with_refused_gradient
from tfbuf.tape.variable import Variable
from tfbuf_ext.bindings.base.errors import BadType, BadValue
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.exchange.literals import allocate
from tfbuf_ext.bindings.ops.dispatch import get_op
from tfbuf_ext.bindings.ops.views import broadcast, duplicate
from tfbuf_ext.bindings.tape.recording import active_tapes
from tfbuf_ext.bindings.tape.rules import Gradient
from tfbuf_ext.bindings.tensor import trees
from tfbuf_ext.bindings.tensor.escapes import is_tracked_elsewhere, note_results
from tfbuf_ext.bindings.tensor.export_check import would_lose_gradient
from tfbuf_ext.bindings.tensor.races import run_on_saved
from tfbuf_ext.bindings.tensor.recorders import any_thread_records, listening
from tfbuf_ext.bindings.tensor.sharing import save
from tfbuf_ext.bindings.tensor.tensor import Tensor
from tfbuf_ext.bindings.tensor.tracing import current_tracer

# For each set of keys, the order in which dicts that have them are taken apart.
_KeyOrders: TypeAlias = dict[frozenset[Hashable], list[Hashable]]
_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_TENSOR_TYPES = frozenset([Tensor, Variable])
_IDENTITY = get_op("Identity")
_STOP_GRADIENT = get_op("StopGradient")
define_gradient(_STOP_GRADIENT)


def stop_gradient(x: TensorLike) -> Tensor:
    """Returns a view of `x` that tapes take for a constant, so no gradient flows back through it.

    The view may also be given to other libraries while a tape records.

    Examples:
        >>> tfbuf.grad(lambda x: x * tfbuf.stop_gradient(x))(3.0).item()
        3.0
    """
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


def _is_settings(value: Any) -> bool:
    """A dataclass that holds no arrays is one argument, and is passed on as it is."""
    if not trees.is_dataclass_instance(value):
        return False
    return not any(hasattr(leaf, "__dlpack__") for leaf in trees.leaves(value))


def _is_flat(tree: Any) -> bool:
    """The usual case, which needs no walk."""
    return type(tree) is tuple and _TENSOR_TYPES.issuperset(map(type, tree))


def _leaves(tree: Any) -> Sequence[Any]:
    if type(tree) is Tensor:
        return (tree,)
    return tree if _is_flat(tree) else trees.leaves(tree, is_leaf=_is_settings)


def _rebuilt(tree: Any, leaves: Sequence[Any]) -> Any:
    if type(tree) is Tensor:
        return leaves[0]
    return tuple(leaves) if _is_flat(tree) else trees.rebuild(tree, leaves, _is_settings)


def _leaves_by_key(tree: Any, orders: _KeyOrders) -> list[Any]:
    """None is a leaf too. Dicts with the same keys line up, in whatever order they were filled."""
    if type(tree) is Tensor or _is_flat(tree):
        return list(_leaves(tree))
    if isinstance(tree, dict):
        tree = [tree[key] for key in orders.setdefault(frozenset(tree), list(tree))]
    branches = None if _is_settings(tree) else trees.branches(tree)
    if branches is None:
        return [tree]
    return [leaf for branch in branches for leaf in _leaves_by_key(branch, orders)]


def _tensors_among(leaves: Sequence[object]) -> list[Tensor]:
    return [leaf for leaf in leaves if isinstance(leaf, Tensor)]


def _answers(returned: Any, arguments: list[Any], orders: _KeyOrders, name: str) -> list[Any]:
    """The gradient for each tensor among the arguments. The others may have been left out."""
    _leaves(returned)  # for its limits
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
    exported: tuple[Tensor, ...],
    snapshot: bool,
) -> Gradient:
    inputs = _tensors_among(arguments) + variables
    # Only the shapes and dtypes are needed, and a result may be a view of an argument.
    outputs = [broadcast(allocate((), result.dtype), result.shape) for result in results]
    stale_reads = StaleReadCheck(name, variables if snapshot else ())
    guarded = guard_gradient(backward, name) if snapshot else None

    def ask(*upstream: Tensor) -> list[Any]:
        if (tracer := current_tracer()) is not None:
            tracer.note_gradient_function(backward, is_registered=False)

        def call(function: Callable[..., Any]) -> Any:
            if not variables:
                return function(*upstream), ()
            return stale_reads.run(lambda: function(*upstream, variables=variables))

        returned, for_variables = call(backward) if guarded is None else guarded.run(call)
        return [*_answers(returned, arguments, orders, name), *for_variables]

    def rule(incoming: Any) -> list[Tensor | None]:
        run = partial(run_user_rule, ask, incoming, inputs, outputs, name, exported)
        return run_on_saved(run, inputs)

    return Gradient((), rule, (), "other")


def _call_for_another_thread(
    function: Callable[..., Any], name: str, args: Any, kwargs: Any, inputs: list[Tensor]
) -> Any:
    """No tape records here. But the results stem from the inputs, whatever the function does."""
    is_wanted = any(map(would_lose_gradient, inputs))
    with listening(ExportRecorder()):  # which also keeps these ops off the other thread's tapes
        result = _call(function, name, args, kwargs)[0]
        leaves = trees.leaves(result)
        outputs = [_IDENTITY(x) if is_wanted or isinstance(x, Tensor) else x for x in leaves]
    note_results(inputs + _tensors_among(leaves), _tensors_among(outputs))
    return trees.rebuild(result, outputs)


def _exported_capture(name: str) -> Exception:
    return BadValue(
        f"{name} gave another library a recorded tensor that its custom gradient cannot answer "
        "for: pass it as a positional argument, or through stop_gradient"
    )


def custom_gradient(
    function: Callable[_Parameters, tuple[_Result, Callable[..., Any]]],
) -> Callable[_Parameters, _Result]:
    """Decorates a function that supplies its own gradient, in place of that of its ops.

    Args:
        function: Returns `(result, gradient_function)`. The gradient function gets the gradient of
            each result, and returns that of each positional argument, or None. If `function` reads
            variables, the gradient function also gets them as `variables=`, and returns
            `(argument_gradients, variable_gradients)`.

    Returns:
        A function with the same parameters, which returns only the result.

    Raises:
        TypeError: From the new function, if `function` does not return such a pair.
        ValueError: From the new function, if `function` reads a recorded tensor that is neither a
            positional argument nor a variable.

    Examples:
        >>> @tfbuf.custom_gradient
        ... def round_straight_through(x):
        ...     return tfbuf.round(x), lambda upstream: upstream
        >>> value, slope = tfbuf.value_and_grad(round_straight_through)(2.7)
        >>> value.item(), slope.item()
        (3.0, 1.0)
    """
    name = getattr(function, "__name__", repr(function))

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = [_as_argument(leaf) for leaf in _leaves(args)]
        args = _rebuilt(args, given)
        tapes = active_tapes()
        if not tapes:
            if any_thread_records() and any(map(is_tracked_elsewhere, _tensors_among(given))):
                return _call_for_another_thread(function, name, args, kwargs, _tensors_among(given))
            return _call(function, name, args, kwargs)[0]

        orders: _KeyOrders = {}
        inputs = _tensors_among(_leaves_by_key(args, orders))
        for tape in tapes:
            for tensor in filter(tape.tracks, inputs):
                tape.check_current(tensor)
                tape.watch(tensor)
        # The gradient function will read what it closes over, so the function gets saved values.
        captures = CaptureRecorder(tapes)
        snapshot = any(tape.snapshot for tape in tapes)
        saved = [save(leaf, snapshot) if isinstance(leaf, Tensor) else leaf for leaf in given]
        args = _rebuilt(args, saved)
        for key, value in kwargs.items():
            if type(value) is Tensor and not any(tape.tracks(value) for tape in tapes):
                kwargs[key] = save(value, snapshot)
        arguments = _leaves_by_key(args, orders)
        with listening(captures):
            result, backward = _call(function, name, args, kwargs)
        returned = _leaves(result)
        captures.note(_tensors_among(returned))
        variables = _variables_among(list(captures.found.values()), name, backward)

        # The caller gets copies, which it may change without reaching into the closure.
        results = [stop_gradient(leaf) for leaf in returned]
        outputs = tuple(duplicate(tensor) for tensor in results)
        sources = captures.exports_behind(backward, returned)
        gradient = _rule_for(
            backward, name, arguments, orders, variables, results, sources, snapshot
        )
        for tape in tapes:
            tape.record_with(_STOP_GRADIENT, gradient, (*inputs, *variables), outputs)
        note_results((*inputs, *variables), outputs)
        if exported := tuple(captures.only_exported()):
            error = partial(_exported_capture, name)
            return _rebuilt(result, with_refused_gradient(outputs, exported, error))
        return _rebuilt(result, outputs)

    return call
