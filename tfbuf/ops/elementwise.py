"""What every elementwise function is made of."""

from __future__ import annotations

import math
import typing
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from tfbuf import _dtypes as dtypes
from tfbuf.ops.assignment import store_result
from tfbuf.ops.promotion import OperandClass, cast, class_names, common_dtype, is_native, resolve
from tfbuf.ops.scaling import limits_of
from tfbuf.tape.cotangents import filled
from tfbuf.tape.registry import Rule, define_gradient
from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.base.errors import BadType
from tfbuf_ext.bindings.ops.dispatch import Op, as_destination, get_op
from tfbuf_ext.bindings.ops.operators import Dispatcher
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.tensor.tensor import Tensor

REAL_KINDS = ("bool", "int", "uint", "float")
ALL_KINDS = (*REAL_KINDS, "complex")

# Which function stands for each of NumPy's ufuncs.
BY_UFUNC: dict[np.ufunc, Elementwise] = {}

# What a function needs of a Python number, beyond that it does not overflow the tensor's dtype:
#   sum      nothing, since a number that underflows adds too little to matter
#   order    that it does not underflow to zero
#   digits   that it is not subnormal
#   whole    that too, and that it keeps its units, which decide a parity or a remainder
Need: TypeAlias = Literal["sum", "order", "digits", "whole"]


def number_range(dtype: DType, need: Need) -> tuple[float, float] | None:
    """The magnitudes that survive rounding to `dtype`. None if a wider dtype would not help."""
    if dtype._kind not in ("float", "complex") or dtype in (dtypes.float64, dtypes.complex128):
        return None
    eps, tiny, greatest = limits_of(dtype)
    if need == "whole" and dtype._kind == "float":
        return tiny, 2 / eps
    # Both ends stop just short of halfway to the next number, which is zero or infinity.
    least = {"sum": 0, "order": tiny * eps * 0.5001}.get(need, tiny)
    return least, greatest * (1 + eps / 4)


def survives_rounding(number: complex, dtype: DType, need: Need) -> bool:
    least, greatest = number_range(dtype, need) or (0, math.inf)
    sizes = abs(number.real), abs(number.imag)
    return not any(0 < size < least or greatest < size < math.inf for size in sizes)


class Elementwise(Dispatcher):
    """A function that runs the first `native` op to take its dtype, and otherwise `compute`.

    `compute` is a NumPy ufunc, which also decides the dtypes, or a function of arrays whose dtypes
    are `like` a ufunc's. Native ops serve only the `kinds` on which they agree with NumPy. The
    `gradient` has a rule for each operand, and goes to the `also` ops too.

    A Python number is rounded to the other operand's dtype, unless that loses what the function
    `needs`. It then computes in a wider dtype, and rounds the result.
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
        needs: Need = "digits",
    ) -> None:
        self.name = name
        self.needs = needs
        self.ufunc = typing.cast(np.ufunc, like or compute)
        self.kinds = kinds
        self.native = [get_op(op_name) for op_name in native.split()]
        self.fallback = define_op("TfbufNumpy" + name.title().replace("_", ""), compute)
        ops: list[Op | str] = [*self.native, self.fallback, *also.split()]
        define_gradient(ops, *gradient, kind="elementwise")
        if like is None:
            BY_UFUNC[self.ufunc] = self

    def choose_op(
        self, left: OperandClass, right: OperandClass | None
    ) -> tuple[Op, Sequence[DType]]:
        classes = [left] if right is None else [left, right]

        def ask_numpy(*operands: Any) -> Any:
            if all(isinstance(operand, type) for operand in operands):
                operands = tuple(map(np.dtype, operands))
            return self.ufunc.resolve_dtypes((*operands, None))[:-1]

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

    def number_range(self, dtype: DType) -> tuple[float, float] | None:
        return number_range(dtype, self.needs)

    def compute_wider(self, x: Any, y: Any, dtype: DType, out: Any) -> Tensor:
        tensor, number = (x, y) if isinstance(x, Tensor) else (y, x)
        is_float32_enough = survives_rounding(number, dtypes.float32, self.needs)
        wider = common_dtype(dtype, dtypes.float32 if is_float32_enough else dtypes.float64)
        wide = cast(tensor, wider)
        result = self.binary(wide, y, None) if number is y else self.binary(x, wide, None)
        if result.dtype is not dtypes.bool:
            result = cast(result, dtype)
        return result if out is None else store_result(as_destination(out), result, [tensor])


def zero_gradient(g: Tensor) -> Tensor:
    """The rule of a function that is constant between its steps."""
    return filled(0, g.shape, g.dtype)
