"""Finding the results of a user's op while a function is traced.

The op may have effects, so it runs only if the call reaches it, and on its real inputs.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial

from tfbuf.graph.evaluator import Evaluator
from tfbuf.graph.examples import Attrs, zeros_of
from tfbuf_ext.bindings.base.errors import BadValue
from tfbuf_ext.bindings.graph.call_hook import current_hook
from tfbuf_ext.bindings.graph.tracer_blocks import untraced
from tfbuf_ext.bindings.graph.value_types import Type, type_of
from tfbuf_ext.bindings.ops.dispatch import Op
from tfbuf_ext.bindings.tensor.tensor import Tensor


def run_for_real(
    evaluator: Evaluator,
    site: Hashable,
    op: Op,
    values: Sequence[int],
    attrs: Attrs | None,
    declared: list[Type] | None,
) -> tuple[Tensor, ...]:
    """`declared` is what the op's shape function gave, if it has one."""
    run = partial(evaluator.journal.run, op, evaluator.values(values), attrs)
    with untraced():
        watcher = current_hook()
        outputs: tuple[Tensor, ...] = run() if watcher is None else watcher.run_unheard(run)
    types = evaluator.journal.result_types[site] = list(map(type_of, outputs))
    for index, (found, promised) in enumerate(zip(types, declared or (), strict=False)):
        if not _fits(found, promised):
            raise BadValue(
                f"{op.name}: output {index} is {found}, but the shape function gave {promised}"
            )
    return outputs


def _fits(found: Type, promised: Type) -> bool:
    return len(found.shape) == len(promised.shape) and all(
        bound in (None, size) for size, bound in zip(found.shape, promised.shape, strict=True)
    )


def examples_if_unreached(
    evaluator: Evaluator | None,
    site: Hashable,
    op: Op,
    inputs: tuple[Tensor, ...],
    attrs: Attrs | None,
    declared: list[Type] | None,
) -> tuple[Tensor, ...]:
    types = declared
    if types is None and evaluator is not None:
        types = evaluator.journal.result_types.get(site)  # from a call that did reach it
        if types is None:
            evaluator.give_up_if_allowed()
    with untraced():
        if types is not None:
            return tuple(map(zeros_of, types))
        try:
            return op.evaluate(inputs, attrs)
        except Exception as error:
            error.add_note(
                f"{op.name} was run on example values, to find the shapes of its results. An op "
                "that has a shape function never is: see `shapes` in tfbuf.register_op."
            )
            raise
