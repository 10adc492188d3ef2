from tfbuf_ext.tensor import Tensor

PERMUTED: int
SCATTERED: int
REVERSED: int
UNALIGNED: int
MISALIGNED: int
READ_ONLY: int
IMMUTABLE: int
ON_DEVICE: int

def traits_of(tensor: Tensor) -> int: ...
def signature_of(found: object) -> int: ...
def capsule_for(tensor: Tensor, stream: object = None) -> object: ...
