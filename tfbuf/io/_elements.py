"""A tensor's elements as plain bytes."""

from __future__ import annotations

from collections.abc import Iterator

from tfbuf_ext.bindings.exchange.memory import from_buffer
from tfbuf_ext.bindings.exchange.ndarray import lend
from tfbuf_ext.bindings.ops.views import reshaped
from tfbuf_ext.bindings.tensor.tensor import Tensor

PIECE_BYTES = 1 << 20


def bytes_of(tensor: Tensor) -> memoryview:
    """The memory of a compact tensor, or else a row-major copy. It needs no NumPy dtype."""
    flat = reshaped(tensor, tensor.size)
    if not flat.is_compact:
        flat = flat.copy()
    return lend(reshaped(flat.bitcast("uint8"), tensor.nbytes)).data


def as_readonly(vector: Tensor) -> Tensor:
    """For what had to be read into memory, so that it behaves as what was mapped does."""
    return from_buffer(bytes_of(vector).toreadonly(), vector.dtype)


def pieces_of(tensor: Tensor) -> Iterator[memoryview]:
    """The bytes in row-major order. A strided tensor is gathered a little at a time."""
    if tensor.is_compact or tensor.nbytes <= PIECE_BYTES:
        yield bytes_of(tensor)
        return
    axis, length = next(pair for pair in enumerate(tensor.shape) if pair[1] > 1)
    step = max(1, PIECE_BYTES * length // tensor.nbytes)
    for start in range(0, length, step):
        yield from pieces_of(tensor[(slice(None),) * axis + (slice(start, start + step),)])


def frozen_pieces_of(tensor: Tensor) -> Iterator[bytes]:
    """Small copies, so that a checksum is of what is written even if the tensor is changing."""
    for piece in pieces_of(tensor):
        for start in range(0, len(piece), PIECE_BYTES):
            yield bytes(piece[start : start + PIECE_BYTES])
