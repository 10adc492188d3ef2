from tfbuf_ext.dtypes import _DTypeLike
from tfbuf_ext.tensor import Tensor

def as_tensor(obj: object) -> Tensor: ...
def asarray(
    obj: object,
    /,
    *,
    dtype: _DTypeLike | None = None,
    device: str | None = None,
    copy: bool | None = None,
) -> Tensor: ...
