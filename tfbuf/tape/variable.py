"""`Variable`."""

from __future__ import annotations

from typing import Self

from tfbuf._dtypes import keeps_kind
from tfbuf._typing import DTypeLike, TensorLike
from tfbuf_ext.bindings.base.errors import BadType, BadValue
from tfbuf_ext.bindings.exchange.convert import as_tensor, asarray
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.sharing import write
from tfbuf_ext.bindings.tensor.tensor import Tensor


class Variable(Tensor):
    """A tensor with memory of its own, which every tape watches.

    Changing one in place is never differentiated: a gradient is the sum over all its reads.
    """

    __slots__ = ()

    def __init__(self, initial_value: TensorLike, dtype: DTypeLike | None = None) -> None:
        with unrecorded():
            value = as_tensor(initial_value)
            if dtype is not None and isinstance(initial_value, (list, tuple, int, float)):
                value = asarray(initial_value, dtype=dtype)
            self._become_variable(value.copy() if dtype is None else value.astype(dtype))

    def assign(self, value: TensorLike) -> Self:
        """Overwrites the elements in place, and returns the variable."""
        with unrecorded():
            write(self, self._operand(value, "assign"))
        return self

    def assign_add(self, delta: TensorLike) -> Self:
        """Adds to the elements in place, and returns the variable."""
        with unrecorded():
            return self.__iadd__(self._operand(delta, "assign_add"))

    def assign_sub(self, delta: TensorLike) -> Self:
        """Subtracts from the elements in place, and returns the variable."""
        with unrecorded():
            return self.__isub__(self._operand(delta, "assign_sub"))

    def _operand(self, given: TensorLike, action: str) -> Tensor:
        value = as_tensor(given)
        if value.shape != self.shape and value.ndim != 0:
            raise BadValue(f"{action}: shape {value.shape} does not match {self.shape}")
        if value.dtype is self.dtype:
            return value
        if not keeps_kind(value.dtype, self.dtype):
            raise BadType(f"{action}: cannot store {value.dtype} in a variable of {self.dtype}")
        if isinstance(given, (list, tuple, int)):
            return asarray(given, dtype=self.dtype)  # refuses an integer that does not fit
        return value.astype(self.dtype)
