"""Tensor files and TensorFlow's protos, with no need for TensorFlow."""

from tfbuf.io._loading import load
from tfbuf.io._saving import save

__all__ = ["load", "save"]
