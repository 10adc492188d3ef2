"""Recognising our own memory when a framework hands it back. It has no Python names."""
