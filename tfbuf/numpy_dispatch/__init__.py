"""NumPy's ufuncs and functions on tensors, in terms of the public API."""
