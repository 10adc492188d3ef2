"""Files that are read or written while a function is being traced."""

import numpy as np
import pytest

import tfbuf
from tfbuf.errors import FailedPreconditionError

WRITERS = {
    "a.npz": lambda path, w: np.savez(path, w=w),
    "deflated.npz": lambda path, w: np.savez_compressed(path, w=w),
    "swapped.npz": lambda path, w: np.savez(path, w=w.astype(">f8")),
    "a.safetensors": lambda path, w: tfbuf.io.save(path, {"w": w}),
    "a.index": lambda path, w: tfbuf.io.save(path, {"w": w}),
}


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_a_lookup_gives_a_constant_with_the_values_in_the_file(tmp_path, name, mmap):
    # They differ in each case, so that recycled memory cannot hold them by chance.
    weights = np.random.default_rng([mmap, *name.encode()]).random((2, 3))
    WRITERS[name](tmp_path / name, weights)
    with tfbuf.io.load(tmp_path / name, mmap=mmap) as file:
        scaled = tfbuf.function(lambda x: x * file["w"])
        for factor in (1.0, 2.0):
            assert scaled(np.array(factor)).tolist() == (factor * weights).tolist()


@pytest.mark.parametrize("name", ["a.npz", "a.safetensors", "a.index"])
def test_a_traced_value_cannot_be_saved(tmp_path, name):
    with pytest.raises(FailedPreconditionError, match="has no data"):
        tfbuf.function(lambda x: tfbuf.io.save(tmp_path / name, {"x": x}))(np.ones(2))
    assert list(tmp_path.iterdir()) == []
