"""Recorders that catch what a custom gradient reads besides its arguments.

A custom gradient has two functions: the forward function, and the gradient function that it
returns. Either may close over tensors that a tape records, or hand them to another library. Unless
we notice that, the gradient is silently wrong.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from functools import cache, partial
from itertools import product
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from tfbuf.tape.cotangents import is_inexact
from tfbuf.tape.variable import Variable
from tfbuf_ext.bindings.base.errors import BadState
from tfbuf_ext.bindings.ops.dispatch import Op
from tfbuf_ext.bindings.tape.recording import Recording
from tfbuf_ext.bindings.tape.rules import holds_alone
from tfbuf_ext.bindings.tensor.recorders import Recorder, listening
from tfbuf_ext.bindings.tensor.sharing import is_exposed, is_saved, overlaps, save_if_view, stamp_of
from tfbuf_ext.bindings.tensor.tensor import Tensor, tick
from tfbuf_ext.bindings.tensor.tracing import current_tracer

if TYPE_CHECKING:
    from tfbuf.tape.guarded_gradients import GuardedGradient

Result = TypeVar("Result")


def guard_gradient(function: Any, name: str) -> GuardedGradient | None:
    """Notes the state that a gradient function will read. None if none of it can change."""
    return _guarded_gradients().guard_if_needed(function, name)  # type: ignore[no-any-return]


@cache
def _guarded_gradients() -> ModuleType:
    from tfbuf.tape import guarded_gradients  # here, to keep `import tfbuf` quick

    return guarded_gradients


class ExportRecorder(Recorder):
    """Lets a user's function hand recorded tensors to other libraries, and notes which it does."""

    def __init__(self) -> None:
        self.exported: dict[int, Tensor] = {}

    def record(
        self, op: Op, inputs: tuple[Tensor, ...], attrs: object, outputs: tuple[Tensor, ...]
    ) -> None:
        pass

    def excuses_export(self, tensor: Tensor) -> bool:
        self.exported[id(tensor)] = tensor
        return True


class CaptureRecorder(ExportRecorder):
    """Finds the recorded tensors that the forward function reads without being passed them.

    It also protects the views that the function makes of its arguments from later writes, since
    the gradient function may close over them.
    """

    def __init__(self, tapes: Sequence[Recording]) -> None:
        super().__init__()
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
        for tensor in filter(self._is_captured, tensors):
            self.found[id(tensor)] = tensor

    def only_exported(self) -> list[Tensor]:
        """The captured tensors that the function gave to another library, and used in no op."""
        return [
            tensor
            for key, tensor in self.exported.items()
            if key not in self.found and self._is_captured(tensor)
        ]

    def exports_behind(self, backward: object, results: Sequence[object]) -> tuple[Tensor, ...]:
        """The exported tensors, if `backward` closes over numbers that may derive from them.

        Another library computed those numbers, so a higher order cannot be taken through them.
        """
        closure = getattr(backward, "__closure__", None) or ()
        if not self.exported:
            return ()
        for index in range(len(closure)):
            is_new = holds_alone(closure, index)
            with suppress(ValueError):  # an empty cell
                held = closure[index].cell_contents
                if self._is_foreign(held, is_new or any(held is result for result in results)):
                    return tuple(self.exported.values())
        return ()

    def _is_foreign(self, value: object, is_new: bool) -> bool:
        """Whether another library may have computed the value during this call."""
        if isinstance(value, Tensor):
            is_made_here = stamp_of(value) > self._start and not is_saved(value)
            return is_made_here and is_exposed(value) and is_inexact(value)
        if isinstance(value, (np.ndarray, np.generic)):
            return is_new and value.dtype.kind in "fc"
        return is_new and isinstance(value, (float, complex))

    def _is_captured(self, tensor: Tensor) -> bool:
        is_older = stamp_of(tensor) < self._start or isinstance(tensor, Variable)
        return is_older and any(tape.tracks(tensor) for tape in self._tapes)


class StaleReadCheck(Recorder):
    """Stops the gradient function from reading a variable that was assigned after the call."""

    def __init__(self, name: str, variables: Sequence[Tensor]) -> None:
        self._name = name
        self._versions = []
        for variable in variables:
            version = _version_reader(variable)
            self._versions.append((variable, version, version()))
        self._assigned: list[Tensor] = []

    def run(self, function: Callable[[], Result]) -> Result:
        """Returns `function()`, which runs again if another thread assigns a variable."""
        self._assigned = self._changed()
        while True:
            with listening(self) if self._assigned else nullcontext():
                result = function()
            before, self._assigned = self._assigned, self._changed()
            if len(self._assigned) == len(before):
                return result

    def _changed(self) -> list[Tensor]:
        return [variable for variable, now, then in self._versions if now() != then]

    def record(
        self, op: Op, inputs: tuple[Tensor, ...], attrs: object, outputs: tuple[Tensor, ...]
    ) -> None:
        for variable, tensor in product(self._assigned, inputs):
            if overlaps(variable, tensor) and not is_saved(tensor):
                raise BadState(
                    f"the gradient of {self._name} reads a variable of shape {variable.shape} that "
                    "has been assigned since the call: pass it as a positional argument, or assign "
                    "it once the gradient is known"
                )


def _version_reader(variable: Tensor) -> Callable[[], int]:
    """A function whose result changes whenever the variable is assigned."""
    tracer = current_tracer()
    if tracer is None:
        return partial(stamp_of, variable)
    # A backward graph is given the value that the call had, so only the trace's own writes count.
    return partial(getattr, tracer.symbol_of(variable).buffer, "version")
