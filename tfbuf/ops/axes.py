"""Checking the axes that a function is given."""

from tfbuf_ext.axes import along, as_integer, as_integers, normalize_axes, normalize_axis

__all__ = ["along", "as_integer", "as_integers", "normalize_axes", "normalize_axis"]
