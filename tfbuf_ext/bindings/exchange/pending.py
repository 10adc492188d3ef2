"""What an import route returns for memory that it cannot share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tfbuf_ext.bindings.base.copies import check_copy, record_copy

if TYPE_CHECKING:
    from collections.abc import Callable

    from tfbuf_ext.bindings.base.dtypes import DType
    from tfbuf_ext.bindings.tensor.tensor import Tensor


class PendingCopy:
    """A copy that has not been made, so that it can still be refused or only explained.

    `reason` names a counter, and `why` is for the user. `make` returns memory that nobody else
    holds, and counts nothing. `form` is the dtype and rank of a host result, if known beforehand.
    """

    __slots__ = ("form", "make", "reason", "why")

    def __init__(
        self,
        reason: str,
        why: str,
        make: Callable[[], Tensor],
        form: tuple[DType, int] | None = None,
    ) -> None:
        self.reason = reason
        self.why = why
        self.make = make
        self.form = form

    def carry_out(self, copy: bool | None) -> Tensor:
        check_copy(self.why, copy)
        tensor = self.make()
        record_copy(self.reason, tensor.nbytes)
        return tensor
