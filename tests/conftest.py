import gc
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import tfbuf
from tests.support.interpreter import FREE_THREADED

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

# Subprocesses must import the same tfbuf, whatever folder they run in.
_search_path = [str(Path(tfbuf.__file__).parents[1]), os.environ.get("PYTHONPATH")]
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, _search_path))
if FREE_THREADED:
    os.environ["PYTHON_GIL"] = "1"  # or each subprocess warns that the import turned it on


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")
    parser.addoption("--op-examples", type=int, default=25, help="for each row of the op table")


def pytest_collection_modifyitems(config, items):
    if "slow" not in config.getoption("markexpr"):
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def fail_if_skipped(report, config):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which --no-skips forbids: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return fail_if_skipped((yield), collector.config)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Fails a test that leaves more storages alive than it found."""
    before = tfbuf.stats().live_storages
    result = yield
    if tfbuf.stats().live_storages > before:
        gc.collect()
    leaked = tfbuf.stats().live_storages - before
    assert leaked <= 0, f"the test leaked {leaked} storages"
    return result


@pytest.fixture
def run_python():
    """Runs a program in a new interpreter, and returns its output. It must exit cleanly."""

    def run(program, *args):
        command = [sys.executable, "-X", "faulthandler", "-c", textwrap.dedent(program), *args]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    return run
