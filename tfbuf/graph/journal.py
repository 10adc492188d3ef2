"""Running each of a user's ops once in a call, though the call may go over them several times.

Tracing must run such an op to learn the shapes of its results. The journal keeps those results,
and the graph then gets them from it. The same serves a call that stops half way to trace a branch.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar, copy_context
from typing import NoReturn, TypeVar

from tfbuf.graph.graphs import Attrs
from tfbuf_ext.bindings.graph.graph_builder import Type
from tfbuf_ext.bindings.graph.tracer_blocks import untraced
from tfbuf_ext.bindings.ops.dispatch import Op, define_op
from tfbuf_ext.bindings.ops.views import duplicate
from tfbuf_ext.bindings.tensor.tensor import Tensor

Result = TypeVar("Result")

_CURRENT: ContextVar[Journal] = ContextVar("tfbuf.journal")


class UntracedBranch(BaseException):
    """A branch holds a user's op that has never run, so that its results have no shapes yet.

    This ends the tracing of a branch that is not taken, and later the call that first takes it.
    It is no `Exception`, so that the user's code lets it through.
    """


class Journal:
    """The results of one call's ops, in order. Setting `position` back replays them."""

    def __init__(self) -> None:
        self.position = 0
        self.entries: list[tuple[Op, tuple[Tensor, ...]]] = []
        # For each place in the code where such an op has run, in this call or an earlier one.
        self.result_types: dict[Hashable, list[Type]] = {}
        self.has_untraced_branch = False

    def run(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs | None) -> tuple[Tensor, ...]:
        if self.position == len(self.entries) or self.entries[self.position][0] is not op:
            # Copies, since an op may return memory that it will use again.
            results = tuple(map(duplicate, op.evaluate(tuple(inputs), attrs)))
            self.entries[self.position :] = [(op, results)]
        self.position += 1
        return tuple(map(duplicate, self.entries[self.position - 1][1]))

    def around(self, run: Callable[[], Result]) -> Result:
        """For the run of a program that was compiled with `journaled`."""
        context = copy_context()
        context.run(_CURRENT.set, self)
        return context.run(run)


def _run_journaled(*inputs: Tensor, op: Op, attrs: Attrs) -> tuple[Tensor, ...]:
    with untraced():
        return _CURRENT.get().run(op, inputs, attrs)


def _stop() -> NoReturn:
    raise UntracedBranch


JOURNALED = define_op("TfbufJournaled", _run_journaled, runs_numpy=False)
# All that there is in a branch which has not been traced.
UNTRACED_BRANCH = define_op("TfbufUntracedBranch", _stop, runs_numpy=False)
