"""float4, which a tensor pads to a byte and a `.safetensors` file packs two to a byte.

The first of each pair is in the low half of its byte.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tfbuf.io._elements import PIECE_BYTES, frozen_pieces_of
from tfbuf.io._input import InputFile
from tfbuf_ext.bindings.exchange.literals import allocate
from tfbuf_ext.bindings.exchange.ndarray import lend
from tfbuf_ext.bindings.tensor.tensor import Tensor

FLOAT4 = "float4_e2m1fn"

_SIGN = np.uint8(0b1000)
_MAGNITUDE = np.uint8(0b0111)


def read_unpacked(file: InputFile, name: str, offset: int, nbytes: int) -> Tensor:
    """The vector that `nbytes` of the file hold. It reads a piece at a time, to save memory."""
    vector = allocate(2 * nbytes, FLOAT4)
    codes = lend(vector.bitcast("uint8"))
    for start in range(0, nbytes, PIECE_BYTES):
        count = min(PIECE_BYTES, nbytes - start)
        pairs = lend(file.vector_at(name, offset + start, count, "uint8"))
        target = codes[2 * start : 2 * (start + count)]
        np.bitwise_and(pairs, 0x0F, out=target[0::2])
        np.right_shift(pairs, 4, out=target[1::2])
    return vector


def packed_pieces_of(tensor: Tensor) -> Iterator[bytes]:
    """The bytes to store for a tensor that has an even number of elements."""
    left_over = b""
    for piece in frozen_pieces_of(tensor):
        padded = np.frombuffer(left_over + piece, np.uint8)
        paired = len(padded) // 2 * 2
        left_over = padded[paired:].tobytes()
        # A bitcast can set the padding, and any bit of that makes the value negative.
        codes = padded & _MAGNITUDE | (padded >= _SIGN) * _SIGN
        yield (codes[0:paired:2] | codes[1:paired:2] << 4).tobytes()
