from tfbuf_ext.bindings.tensor.tensor import Tensor

PERMUTED: int
SCATTERED: int
REVERSED: int
UNALIGNED: int
MISALIGNED: int
READ_ONLY: int
IMMUTABLE: int
ON_DEVICE: int
FROZEN: int
CHANGING: int

def traits_of(tensor: Tensor) -> int: ...
def signature_of(found: object) -> int: ...
