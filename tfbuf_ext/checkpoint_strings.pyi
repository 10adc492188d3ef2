from collections.abc import Callable

from tfbuf_ext.tensor import Tensor

def write_strings(tensor: Tensor, write: Callable[[bytes], object]) -> int: ...
