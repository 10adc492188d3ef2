from collections.abc import Callable
from typing import Any

from tfbuf_ext.bindings.exchange.pending import PendingCopy
from tfbuf_ext.bindings.tensor.tensor import Tensor

def table_route(
    capsule: object, slow_route: Callable[[Any], Tensor | PendingCopy], checks_torch: bool
) -> Callable[[Any], Tensor | PendingCopy]: ...
