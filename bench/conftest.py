"""Times tfbuf and its peers turn about, so that a noisy machine slows them alike."""

import statistics

import pytest

from tfbuf._text import seconds_text
from tfbuf.timing._measuring import Batch

ROUNDS = 15
BATCH_SECONDS = 0.01

_rows = []


@pytest.fixture
def compare(benchmark, request):
    """`compare({"tfbuf": ..., "numpy": ...})` returns the medians, and adds a row to the table.

    The first candidate is ours. Each is a callable, or a statement over `names`. If `measured`,
    each is a callable that takes one measurement, in `unit`, and returns it. The ratio is that of
    the best peer, or of the peer named by `against`, to ours. `target` is the ratio to reach.
    """

    def run(
        candidates,
        *,
        names=None,
        target=None,
        against=None,
        measured=False,
        unit="s",
        rounds=ROUNDS,
        note="",
    ):
        timers = {
            name: candidate if measured else Batch(candidate, names, BATCH_SECONDS).seconds_per_call
            for name, candidate in candidates.items()
        }
        samples = {name: [] for name in timers}

        def one_round():
            for name, timer in timers.items():
                samples[name].append(timer())

        benchmark.pedantic(one_round, rounds=rounds)
        medians = {name: statistics.median(values) for name, values in samples.items()}
        ours, *peers = medians
        peer = against or min(peers, key=medians.get, default=ours)
        pairs = zip(samples[peer], samples[ours], strict=True)
        ratio = statistics.median(theirs / mine for theirs, mine in pairs) if peers else None
        row = {"medians": medians, "unit": unit, "ratio": ratio, "target": target, "note": note}
        benchmark.extra_info.update(row)
        _rows.append((request.node.name.removeprefix("test_"), row))
        return medians

    return run


@pytest.fixture
def report():
    """`report(text)` adds a line to the table, for a figure that is derived from other rows."""
    return lambda text: _rows.append((text, None))


def quantity(value, unit):
    return seconds_text(value) if unit == "s" else f"{value:.3g} {unit}"


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("each case beside its peers")
    for case, row in _rows:
        if row is None:
            terminalreporter.line(case)
            continue
        cells = [f"{name} {quantity(value, row['unit'])}" for name, value in row["medians"].items()]
        verdict = "" if row["ratio"] is None else f"{row['ratio']:.2f}x"
        if row["target"] is not None:
            missed = ", MISSED" if row["ratio"] < row["target"] else ""
            verdict += f" (target {row['target']}x{missed})"
        terminalreporter.line(f"{case:<44} {', '.join(cells)}  {verdict} {row['note']}".rstrip())


@pytest.hookimpl(trylast=True)
def pytest_configure(config):
    # The plugin's own table would show whole rounds. Its JSON has our figures, under extra_info.
    config._benchmarksession.display = lambda reporter: None
