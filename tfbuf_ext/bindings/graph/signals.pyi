"""Letting signal handlers run while a plan does. It has no Python names."""
