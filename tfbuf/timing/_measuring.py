"""Calibrating, interleaving and timing."""

from __future__ import annotations

import random
import statistics
import sys
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from time import perf_counter
from timeit import Timer
from typing import Any, TypeAlias, overload

from tfbuf._accounting import profile
from tfbuf.timing._results import Comparison, Sweep, Timing
from tfbuf_ext.bindings.base.errors import BadType, BadValue, quoted

# A callable, or a statement, which saves the cost of a call.
Candidate: TypeAlias = Callable[[], object] | str

# With fewer, even the range of the ratios would not be a 99% interval.
FEWEST_ROUNDS = 8
ROUNDS = 31
MOST_ROUNDS = 100_000
CONFIDENCE = 0.99
# Where code happens to lie in memory moves a time by this much, however long it is measured.
RELATIVE_NOISE = 0.03
ABSOLUTE_NOISE = 2e-9


class Batch:
    """Enough calls of one candidate to take `seconds`."""

    def __init__(self, candidate: Candidate, names: dict[str, Any] | None, seconds: float) -> None:
        self._candidate = candidate
        self._names = names
        self.calls = 1
        self._run(candidate, 1)  # the first call may import, trace or fill a cache
        while (elapsed := self._run(candidate, self.calls)) < seconds / 2:
            self.calls *= 2
        self.calls = max(1, round(self.calls * seconds / elapsed))

    def _run(self, candidate: Candidate, calls: int) -> float:
        # A new loop each time, so that no candidate keeps a lucky place in memory.
        return Timer(candidate, timer=perf_counter, globals=self._names).timeit(calls)

    def seconds_per_call(self) -> float:
        """Without the loop's own time."""
        elapsed = self._run(self._candidate, self.calls) - self._run("pass", self.calls)
        return max(elapsed / self.calls, 1e-12)

    def events_per_call(self) -> tuple[float, float]:
        """Allocations and copies, counted apart from the timing."""
        calls = min(self.calls, 4)
        with profile() as recorded:
            self._run(self._candidate, calls)
        kinds = [event.kind for event in recorded.events]
        return kinds.count("allocation") / calls, kinds.count("copy") / calls


def median_interval(values: list[float]) -> tuple[float, float]:
    """The sign test's interval for the median, which assumes nothing about the distribution."""
    count = len(values)
    dropped = 0
    term = count  # the binomial coefficient of `count` and `dropped + 1`
    ways = 1 + term  # for the median to fall below the next value up
    outcomes = 2**count
    while ways / outcomes <= (1 - CONFIDENCE) / 2:
        dropped += 1
        term = term * (count - dropped) // (dropped + 1)
        ways += term
    ordered = sorted(values)
    return ordered[dropped], ordered[-1 - dropped]


def summarise(samples: list[float], baseline: list[float], events: tuple[float, float]) -> Timing:
    ratios = [ours / theirs for ours, theirs in zip(samples, baseline, strict=True)]
    low, high = median_interval(ratios)
    margin = 1 + max(RELATIVE_NOISE, ABSOLUTE_NOISE / statistics.median(baseline))
    first, median, third = statistics.quantiles(samples, n=4)
    return Timing(
        median=median,
        spread=third - first,
        ratio=statistics.median(ratios),
        interval=(low, high),
        within_noise=low <= margin and high >= 1 / margin,
        allocations=events[0],
        copies=events[1],
        samples=samples,
    )


def measure(
    candidates: Mapping[str, Candidate], names: dict[str, Any] | None, seconds: float, rounds: int
) -> Comparison:
    if not isinstance(rounds, Integral) or not isinstance(seconds, Real):
        raise BadType(
            f"rounds must be an integer, and seconds a number: {quoted(rounds)}, {quoted(seconds)}"
        )
    if not FEWEST_ROUNDS <= rounds <= MOST_ROUNDS or not 0 < seconds <= sys.float_info.max:
        raise BadValue(
            f"rounds must be at least {FEWEST_ROUNDS} and at most {MOST_ROUNDS}, and seconds "
            "positive and finite"
        )
    batches = {name: Batch(item, names, seconds / rounds) for name, item in candidates.items()}
    samples: dict[str, list[float]] = {name: [] for name in batches}
    order = list(batches)
    shuffler = random.Random(0)
    for _ in range(rounds):
        # Shuffled, so that no candidate always runs on the cache that another left.
        shuffler.shuffle(order)
        for name in order:
            samples[name].append(batches[name].seconds_per_call())
    baseline = next(iter(samples.values()))
    return Comparison(
        {
            name: summarise(samples[name], baseline, batches[name].events_per_call())
            for name in batches
        }
    )


def _integers(sizes: Iterable[int]) -> list[int]:
    try:
        return [int(size) for size in sizes]
    except (TypeError, ValueError, OverflowError):
        raise BadType(f"sizes must be a list of integers, not {quoted(sizes)}") from None


def _callables(candidates: Mapping[str, Any], problem: str) -> Mapping[str, Any]:
    for name, candidate in candidates.items():
        if not callable(candidate):
            raise BadType(f"candidate {name!r} {problem}, not {type(candidate).__name__}")
    return candidates


@overload
def compare(
    candidates: Mapping[str, Callable[[], object]], *, seconds: float = ..., rounds: int = ...
) -> Comparison: ...
@overload
def compare(
    candidates: Mapping[str, Callable[[int], Callable[[], object]]],
    *,
    sizes: Iterable[int],
    seconds: float = ...,
    rounds: int = ...,
) -> Sweep: ...
def compare(
    candidates: Mapping[str, Any],
    *,
    sizes: Iterable[int] | None = None,
    seconds: float = 0.2,
    rounds: int = ROUNDS,
) -> Comparison | Sweep:
    """Times several callables, and says how each compares with the first.

    The candidates take turns in a shuffled order, so a change in the machine's load affects them
    alike. A difference that may be noise is marked as such.

    Args:
        candidates: Callables that take no arguments, by name. With `sizes`, each takes a size, does
            its set-up, and returns the callable to time.
        sizes: The sizes at which to repeat the comparison.
        seconds: About how long to spend on each candidate, at each size.
        rounds: How many turns to divide that time into, from 8 to 100,000.

    Returns:
        A `Comparison`, or with `sizes`, a `Sweep`. Both print as tables.

    Raises:
        TypeError: If `candidates` does not map names to callables.
        ValueError: If there are no candidates or sizes, or `seconds` or `rounds` is out of range.

    Examples:
        >>> x = tfbuf.ones(100)
        >>> candidates = {"add": lambda: x + x, "view": lambda: x[1:]}
        >>> results = tfbuf.timing.compare(candidates, seconds=0.01)
        >>> results["add"].allocations, results["view"].allocations
        (1.0, 0.0)
    """
    if not isinstance(candidates, Mapping) or not all(isinstance(name, str) for name in candidates):
        raise BadType('candidates must map names to callables, as in {"name": lambda: ...}')
    if not candidates:
        raise BadValue("there are no candidates to time")
    _callables(candidates, "must be a callable")
    if sizes is None:
        return measure(candidates, None, seconds, rounds)
    comparisons = {}
    for size in _integers(sizes):
        prepared = {name: prepare(size) for name, prepare in candidates.items()}
        _callables(prepared, "must return the callable to time")
        comparisons[size] = measure(prepared, None, seconds, rounds)
    if not comparisons:
        raise BadValue("there are no sizes to sweep over")
    return Sweep(comparisons)
