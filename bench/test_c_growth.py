"""The cost of each function, op, kernel or argument must not grow with their number."""

import functools
from pathlib import Path

import pytest

from tests.support import native


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    product = tmp_path_factory.mktemp("growth") / "growth"
    return native.build(Path(__file__).with_name("growth.c"), product, "-O2", *native.TFBUF_FLAGS)


@pytest.mark.parametrize("case", ["functions", "ops", "kernels", "arguments", "lists"])
def test_c_time_for_each_of_many(compare, program, case):
    def seconds(count):
        return float(native.run(program, case, count))

    cases = {f"{count:,}": functools.partial(seconds, count) for count in (50_000, 5_000)}
    compare(cases, measured=True, rounds=5, target=0.4, note="linear if near 1")
