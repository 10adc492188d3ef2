"""Keeping watch on what a custom gradient's two functions read without being given it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import product

from tfbuf.tape.variable import Variable
from tfbuf_ext.dispatch import Op
from tfbuf_ext.errors import BadState
from tfbuf_ext.recorders import Recorder, listening
from tfbuf_ext.recording import Recording
from tfbuf_ext.sharing import is_saved, overlaps, save_if_view, stamp_of
from tfbuf_ext.tensor import Tensor, tick
from tfbuf_ext.tracing import current_tracer


class Captures(Recorder):
    """Finds the recorded tensors that the forward function reads.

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


class StaleReads(Recorder):
    """Stops the gradient function from reading a variable that was assigned after the call."""

    def __init__(self, name: str, variables: Sequence[Tensor]) -> None:
        self._name = name
        self._versions = []
        for variable in variables:
            version = _version_reader(variable)
            self._versions.append((variable, version, version()))
        self._assigned: list[Tensor] = []

    @contextmanager
    def refused(self) -> Iterator[None]:
        self._assigned = [variable for variable, now, then in self._versions if now() != then]
        with listening(self) if self._assigned else nullcontext():
            yield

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
    tracer = current_tracer()
    if tracer is None:
        return partial(stamp_of, variable)
    # A backward graph is given the value that the call had, so only the trace's own writes count.
    return partial(getattr, tracer.symbol_of(variable).buffer, "version")
