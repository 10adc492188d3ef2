"""The cache of large blocks."""

import resource
from pathlib import Path

import numpy as np
import pytest

import tfbuf
from tests.support.native import without_asan

pytestmark = without_asan("the cache is off")

MIB = 1 << 20
CAP = 256 * MIB


def allocate(nbytes):
    return tfbuf.asarray(np.broadcast_to(np.uint8(0), nbytes)).compact()


def mapped_bytes():
    return int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()


def test_a_freed_block_is_reused_without_page_faults():
    address = allocate(40 * MIB + 1000).data_ptr()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for extra in range(0, 4000, 1000):
        assert allocate(40 * MIB + extra).data_ptr() == address
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 20


def test_live_blocks_are_distinct():
    tensors = []
    for _ in range(3):
        tensors = tensors[::2] + [allocate(100_000) for _ in range(100)]
        assert len({tensor.data_ptr() for tensor in tensors}) == len(tensors)


def test_the_cache_stays_within_its_cap():
    allocate(MIB)  # the pool's stacks are mapped too
    before = mapped_bytes()
    for size in (70, 80, 90, 100, 110, 270):
        allocate(size * MIB)
        assert mapped_bytes() - before <= CAP + 8 * MIB


def test_the_cache_is_given_back_when_memory_runs_out():
    allocate(200 * MIB)
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (mapped_bytes() + 50 * MIB, limits[1]))
    try:
        assert allocate(150 * MIB).shape == (150 * MIB,)
        with pytest.raises(MemoryError):
            allocate(1024 * MIB)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
