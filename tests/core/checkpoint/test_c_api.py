"""The C calls for checkpoints and protos, on tfbuf and on real TensorFlow."""

import pytest

from tests.core.test_tables import PROGRAMS, check
from tests.support import checkpoints, native


@pytest.fixture
def prefix(tmp_path):
    return checkpoints.sample(shards=2).write(tmp_path / "sample")


@pytest.mark.c_program
def test_tfbuf_follows_the_table_and_leaks_nothing(prefix, tmp_path):
    rows = native.run_sanitized(PROGRAMS / "files.cc", tmp_path, "-DTFBUF_ONLY", CHECKPOINT=prefix)
    check(rows, 36)


@pytest.mark.peers
def test_one_binary_gives_the_same_on_tensorflow_and_the_drop_in(prefix, tmp_path):
    program = native.build(PROGRAMS / "files.cc", tmp_path / "files", *native.portable_flags())
    real = native.run(program, library_path=native.tensorflow_dir(), CHECKPOINT=prefix)
    check(real, 18)
    assert native.run(program, library_path=native.DROP_IN, CHECKPOINT=prefix) == real
