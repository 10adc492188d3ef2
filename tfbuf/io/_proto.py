"""Tensors to and from TensorFlow's serialised `TensorProto`."""

from __future__ import annotations

import operator
import sys
from typing import Any

from tfbuf._typing import TensorLike
from tfbuf_ext.bindings.base.errors import BadType, BadValue, quoted
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.io.proto import MAX_TENSOR_BYTES, decode, encode
from tfbuf_ext.bindings.tensor.tensor import Tensor
from tfbuf_ext.bindings.tensor.tracing import check_readable


def to_proto(t: TensorLike) -> bytes:
    """Serialises any array as a `TensorProto`. One past protobuf's limit of 2 GB is refused."""
    tensor = as_tensor(t)
    check_readable(tensor)
    return encode(tensor)


def _serialised(message: Any) -> object:
    # Any message would parse, but as nonsense. ONNX has another by the name of TensorProto.
    descriptor = getattr(message, "DESCRIPTOR", None)
    if descriptor is not None and "tensor_content" not in descriptor.fields_by_name:
        raise BadType(f"from_proto: expected TensorFlow's TensorProto, not {descriptor.full_name}")
    return message.SerializeToString()


def from_proto(data: Any, *, max_bytes: int = MAX_TENSOR_BYTES) -> Tensor:
    """The tensor, in new memory, of a `TensorProto`: a message object, or its bytes in any buffer.

    A few bytes can claim any size, so a tensor of more than `max_bytes` is refused.
    """
    if not hasattr(max_bytes, "__index__"):
        raise BadType(f"from_proto: max_bytes must be an integer, not {quoted(max_bytes)}")
    if max_bytes < 0:
        raise BadValue(f"from_proto: max_bytes must not be negative, but is {quoted(max_bytes)}")
    if hasattr(data, "SerializeToString"):
        data = _serialised(data)
    return decode(data, min(operator.index(max_bytes), sys.maxsize))
