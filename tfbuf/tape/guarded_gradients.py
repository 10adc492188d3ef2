"""Keeping a user's gradient function right when the state that it reads changes before it runs.

The function runs in the backward pass, and by then the program may have refilled an array that it
closes over. So we note what it will read during the forward pass, and check that when it runs.
"""

from __future__ import annotations

from collections.abc import Callable
from threading import active_count
from types import CellType, FunctionType
from typing import Any, TypeVar

from tfbuf.tape.kept_arrays import KeptTensor
from tfbuf.tape.name_uses import uses_of
from tfbuf.tape.outer_reads import Read, find_reads, reads_only_constants, underlying_function
from tfbuf_ext.bindings.base.errors import BadState
from tfbuf_ext.bindings.tensor.races import run_on_saved
from tfbuf_ext.bindings.tensor.sharing import is_saved
from tfbuf_ext.bindings.tensor.tensor import Tensor
from tfbuf_ext.bindings.tensor.tracing import current_tracer

Result = TypeVar("Result")
_NOT_RUN = object()


class GuardedGradient:
    """A gradient function, with the values that it would have read during the forward pass.

    An array that it names itself, and that has been refilled since, is replaced by its old value.
    Any other change is an error, since the function may be meant to see either value. What the
    function changes itself, such as a counter or a scratch buffer, is not checked.
    """

    def __init__(self, function: Any, name: str) -> None:
        self._function = function
        self._name = name
        self._own_state = _own_state_of(function)
        self._reads = find_reads(function, _needs_keeping, self._own_state)

    def run(self, call: Callable[[Any], Result]) -> Result:
        """Returns `call(function)`."""
        reads = [read for read in self._reads if read.label not in self._own_state]
        saved = [read.kept.saved for read in reads if isinstance(read.kept, KeptTensor)]
        result, changed, written = run_on_saved(lambda: self._attempt(call, reads), saved)
        self._own_state.update(read.label for read in written)
        for read in changed:
            if read.label not in self._own_state:
                raise BadState(
                    f"the gradient of {self._name} reads `{read.label}`, which has changed since "
                    "the call: copy it to a local variable of the function that is differentiated, "
                    "or change it once the gradient is known"
                )
        return result

    def _attempt(
        self, call: Callable[[Any], Result], reads: list[Read]
    ) -> tuple[Result, list[Read], list[Read]]:
        """Runs the function, on the old values of the changed reads if it can.

        Returns the result, the reads for which the function saw a changed value, and the reads that
        the function wrote to.
        """
        changed = [read for read in reads if read.has_changed()]
        result = self._run_on_old_values(call, changed)
        if result is not _NOT_RUN:
            return (
                result,
                [],
                [read for read in reads if read not in changed and read.has_changed()],
            )
        renewed = {read: read.renewed() for read in changed}
        result = call(self._function)
        written = [read for read in reads if renewed.get(read, read).has_changed()]
        if not changed and active_count() > 1:
            # The writer may have been another thread. To find out, run the function again on
            # private copies, which only the function itself can write to.
            second = self._run_on_old_values(call, written)
            if second is not _NOT_RUN:
                return second, [], []
        return result, changed, written

    def _run_on_old_values(self, call: Callable[[Any], Any], reads: list[Read]) -> Any:
        """Runs the function on copies of what these reads held in the forward pass.

        Returns `_NOT_RUN` if some read cannot be given a copy, or if the function wrote to a copy.
        """
        old_values = {read: self._old_value(read) for read in reads}
        if not reads or any(old is None for old in old_values.values()):
            return _NOT_RUN
        result = call(_with_values(self._function, old_values))
        is_only_read = all(read.kept.matches(old) for read, old in old_values.items())
        return result if is_only_read else _NOT_RUN

    def _old_value(self, read: Read) -> Any:
        """A copy of the array as it was, or None if the function cannot be made to read one."""
        if read.kept is None or read.slot is None or read.current() is not read.value:
            return None
        function, scope, _ = read.slot
        if function is not self._function:
            return None
        if scope == "global" and uses_of(function.__code__).assigns_globals:
            return None  # it would assign to a copy of its globals
        return read.kept.restored()


def guard_if_needed(function: Any, name: str) -> GuardedGradient | None:
    """None for a function that reads nothing that can change."""
    return None if reads_only_constants(function) else GuardedGradient(function, name)


def _needs_keeping(tensor: Tensor) -> bool:
    """Whether to keep its elements. A trace checks its own tensors, and a saved one is fixed."""
    return current_tracer() is None and not is_saved(tensor)


def _own_state_of(function: Any) -> set[str]:
    """The labels of the values that the function has been seen to change itself.

    They are kept with its code, because each forward call makes a new closure over the same code.
    """
    inner = underlying_function(function)
    return set() if inner is None else uses_of(inner.__code__).own_state


def _with_values(function: FunctionType, values: dict[Read, Any]) -> FunctionType:
    """A copy of the function that finds these values in place of what it holds."""
    code = function.__code__
    slots: dict[str, dict[Any, Any]] = {"cell": {}, "global": {}, "default": {}}
    for read, value in values.items():
        assert read.slot is not None
        slots[read.slot.scope][read.slot.key] = value
    cells = [
        CellType(slots["cell"][name]) if name in slots["cell"] else cell
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True)
    ]
    defaults = [
        slots["default"].get(index, value)
        for index, value in enumerate(function.__defaults__ or ())
    ]
    names = {**function.__globals__, **slots["global"]} if slots["global"] else function.__globals__
    copy = FunctionType(code, names, function.__name__, tuple(defaults), tuple(cells))
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy
