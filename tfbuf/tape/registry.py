"""Giving built-in ops their gradient rules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

from tfbuf_ext.bindings.ops.dispatch import Op, get_op
from tfbuf_ext.bindings.tape.rules import Gradient

Rule: TypeAlias = Callable[..., Any]
Kind: TypeAlias = Literal["elementwise", "linear", "rows", "matrices", "masked", "pieces", "other"]


def define_gradient(
    ops: str | Op | Sequence[str | Op],
    *partials: Rule | None,
    joint: Rule | None = None,
    inputs: str = "x y z",
    kind: Kind = "other",
) -> None:
    """Gives built-in ops a rule for each input, or one joint rule that returns a list.

    The names of a rule's parameters say what is kept for it: see `bindings/tape/rules.pyx`. An op
    with several outputs gives its rule a list of cotangents, with None for those not reached.
    An input with no rule gets no gradient, so an op with none at all is a constant.

    `kind` says what becomes of a cotangent's mask:

    - "elementwise": the rule returns the output's shape, and the walk masks and unbroadcasts that.
    - "linear": the rule only moves, adds and scales by positive constants, so it is run on the
      mask too.
    - "rows": the op treats each line of the last axis by itself, so a line that is wholly masked
      stays so.
    - "matrices": the op treats each matrix of a batch by itself, so one whose results are wholly
      masked stays so.
    - "masked": the rule gets the masks with the cotangents.
    - "pieces": the rule gets the masks, and may get a `PartialSum` in place of a cotangent.
    - "other": the mask is kept only if it leaves out every element.
    """
    gradient = Gradient(partials, joint, tuple(inputs.split()), kind)
    for op in [ops] if isinstance(ops, (str, Op)) else ops:
        (get_op(op) if isinstance(op, str) else op).gradient = gradient
