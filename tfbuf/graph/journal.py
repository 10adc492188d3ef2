"""Running each of a user's ops once in a call, though the call may go over them several times.

Tracing runs such an op when the call reaches it. The journal keeps the results, and the plan then
gets them from it. The same serves a call that stops half way, to be traced again.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NoReturn

from tfbuf.graph.examples import Attrs
from tfbuf_ext.bindings.graph.plans import TraceOutgrown
from tfbuf_ext.bindings.graph.tracer_blocks import untraced
from tfbuf_ext.bindings.graph.value_types import Type
from tfbuf_ext.bindings.ops.dispatch import Op
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.ops.views import duplicate
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.tensor import Tensor


class UntracedBranch(TraceOutgrown):
    """A branch holds a user's op that has never run, or cannot be traced with this call's sizes.

    This ends the tracing of a branch that is not taken, and later the call that first takes it.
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
        with untraced(), unrecorded():
            if self.position == len(self.entries) or self.entries[self.position][0] is not op:
                # Copies, since an op may return memory that it will use again.
                results = tuple(map(duplicate, op.evaluate(tuple(inputs), attrs)))
                self.entries[self.position :] = [(op, results)]
            self.position += 1
            return tuple(map(duplicate, self.entries[self.position - 1][1]))


def _stop() -> NoReturn:
    raise UntracedBranch


# All that there is in a branch which has not been traced.
UNTRACED_BRANCH = define_op("TfbufUntracedBranch", _stop, "has_effects", runs_numpy=False)
