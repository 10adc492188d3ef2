from collections.abc import Iterable

from tfbuf_ext.tensor import Tensor

def describe_operands(tensors: Iterable[Tensor]) -> str: ...
