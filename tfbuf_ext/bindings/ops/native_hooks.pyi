"""Fills the table through which `Tensor` reaches upward. It has no Python names."""
