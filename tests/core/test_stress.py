"""Many C threads at work on the same tensors: see programs/stress.cc."""

import pytest

from tests.core.test_tables import PROGRAMS, check
from tests.support import native

STRESS = PROGRAMS / "stress.cc"


@pytest.mark.c_program
def test_threads_share_export_and_drop_the_same_tensors(tmp_path):
    check(native.run_sanitized(STRESS, tmp_path, TFBUF_NUM_THREADS="3"), 4)


@pytest.mark.c_program
def test_threads_register_remove_and_evict_what_others_call(tmp_path):
    check(native.run_sanitized(PROGRAMS / "registries.cc", tmp_path), 2)


@native.without_asan("its allocator can be left locked in a forked child")
def test_a_child_that_is_forked_meanwhile_finds_no_lock_held(tmp_path):
    program = native.build(STRESS, tmp_path / "stress", *native.TFBUF_FLAGS)
    check(native.run(program, TFBUF_NUM_THREADS="3", FORK="1"), 4)
