"""Tracing both branches of a `cond`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfbuf import _dtypes as dtypes
from tfbuf.graph.differentiable_calls import DifferentiableCall, Part
from tfbuf.graph.evaluator import Evaluator, current_evaluator
from tfbuf.graph.journal import UNTRACED_BRANCH, UntracedBranch
from tfbuf.graph.tracer import Tracer
from tfbuf.ops.promotion import cast
from tfbuf_ext.bindings.base.errors import BadType, quoted
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.graph.value_types import Type
from tfbuf_ext.bindings.ops.views import reshaped
from tfbuf_ext.bindings.tensor import trees
from tfbuf_ext.bindings.tensor.tensor import Tensor
from tfbuf_ext.bindings.tensor.tracing import current_tracer

_NAME = "a branch of cond"


def trace_branches(
    predicate: Tensor, true_fn: Callable[[], Any], false_fn: Callable[[], Any]
) -> Any:
    """Each is traced like a function that captures what it reads from the trace around it."""
    predicate = reshaped(cast(predicate, dtypes.bool), ())
    outer = current_evaluator()
    position = 0 if outer is None else outer.journal.position
    structures: list[Any] = []  # what the first branch to be traced returned
    if_true = _traced(true_fn, structures, predicate, True)
    if_false = _traced(false_fn, structures, predicate, False)
    if outer is not None and outer.may_give_up and _differ_by_data(if_true, if_false):
        # With the sizes of this call, only the branch that it takes need make sense.
        side = outer.side_taken(predicate)
        if_true, if_false = (if_true if side is True else None, if_false if side is False else None)
    traced = if_true or if_false
    if traced is None:
        assert outer is not None
        outer.has_given_up = True
        raise UntracedBranch  # neither is taken, so the branch around them is not
    parts = [if_true or _stand_in(traced), if_false or _stand_in(traced)]
    for index, (first, second) in enumerate(zip(*map(_result_types, parts), strict=True)):
        if first != second:
            raise BadType(
                f"cond: result {index} is {first} in one branch and {second} in the other"
            )
    if outer is not None:
        outer.journal.position = position
        outer.journal.has_untraced_branch |= not (if_true and if_false)
    return trees.rebuild(structures[0], DifferentiableCall(parts, frozenset()).call(predicate, ()))


def _result_types(part: Part) -> list[Type]:
    return list(map(part.tracer.graph.type_of, part.results))


def _differ_by_data(if_true: Part | None, if_false: Part | None) -> bool:
    """Whether their results differ only in sizes, which other data might bring to agree."""
    if if_true is None or if_false is None:
        return False
    first, second = _result_types(if_true), _result_types(if_false)
    return (
        first != second
        and [(x.dtype, len(x.shape)) for x in first] == [(x.dtype, len(x.shape)) for x in second]
        and any(
            x.has_sizes_from_data() for x in (if_true.tracer, if_false.tracer, current_tracer())
        )
    )


def _traced(
    branch: Callable[[], Any], structures: list[Any], predicate: Tensor, side: bool
) -> Part | None:
    """None if the branch is not taken, and cannot be traced in this call.

    It may hold a user's op, which must not run, or be guarded against this call's sizes.
    """
    part = Part(Tracer(_NAME))

    def run() -> None:
        try:
            returned = branch()
        except Exception:
            if evaluator and part.tracer.has_sizes_from_data() and not evaluator.is_reached():
                evaluator.give_up_if_allowed()
            raise
        if evaluator is not None and evaluator.has_given_up:
            return
        if not structures:
            structures.append(returned)
        elif _outline(returned) != _outline(structures[0]):
            first, second = quoted(_outline(structures[0])), quoted(_outline(returned))
            raise BadType(f"cond: one branch returns {first}, the other {second}")
        for leaf in trees.matching_leaves(structures[0], returned, "the result"):
            part.add_result(as_tensor(leaf))
        part.tracer.fix_sizes()  # the two branches' results must agree

    outer, evaluator = current_evaluator(), None
    if outer is not None:
        evaluator = Evaluator(part.tracer, outer.journal, predicate, side, outer.may_give_up)
    try:
        part.tracer.run_open(run, evaluator)
    except UntracedBranch:
        return None
    return None if evaluator is not None and evaluator.has_given_up else part


def _stand_in(other: Part) -> Part:
    """A branch that stops the call, which then traces the real one."""
    part = Part(Tracer(_NAME))
    part.tracer.graph.add_op(UNTRACED_BRANCH, ())
    part.results = list(map(part.tracer.zeros, _result_types(other)))
    part.slots = [None] * len(part.results)
    return part


def _outline(returned: Any) -> Any:
    """Dataclasses become dicts, since one may be equal only to itself."""
    trees.leaves(returned)  # for its limits
    if trees.is_dataclass_instance(returned):
        return {type(returned).__name__: _outline(trees.attributes(returned))}
    is_dataclass = trees.is_dataclass_instance
    inner = trees.leaves(returned, is_leaf=is_dataclass)
    return trees.rebuild(
        returned,
        [_outline(leaf) if is_dataclass(leaf) else "tensor" for leaf in inner],
        is_dataclass,
    )
