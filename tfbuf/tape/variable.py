"""`Variable`."""

from __future__ import annotations

from typing import Self

from tfbuf._dtypes import keeps_kind
from tfbuf._typing import DTypeLike, TensorLike
from tfbuf_ext.bindings.base.errors import BadType, BadValue
from tfbuf_ext.bindings.exchange.convert import as_tensor, asarray
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.tensor import Tensor
from tfbuf_ext.bindings.tensor.writes import write


class Variable(Tensor):
    """A tensor with memory of its own, which every tape watches without being asked.

    Use variables for the parameters that training changes. Changing one in place is never
    differentiated: its gradient is the sum over all the times that it was read.

    Args:
        initial_value: The elements, which are copied.
        dtype: By default, that of `initial_value`.

    Examples:
        >>> weight = tfbuf.Variable(3.0)
        >>> with tfbuf.GradientTape() as tape:
        ...     loss = weight * weight
        >>> weight.assign_sub(0.25 * tape.gradient(loss, weight)).item()
        1.5
    """

    __slots__ = ()

    def __init__(self, initial_value: TensorLike, dtype: DTypeLike | None = None) -> None:
        with unrecorded():
            value = as_tensor(initial_value)
            if dtype is not None and isinstance(initial_value, (list, tuple, int, float)):
                value = asarray(initial_value, dtype=dtype)
            self._become_variable(value.copy() if dtype is None else value.astype(dtype))

    def assign(self, value: TensorLike) -> Self:
        """Overwrites the elements in place, and returns the variable.

        Args:
            value: An array of the variable's shape, or a scalar. It is converted to the variable's
                dtype.

        Raises:
            ValueError: If `value` has another shape.
            TypeError: If converting it would drop a fraction or an imaginary part.

        Examples:
            >>> tfbuf.Variable([1.0, 2.0]).assign([5, 6]).tolist()
            [5.0, 6.0]
        """
        with unrecorded():
            write(self, self._operand(value, "assign"))
        return self

    def assign_add(self, delta: TensorLike) -> Self:
        """Adds to the elements in place, and returns the variable.

        `delta` follows the rules of `assign`, and raises the same errors.

        Examples:
            >>> tfbuf.Variable([1.0, 2.0]).assign_add(10).tolist()
            [11.0, 12.0]
        """
        with unrecorded():
            return self.__iadd__(self._operand(delta, "assign_add"))

    def assign_sub(self, delta: TensorLike) -> Self:
        """Subtracts from the elements in place, and returns the variable.

        `delta` follows the rules of `assign`, and raises the same errors.

        Examples:
            >>> tfbuf.Variable([1.0, 2.0]).assign_sub([0.5, 1.0]).tolist()
            [0.5, 1.0]
        """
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
