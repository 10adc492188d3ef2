"""Keeping the arrays of JAX, TensorFlow and Arrow unchanged. It has no Python names."""
