"""Micro-benchmarks that say when a difference is only noise."""

from tfbuf.timing.measuring import compare
from tfbuf.timing.results import Comparison, Sweep, Timing

__all__ = ["Comparison", "Sweep", "Timing", "compare"]
