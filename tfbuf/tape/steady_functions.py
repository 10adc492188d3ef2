"""Running a user's gradient function against the state that it would have found at the call."""

from __future__ import annotations

from collections.abc import Callable
from threading import active_count
from types import CellType, FunctionType
from typing import Any, TypeVar

from tfbuf.tape.kept_arrays import KeptTensor
from tfbuf.tape.name_uses import uses_of
from tfbuf.tape.outer_reads import Read, code_holder, find_reads, reads_only_constants
from tfbuf_ext.bindings.base.errors import BadState
from tfbuf_ext.bindings.tensor.races import run_on_saved
from tfbuf_ext.bindings.tensor.sharing import is_saved
from tfbuf_ext.bindings.tensor.tensor import Tensor
from tfbuf_ext.bindings.tensor.tracing import current_tracer

Result = TypeVar("Result")
_NOT_RUN = object()


class SteadyFunction:
    """A gradient function, with a note of what it reads as that stood in the forward pass.

    An array that it names itself, and that has been refilled since, is replaced by its old value.
    Any other change is an error, since the function may be meant to see either value. What the
    function changes itself, such as a counter or a scratch buffer, is its own affair.
    """

    def __init__(self, function: Any, name: str) -> None:
        self._function = function
        self._name = name
        self._own_state = _own_state_of(function)
        self._reads = find_reads(function, _is_watched, self._own_state)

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
        """The result, the reads that it should not have made, and those that it wrote to."""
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
            # The writer may have been another thread. Stand-ins show whether it was the function.
            second = self._run_on_old_values(call, written)
            if second is not _NOT_RUN:
                return second, [], []
        return result, changed, written

    def _run_on_old_values(self, call: Callable[[Any], Any], reads: list[Read]) -> Any:
        """`_NOT_RUN` if a read can have no stand-in, or if the function wrote to one."""
        old_values = {read: self._old_value(read) for read in reads}
        if not reads or any(old is None for old in old_values.values()):
            return _NOT_RUN
        result = call(_with_values(self._function, old_values))
        is_only_read = all(read.kept.matches(old) for read, old in old_values.items())
        return result if is_only_read else _NOT_RUN

    def _old_value(self, read: Read) -> Any:
        if read.kept is None or read.place is None or read.current() is not read.value:
            return None
        function, scope, _ = read.place
        if function is not self._function:
            return None
        if scope == "global" and uses_of(function.__code__).assigns_globals:
            return None
        return read.kept.restored()


def steadied(function: Any, name: str) -> SteadyFunction | None:
    """None for a function that reads nothing that can change."""
    return None if reads_only_constants(function) else SteadyFunction(function, name)


def _is_watched(tensor: Tensor) -> bool:
    """A trace looks after its own tensors, and a saved value cannot change."""
    return current_tracer() is None and not is_saved(tensor)


def _own_state_of(function: Any) -> set[str]:
    """The labels of what it has been seen to change. Every call's closure has the same code."""
    holder = code_holder(function)
    return set() if holder is None else uses_of(holder.__code__).own_state


def _with_values(function: FunctionType, values: dict[Read, Any]) -> FunctionType:
    """A copy of the function that finds these values in place of what it holds."""
    code = function.__code__
    places: dict[str, dict[Any, Any]] = {"cell": {}, "global": {}, "default": {}}
    for read, value in values.items():
        assert read.place is not None
        places[read.place.scope][read.place.key] = value
    cells = [
        CellType(places["cell"][name]) if name in places["cell"] else cell
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True)
    ]
    defaults = [
        places["default"].get(index, value)
        for index, value in enumerate(function.__defaults__ or ())
    ]
    names = (
        {**function.__globals__, **places["global"]} if places["global"] else function.__globals__
    )
    twin = FunctionType(code, names, function.__name__, tuple(defaults), tuple(cells))
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin
