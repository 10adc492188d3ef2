from tfbuf_ext.tensor import Tensor

def try_reduce(
    op_name: str, x: object, axis: object, dtype: object, keepdims: object, out: object
) -> Tensor | None: ...
