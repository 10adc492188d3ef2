"""Operators between a tensor and an array of `scipy.sparse`.

SciPy adds, divides and compares only with NumPy's own class. If tensors declined too, Python would
answer `==` by identity. So SciPy gets the tensor's NumPy view, and the result is SciPy's.
"""

from __future__ import annotations

import operator
import sys
from typing import Any

from tfbuf_ext.bindings.base.errors import BadType
from tfbuf_ext.bindings.tensor.export_check import check_export
from tfbuf_ext.bindings.tensor.tensor import Tensor

# By the name of tfbuf's function. SciPy takes a tensor as it is for `*` and `@`.
_OPERATORS = {
    "add": operator.add,
    "subtract": operator.sub,
    "divide": operator.truediv,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}


def has_sparse_operand(x: object, y: object) -> bool:
    is_sparse = getattr(sys.modules.get("scipy.sparse"), "issparse", None)
    return is_sparse is not None and bool(is_sparse(x) or is_sparse(y))


def sparse_operator(name: str, x: object, y: object, is_in_place: bool) -> Any:
    if is_in_place:
        # Python would bind the variable to SciPy's result, and leave the tensor as it was.
        raise BadType(f"{name}: cannot update a tensor with a sparse array: call toarray() first")
    if name not in _OPERATORS:
        return NotImplemented
    return _OPERATORS[name](_for_scipy(x), _for_scipy(y))


def _for_scipy(operand: object) -> object:
    if not isinstance(operand, Tensor):
        return operand
    check_export(operand, "scipy.sparse")
    return operand.numpy()
