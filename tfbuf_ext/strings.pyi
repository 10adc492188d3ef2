"""String tensors, to and from NumPy arrays of Python objects. It has no Python names."""
