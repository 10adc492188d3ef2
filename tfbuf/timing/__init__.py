"""Micro-benchmarks that say when a difference is only noise."""

from tfbuf._profiling import Event, Profile
from tfbuf._publishing import publish as _publish
from tfbuf.timing._measuring import compare
from tfbuf.timing._results import Comparison, Sweep, Timing, _Results

__all__ = ["Comparison", "Sweep", "Timing", "compare"]

_publish(__name__, Event, Profile, _Results)
