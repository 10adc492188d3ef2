"""Each allocation in the main C paths fails in turn: see programs/no_memory.cc."""

from tests.core.test_tables import PROGRAMS, check
from tests.support import checkpoints, native


def test_each_failure_gives_an_error_leaks_nothing_and_can_be_retried(tmp_path):
    prefix = checkpoints.sample(shards=2).write(tmp_path / "sample")
    check(native.run_sanitized(PROGRAMS / "no_memory.cc", tmp_path, CHECKPOINT=prefix), 23)
