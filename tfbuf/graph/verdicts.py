"""Whether a trace can be kept, and whether a function can be traced at all.

A call runs the user's function at most once, and uses the trace that this gave, so its result is
always the eager one. A trace is kept only when the next call would record the same. One that has
set something up, such as a weight, is followed by another; one that never settles is refused.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

from tfbuf.graph.state.arrays import without_repeats
from tfbuf.graph.state.watcher import Findings
from tfbuf_ext.bindings.graph.graph import Graph
from tfbuf_ext.bindings.graph.graph_builder import contents
from tfbuf_ext.bindings.graph.guards import is_plain
from tfbuf_ext.bindings.tensor.refusals import refusal
from tfbuf_ext.bindings.tensor.tensor import Tensor

# Only a race, or a rounding that decides a size, takes a call past its first.
MOST_TRACES_IN_A_CALL = 8

_ADVICE = "do that outside and pass the result as an array, or keep the state in a Variable"


class Attempt(NamedTuple):
    """A trace that was not kept, as the next trace of its signature needs to know it."""

    findings: Findings
    # None if the next trace may differ for reasons of our own.
    digest: Hashable | None
    # Whether two traces in a row have recorded the same graph, and still could not be kept.
    is_chronic: bool

    @property
    def cause(self) -> str:
        if self.findings.changed:
            return f"it changes {self.findings.changed[0]}, which it also reads"
        return self.findings.unwatchable or "its traces cannot be compared"


def check_state(name: str, findings: Findings, previous: Attempt | None) -> None:
    """Refuses a function that plainly gives something else at each call."""
    repeated = [] if previous is None else previous.findings.changed
    # What another thread may have advanced counts only if two traces differ.
    for label in findings.counters + ([] if findings.has_other_threads else findings.advanced):
        if label in repeated or not findings.may_be_setting_up:
            action = "advances" if label in findings.advanced else "both reads and changes"
            raise refusal(
                f"{name} {action} {label}, and a trace would repeat one value for ever", _ADVICE
            )


def judge(
    name: str, findings: Findings, digest: Hashable | None, previous: Attempt | None
) -> Attempt | None:
    """None if the trace can be kept. `previous` is given if nothing has changed since it ended."""
    is_repeat = previous is not None and previous.findings.changed == findings.changed
    attempt = Attempt(findings, digest, is_repeat)
    earlier = previous.digest if previous and is_repeat and not previous.is_chronic else None
    if None not in (digest, earlier) and digest != earlier:
        is_known = findings.changed or findings.unwatchable
        cause = attempt.cause if is_known else "something that it calls has state of its own"
        raise refusal(f"{name} records other values each time, since {cause}", _ADVICE)
    if findings.changed or findings.unwatchable or (findings.needs_second_trace and not is_repeat):
        return attempt
    return None


def unsteady_sizes(name: str) -> Exception:
    return refusal(
        f"{name} needs a size that depends on the data, and that size differs each time that it is "
        "computed",
        "keep other threads from changing the data, or use tfbuf.where in place of a mask",
    )


def digest_of(graph: Graph, captured: Sequence[Tensor], leaves: Sequence[Any]) -> Hashable:
    """Equal for two traces that compute the same. `leaves` are those of the result's template."""
    hasher = blake2b()
    _add_graph(hasher, graph)
    plain = [repr(leaf) for leaf in leaves if is_plain(leaf)]
    return hasher.digest(), tuple(map(id, captured)), tuple(plain)


def _add_graph(hasher: blake2b, graph: Graph) -> None:
    graph = graph.pruned()  # dead code may hold memory that was never filled
    constants = graph.constants()
    # Numbered afresh, since dead code takes up numbers too.
    numbers = {value: number for number, value in enumerate(graph.inputs)}

    def add_values(values: Sequence[int]) -> None:
        for value in values:
            if value in constants:
                _add_tensor(hasher, constants[value])
            else:
                number = numbers.setdefault(value, len(numbers))
                hasher.update(f"%{number}: {graph.type_of(value)}".encode())

    for node in graph.nodes():
        hasher.update(node.op.name.encode())
        add_values(node.inputs + node.outputs)
        for branch in node.branches:
            _add_graph(hasher, branch)
        for name, attr in node.attrs.items():
            hasher.update(name.encode())
            if isinstance(attr, Tensor):
                _add_tensor(hasher, attr)
            else:
                hasher.update(ascii(attr).encode())
    add_values(graph.outputs)


def _add_tensor(hasher: blake2b, tensor: Tensor) -> None:
    for part in contents(without_repeats(tensor)):
        hasher.update(part if isinstance(part, bytes) else repr(part).encode())
