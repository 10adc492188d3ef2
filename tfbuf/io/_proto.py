"""Tensors to and from TensorFlow's serialised `TensorProto`."""

from __future__ import annotations

import operator
import sys
from typing import Any

import numpy as np

from tfbuf._typing import TensorLike
from tfbuf_ext.bindings.base.errors import BadType, BadValue, quoted
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.io.proto import MAX_TENSOR_BYTES, decode, encode
from tfbuf_ext.bindings.tensor.tensor import Tensor
from tfbuf_ext.bindings.tensor.tracing import check_readable


def to_proto(t: TensorLike) -> bytes:
    """Returns an array as the bytes of a TensorFlow `TensorProto`.

    `from_proto` reads them, and so do TensorFlow's `tf.io.parse_tensor` and
    `TensorProto.FromString`.

    Args:
        t: An array on the CPU, of any dtype and layout.

    Raises:
        errors.InvalidArgumentError: If the message would pass protobuf's limit of 2 GB.

    Examples:
        >>> tfbuf.io.to_proto(np.uint8([1, 2])).hex()
        '080412041202080222020102'
    """
    tensor = as_tensor(t)
    check_readable(tensor)
    return encode(tensor)


def _serialised(message: Any) -> object:
    # Any message would parse, but as nonsense. ONNX has another by the name of TensorProto.
    descriptor = getattr(message, "DESCRIPTOR", None)
    if descriptor is not None and "tensor_content" not in descriptor.fields_by_name:
        raise BadType(f"from_proto: expected TensorFlow's TensorProto, not {descriptor.full_name}")
    return message.SerializeToString()


def _only_string(tensor: Any) -> object:
    """The bytes in a scalar of tfbuf's or TensorFlow's strings, or of NumPy's objects."""
    if not isinstance(tensor, Tensor | np.ndarray) and not hasattr(tensor, "numpy"):
        raise BadType("from_proto: a tensor has no bytes to read inside a tf.function or a graph")
    if len(tensor.shape) != 0:
        raise BadValue(
            f"from_proto: expected one message, not strings of shape {tuple(tensor.shape)}: "
            "pass them one at a time"
        )
    return tensor.item() if isinstance(tensor, Tensor | np.ndarray) else tensor.numpy()


def from_proto(data: Any, *, max_bytes: int = MAX_TENSOR_BYTES) -> Tensor:
    """Returns the tensor that a TensorFlow `TensorProto` holds, in new memory.

    Args:
        data: A protobuf message object, or its bytes: in any contiguous buffer, or in a scalar
            string tensor such as `tf.io.serialize_tensor` gives.
        max_bytes: The size of the largest tensor to accept. A few bytes can claim any size, so
            lower this for data that you do not trust.

    Raises:
        errors.InvalidArgumentError: If the message is malformed, holds a dtype that tfbuf lacks, or
            is for a tensor of more than `max_bytes`.

    Examples:
        >>> tfbuf.io.from_proto(tfbuf.io.to_proto([1.5, 2.5]))
        Tensor([1.5, 2.5], shape=(2,), dtype=float64)
    """
    if not hasattr(max_bytes, "__index__"):
        raise BadType(f"from_proto: max_bytes must be an integer, not {quoted(max_bytes)}")
    if max_bytes < 0:
        raise BadValue(f"from_proto: max_bytes must not be negative, but is {quoted(max_bytes)}")
    if hasattr(data, "SerializeToString"):
        data = _serialised(data)
    elif getattr(getattr(data, "dtype", None), "name", None) in ("string", "object"):
        data = _only_string(data)
    return decode(data, min(operator.index(max_bytes), sys.maxsize))
