"""Letting the garbage collector see through a storage. It has no Python names."""
