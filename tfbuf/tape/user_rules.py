"""Running gradient functions that users wrote, and `register_gradient`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, NoReturn, TypeVar

from tfbuf.tape.closures import ExportRecorder, guard_gradient
from tfbuf.tape.cotangents import conjugated, filled, is_inexact
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.errors import (
    AlreadyExistsError,
    BadType,
    BadValue,
    NotFoundError,
    UnknownName,
    quoted,
    with_builtin,
)
from tfbuf_ext.bindings.exchange.convert import asarray
from tfbuf_ext.bindings.ops.dispatch import Op, get_op
from tfbuf_ext.bindings.ops.views import broadcast, unshared
from tfbuf_ext.bindings.tape.recording import active_tapes
from tfbuf_ext.bindings.tape.rules import Gradient
from tfbuf_ext.bindings.tensor.recorders import listening
from tfbuf_ext.bindings.tensor.sharing import alias, is_exposed, overlaps
from tfbuf_ext.bindings.tensor.tensor import Tensor
from tfbuf_ext.bindings.tensor.tracing import current_tracer

Function = TypeVar("Function", bound=Callable[..., Any])


class RecordedOp:
    """One run of an op, as a registered gradient function sees it."""

    def __init__(
        self, op: Op, inputs: list[Tensor], outputs: list[Tensor], attrs: dict[str, Any]
    ) -> None:
        self.type = op.name
        self.inputs = inputs
        self.outputs = outputs
        self._op = op
        self._attrs = attrs

    def get_attr(self, name: str) -> Any:
        """The attr's value, whether it was given, inferred or left at its default."""
        attrs = self._op.all_attrs(tuple(self.inputs), self._attrs)
        if name not in attrs:
            raise UnknownName(f"{self.type} has no attr named {quoted(name)}; it has {list(attrs)}")
        return attrs[name]


def run_user_rule(
    function: Callable[..., Sequence[Any]],
    incoming: Any,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    owner: str,
    exported: tuple[Tensor, ...] = (),
) -> list[Tensor | None]:
    """Calls `function` with a gradient for each output, and returns the inputs' cotangents.

    `exported` are tensors from which another library has computed values that the function reads.
    """
    # Read-only, because the walk may have given one cotangent to several ops.
    upstream = [
        filled(0, output.shape, output.dtype)
        if value is None
        else broadcast(conjugated(value), output.shape)
        for value, output in zip(
            [incoming] if len(outputs) == 1 else incoming, outputs, strict=True
        )
    ]
    exports = ExportRecorder()
    with listening(exports) if active_tapes() else nullcontext():
        values = _checked(function(*upstream), inputs, upstream, owner)
    exported += tuple(exports.exported.values())
    if exported and active_tapes():
        values = with_refused_gradient(values, exported, partial(_computed_outside, owner))
    # Only the aliases are left of what was returned, unless the function has kept it to use again.
    return [None if value is None else conjugated(unshared(value)) for value in values]


def _checked(
    results: Sequence[Any], inputs: Sequence[Tensor], upstream: Sequence[Tensor], owner: str
) -> list[Tensor | None]:
    """Checks what a user's function returned, since a wrong shape could broadcast unnoticed."""
    if len(results) != len(inputs):
        raise BadValue(
            f"the gradient of {owner} returned {len(results)} values for {len(inputs)} inputs"
        )
    checked: list[Tensor | None] = []
    for index, (result, source) in enumerate(zip(results, inputs, strict=True)):
        if result is None or not is_inexact(source):
            checked.append(None)
            continue
        value = alias(asarray(result))
        if value.shape != source.shape:
            raise BadValue(
                f"the gradient of {owner} has shape {value.shape} for input {index}, "
                f"which has shape {source.shape}"
            )
        if value.dtype._kind == "complex" and source.dtype._kind != "complex":
            raise BadType(f"the gradient of {owner} is complex for input {index}, which is real")
        # An outer tape would take a gradient that another library computed for a constant.
        if _is_foreign(result, upstream) and not any(tape.tracks(value) for tape in active_tapes()):
            _record_refusal((*upstream, *inputs), value, partial(_computed_outside, owner))
        checked.append(value.astype(source.dtype, copy=False))
    return checked


def _is_foreign(result: object, upstream: Sequence[Tensor]) -> bool:
    if not isinstance(result, Tensor):
        return True
    return is_exposed(result) and not any(overlaps(result, given) for given in upstream)


def _computed_outside(owner: str) -> Exception:
    return with_builtin(NotFoundError, LookupError)(
        f"the gradient of {owner} was computed outside tfbuf, so jvp and higher orders cannot "
        "differentiate it: write it in tfbuf's functions, and return None for a zero"
    )


def _record_refusal(
    read: tuple[Tensor, ...], value: Tensor, error: Callable[[], Exception]
) -> None:
    def refuse(cotangent: Any) -> NoReturn:
        raise error()

    for tape in active_tapes():
        tape.record_with(get_op("StopGradient"), Gradient((), refuse, (), "other"), read, (value,))


def with_refused_gradient(
    values: Sequence[Any], exported: tuple[Tensor, ...], error: Callable[[], Exception]
) -> list[Any]:
    """The same values, for which a gradient with respect to `exported`, and no other, raises."""
    results = []
    for value in values:
        if value is not None and is_inexact(value):
            nothing = filled(-0.0, (), value.dtype)  # the zero that changes no sum's sign
            _record_refusal(exported, nothing, error)
            value = value + nothing
        results.append(value)
    return results


def register_gradient(op_name: str) -> Callable[[Function], Function]:
    """Returns a decorator that makes a function the gradient of an op that has none.

    The function is called as `function(op, *output_gradients)`, where `op` has `inputs`, `outputs`
    and `get_attr(name)`. It returns a gradient, or None, for each input. For the gradient of a
    plain Python function, see `custom_gradient`.

    Args:
        op_name: The name of an op from `register_op` or `load_library`.

    Raises:
        KeyError: If no op has this name.
        ValueError: From the decorator, if the op has a gradient already.

    Examples:
        >>> @tfbuf.register_op("Triple", inputs="x: double", outputs="y: double")
        ... def triple(x):
        ...     return 3 * x.numpy()
        >>> @tfbuf.register_gradient("Triple")
        ... def triple_gradient(op, upstream):
        ...     return 3 * upstream
        >>> tfbuf.grad(lambda x: tfbuf.execute("Triple", x))(1.0).item()
        3.0
    """
    if not isinstance(op_name, str):
        raise BadType(f"register_gradient takes the name of an op, not {quoted(op_name)}")
    op = get_op(op_name)

    def register(function: Function) -> Function:
        if op.gradient is not None:
            raise with_builtin(AlreadyExistsError, ValueError)(f"{op_name} already has a gradient")

        def rule(
            incoming: Any,
            inputs: list[Tensor],
            outputs: list[Tensor],
            attrs: dict[str, Any],
            noted: Any = partial(guard_gradient, function, op_name),  # noqa: B008, see rules.pyx
        ) -> list[Tensor | None]:
            recorded = RecordedOp(op, inputs, outputs, attrs)

            def ask(*upstream: Tensor) -> Sequence[Any]:
                if (tracer := current_tracer()) is not None:
                    tracer.note_gradient_function(function, is_registered=True)
                if noted is None:
                    results = function(recorded, *upstream)
                else:
                    results = noted.run(lambda current: current(recorded, *upstream))
                return results if isinstance(results, (list, tuple)) else [results]

            return run_user_rule(ask, incoming, inputs, outputs, op_name)

        define_gradient(op, joint=rule)
        return function

    return register
