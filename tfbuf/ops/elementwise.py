"""What every elementwise function is made of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from tfbuf.ops.promotion import OperandClass, class_names, is_native, resolve
from tfbuf.tape.cotangents import filled
from tfbuf.tape.registry import Rule, define_gradient
from tfbuf_ext.dispatch import Op, define_op, get_op
from tfbuf_ext.dtypes import DType
from tfbuf_ext.errors import BadType
from tfbuf_ext.operators import Dispatcher
from tfbuf_ext.tensor import Tensor

REAL_KINDS = ("bool", "int", "uint", "float")
ALL_KINDS = (*REAL_KINDS, "complex")

# Which function stands for each of NumPy's ufuncs.
BY_UFUNC: dict[np.ufunc, Elementwise] = {}


class Elementwise(Dispatcher):
    """A function that runs the first `native` op to take its dtype, and otherwise `compute`.

    `compute` is a NumPy ufunc, which also decides the dtypes, or a function of arrays whose dtypes
    are `like` a ufunc's. Native ops serve only the `kinds` on which they agree with NumPy. The
    `gradient` has a rule for each operand, and goes to the `also` ops too.
    """

    def __init__(
        self,
        name: str,
        compute: Callable[..., Any],
        native: str = "",
        *,
        like: np.ufunc | None = None,
        kinds: Sequence[str] = REAL_KINDS,
        gradient: Sequence[Rule | None] = (),
        also: str = "",
    ) -> None:
        self.name = name
        self.ufunc = cast(np.ufunc, like or compute)
        self.kinds = kinds
        self.native = [get_op(op_name) for op_name in native.split()]
        self.fallback = define_op("TfbufNumpy" + name.title().replace("_", ""), compute)
        ops: list[Op | str] = [*self.native, self.fallback, *also.split()]
        define_gradient(ops, *gradient, kind="elementwise")
        if like is None:
            BY_UFUNC[self.ufunc] = self

    def plan(self, left: OperandClass, right: OperandClass | None) -> tuple[Op, Sequence[DType]]:
        classes = [left] if right is None else [left, right]

        def ask_numpy(*entries: Any) -> Any:
            if all(isinstance(entry, type) for entry in entries):
                entries = tuple(map(np.dtype, entries))
            return self.ufunc.resolve_dtypes((*entries, None))[:-1]

        try:
            chosen = resolve(classes, ask_numpy)
        except TypeError:
            raise BadType(f"{self.name}: cannot be applied to {class_names(classes)}") from None
        dtype = chosen[0]
        if dtype is chosen[-1] and is_native(dtype) and dtype._kind in self.kinds:
            for op in self.native:
                if op.accepts(dtype):
                    return op, chosen
        return self.fallback, chosen


def flat(g: Tensor) -> Tensor:
    """The rule of a function that is constant between its steps."""
    return filled(0, g.shape, g.dtype)
