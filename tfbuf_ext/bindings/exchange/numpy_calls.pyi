from collections.abc import Iterable

from tfbuf_ext.bindings.tensor.tensor import Tensor

def describe_operands(tensors: Iterable[Tensor]) -> str: ...
