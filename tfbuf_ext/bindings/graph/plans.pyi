from collections.abc import Iterable
from typing import Any, Protocol, final

from tfbuf_ext.bindings.graph.graph import Graph
from tfbuf_ext.bindings.ops.dispatch import Op
from tfbuf_ext.bindings.tensor.tensor import Tensor

PASS_NAMES: tuple[str, ...]

class TraceOutgrown(BaseException):
    """A run has met what its trace did not, so the call must be traced again.

    It is no `Exception`, so that the user's code lets it through.
    """

class SizesChanged(TraceOutgrown):
    """The data has given an op's result other sizes than `GraphBuilder.fix_sizes` said."""

class _Journal(Protocol):
    def run(
        self, op: Op, inputs: tuple[Tensor, ...], attrs: dict[str, Any]
    ) -> tuple[Tensor, ...]: ...

@final
class Plan:
    """An immutable list of steps. Any number of threads may run it at once."""

    @property
    def graph(self) -> Graph:
        """The optimised graph that it runs."""
    @property
    def has_stateful_kernels(self) -> bool: ...
    def run(self, inputs: Iterable[Tensor], journal: _Journal | None = None) -> list[Tensor]:
        """Runs the steps in order, without the GIL unless there are strings. No recorder sees it.

        The inputs may have any layout. Each result is writable and shares memory with nothing:
        one that would share it with an input, a constant or another result is copied. A kernel's
        error begins with `node 'NAME': `, and a Python op's exception gets that as a note. A
        journal is asked for the results of users' ops, in place of their kernels.
        """

@final
class Planner:
    """Makes and keeps the plans of one graph, which may grow meanwhile."""

    def __init__(self, graph: Graph, skipped_passes: Iterable[str] = ()) -> None: ...
    def plan(
        self,
        feeds: Iterable[int] | None = None,
        fetches: Iterable[int] | None = None,
        first_node: int = 0,
    ) -> Plan:
        """For what `Graph.part` would give. By default that is the whole graph."""
