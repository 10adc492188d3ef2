"""Shapes and devices, to and from Python objects. It has no Python names."""
