"""Tensor files and TensorFlow's protos, with no need for TensorFlow."""

from tfbuf._publishing import publish as _publish
from tfbuf.io._loading import load
from tfbuf.io._proto import from_proto, to_proto
from tfbuf.io._saving import save

__all__ = ["from_proto", "load", "save", "to_proto"]

_publish(__name__)
