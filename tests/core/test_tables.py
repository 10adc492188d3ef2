"""The tables of C calls in programs/, against their expected values on each runtime."""

from pathlib import Path

import pytest

from tests.support import native

PROGRAMS = Path(__file__).parent / "programs"
# The least number of rows, so that a table cannot pass by stopping early.
SHARED = {"tensors": 500, "eager": 100, "plugins": 40, "functions": 35}


def check(output, least):
    rows = [line.split("\t") for line in output.splitlines()]
    assert [row for row in rows if row[1] != row[2]] == []
    assert len(rows) >= least


@pytest.mark.c_program
@pytest.mark.parametrize(("table", "least"), [*SHARED.items(), ("departures", 140), ("nodes", 70)])
def test_tfbuf_follows_the_table_and_leaks_nothing(table, least, tmp_path):
    check(native.run_sanitized(PROGRAMS / f"{table}.cc", tmp_path, TFBUF_ONLY="1"), least)


@pytest.mark.peers
@pytest.mark.parametrize(("table", "least"), SHARED.items())
def test_one_binary_gives_the_same_on_tensorflow_and_the_drop_in(table, least, tmp_path):
    program = native.build(PROGRAMS / f"{table}.cc", tmp_path / table, *native.portable_flags())
    real = native.run(program, library_path=native.tensorflow_dir())
    check(real, least)
    assert native.run(program, library_path=native.DROP_IN) == real
