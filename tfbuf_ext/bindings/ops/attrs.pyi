"""Attr values, to and from Python objects. It has no Python names."""
