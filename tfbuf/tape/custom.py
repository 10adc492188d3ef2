"""Changing the gradient of one call: `stop_gradient` and `custom_gradient`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from itertools import product
from typing import Any

from tfbuf._typing import TensorLike
from tfbuf.tape import trees
from tfbuf.tape.registry import define_gradient, run_user_rule
from tfbuf.tape.variable import Variable
from tfbuf_ext.convert import as_tensor
from tfbuf_ext.dispatch import Op, Recorder, get_op, push_recorder, remove_recorder
from tfbuf_ext.errors import BadType, BadValue
from tfbuf_ext.literals import allocate
from tfbuf_ext.recording import Recording, active_tapes
from tfbuf_ext.rules import Gradient
from tfbuf_ext.sharing import save, save_if_view, stamp_of
from tfbuf_ext.tensor import Tensor, tick
from tfbuf_ext.views import broadcast, duplicate

_STOP_GRADIENT = get_op("StopGradient")
define_gradient(_STOP_GRADIENT)


def stop_gradient(x: TensorLike) -> Tensor:
    """A view of `x` that tapes take for a constant."""
    result: Tensor = _STOP_GRADIENT(x)
    return result


class _Captures(Recorder):
    """Finds the recorded tensors that a function reads without being given them.

    It also protects the views that the function makes of its arguments, for the closure to read.
    """

    def __init__(self, tapes: Sequence[Recording]) -> None:
        self.found: dict[int, Tensor] = {}
        self._tapes = tapes
        self._start = tick()

    def record(
        self, op: Op, inputs: tuple[Tensor, ...], attrs: object, outputs: tuple[Tensor, ...]
    ) -> None:
        for output, source in product(outputs, inputs):
            save_if_view(output, source)
        if op.gradient is None or not op.gradient.is_constant:
            self.note(inputs)

    def note(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors:
            is_older = stamp_of(tensor) < self._start or isinstance(tensor, Variable)
            if is_older and any(tape.tracks(tensor) for tape in self._tapes):
                self.found[id(tensor)] = tensor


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


def _rule_for(
    backward: Callable[..., Any],
    name: str,
    arguments: Sequence[object],
    variables: list[Tensor],
    results: Sequence[Tensor],
) -> Gradient:
    inputs = [*(leaf for leaf in arguments if isinstance(leaf, Tensor)), *variables]
    # Only the shapes and dtypes are needed, and a result may be a view of an argument.
    outputs = [broadcast(allocate((), result.dtype), result.shape) for result in results]

    def ask(*upstream: Tensor) -> list[Any]:
        if variables:
            returned, for_variables = backward(*upstream, variables=variables)
        else:
            returned, for_variables = backward(*upstream), []
        values = trees.leaves(returned, keep_none=True)
        if len(values) == len(arguments):
            pairs = zip(values, arguments, strict=True)
            values = [value for value, leaf in pairs if isinstance(leaf, Tensor)]
        return [*values, *for_variables]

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
        tapes = active_tapes()
        if not tapes:
            return _call(function, name, trees.rebuild(args, given), kwargs)[0]

        inputs = [leaf for leaf in given if isinstance(leaf, Tensor)]
        for tape in tapes:
            for tensor in filter(tape.tracks, inputs):
                tape.check_current(tensor)
                tape.watch(tensor)
        # The gradient function will read what it closes over, so the function gets saved values.
        captures = _Captures(tapes)
        snapshot = any(tape.snapshot for tape in tapes)
        arguments = [save(leaf, snapshot) if isinstance(leaf, Tensor) else leaf for leaf in given]
        push_recorder(captures)
        try:
            result, backward = _call(function, name, trees.rebuild(args, arguments), kwargs)
        finally:
            remove_recorder(captures)
        captures.note(leaf for leaf in trees.leaves(result) if isinstance(leaf, Tensor))
        variables = _variables_among(list(captures.found.values()), name, backward)

        # The caller gets copies, which it may change without reaching into the closure.
        results = [stop_gradient(leaf) for leaf in trees.leaves(result)]
        outputs = tuple(duplicate(tensor) for tensor in results)
        gradient = _rule_for(backward, name, arguments, variables, results)
        for tape in tapes:
            tape.record_with(_STOP_GRADIENT, gradient, (*inputs, *variables), outputs)
        return trees.rebuild(result, outputs)

    return call
