from typing import Any

from numpy.typing import ArrayLike, NDArray

from tfbuf_ext.bindings.tensor.tensor import Tensor

def lend(tensor: Tensor) -> NDArray[Any]: ...
def adopt_array(result: ArrayLike) -> Tensor: ...
