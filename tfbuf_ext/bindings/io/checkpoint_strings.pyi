from collections.abc import Callable

from tfbuf_ext.bindings.tensor.tensor import Tensor

def write_strings(tensor: Tensor, write: Callable[[bytes], object]) -> int: ...
