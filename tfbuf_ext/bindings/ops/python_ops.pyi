from collections.abc import Callable, Sequence
from typing import Any

from tfbuf_ext.bindings.ops.dispatch import Op, ShapeRule
from tfbuf_ext.bindings.tensor.tensor import Tensor

def define_op(
    name: str,
    forward: Callable[..., Any],
    facts: str = "",
    *,
    runs_numpy: bool = True,
    shapes: ShapeRule | None = None,
    sized_by: Callable[..., Sequence[Tensor]] | None = None,
) -> Op:
    """Registers a built-in that Python computes, as `forward(*inputs, **attrs)`.

    If it `runs_numpy`, it gets lent views and returns arrays or views of those. Otherwise it gets
    tensors and returns new tensor objects, and the ops that it runs are not recorded.

    A trace finds the shapes of the results by running the op on example values. An op that can fail
    on those needs `shapes`. If values decide the shapes, `sized_by(*inputs)` picks those inputs.

    `facts` holds any of these words:

    - "costly": a gradient keeps its result, and does not compute it again.
    - "has_effects": it runs in its turn, even if nothing reads its results.
    - "runs_users_code": it has effects too, and runs once in each call of a traced function.
    - "updates_first": given `in_place=True`, it changes its first input and returns that.
    - "mends_first": it returns its first input, unless that holds an infinity or a NaN.
    - "indexes": it is `x[key]` for a basic key, which a plan runs with no Python.
    - "picks_from_first", "assigns_to_first": it only indexes its first input, so it need not be
      lent all the strings in that.
    """
