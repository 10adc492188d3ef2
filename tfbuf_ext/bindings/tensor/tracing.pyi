from typing import Any

from tfbuf_ext.bindings.tensor.tensor import Tensor

SUSPENDED: object

def current_tracer() -> Any: ...
def check_readable(tensor: Tensor) -> int: ...
