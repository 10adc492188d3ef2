"""Exchange with the oldest release of each framework. `make test-oldest-peers` installs them."""

import re
from importlib import import_module

import jax
import numpy as np
import pytest
import tensorflow as tf
import torch

import tfbuf
from tests.bindings.exchange import test_torch_memory
from tests.interop import test_matrix as matrix
from tests.support.frameworks import TARGETS, sample
from tests.support.native import ROOT
from tfbuf.interop.versions import OLDEST

jax.config.update("jax_enable_x64", True)

MISSING = {
    "jax": {"float4_e2m1fn"},
    "tensorflow": {"int2", "uint2", "float4_e2m1fn", *matrix.FLOAT8}
    - {"float8_e4m3fn", "float8_e5m2"},
}


def test_these_are_the_releases_that_the_manual_and_the_code_name():
    manual = (ROOT / "docs/platforms.md").read_text()
    stated = dict(re.findall(r"^\| `(\w+)` \| (\d[\d.]*) \|", manual, re.M))
    assert set(stated) == {*OLDEST, "ml_dtypes", "numpy"}
    for name, version in stated.items():
        assert re.match(r"\d+\.\d+\.\d+", import_module(name).__version__)[0] == version
    assert {name: ".".join(map(str, OLDEST[name])) for name in OLDEST}.items() <= stated.items()


@pytest.fixture(autouse=True)
def older_expectations(monkeypatch):
    """The matrix, changed in just the ways that the manual lists."""
    monkeypatch.setitem(matrix.SHARED_DTYPES, "jax", matrix.COMMON)
    monkeypatch.setitem(
        matrix.COPIED_LAYOUTS, "jax", matrix.COPIED_LAYOUTS["jax"] | {"transposed", "permuted"}
    )
    for target, missing in MISSING.items():
        narrow = [name for name in matrix.FLOAT8 + matrix.SUB_BYTE if name not in missing]
        monkeypatch.setitem(matrix.COPIED_DTYPES, target, narrow)
    make_source, values_after_an_op = matrix.make_source, matrix.values_after_an_op

    def make_source_if_it_has_the_dtype(source, values):
        return None if values.dtype.name in MISSING.get(source, ()) else make_source(source, values)

    def values_after_any_op_that_it_has(array, target):
        if target == "jax" and array.dtype.name in matrix.SUB_BYTE:
            return np.array(array)
        return values_after_an_op(array, target)

    monkeypatch.setattr(matrix, "make_source", make_source_if_it_has_the_dtype)
    monkeypatch.setattr(matrix, "values_after_an_op", values_after_any_op_that_it_has)


test_every_layout_and_dtype = matrix.test_every_layout_and_dtype
test_the_owner_is_released_once_and_not_early = matrix.test_the_owner_is_released_once_and_not_early
test_round_trips_build_no_chain = matrix.test_round_trips_build_no_chain
test_our_own_memory_comes_back = (
    matrix.test_our_own_memory_comes_back_from_torch_as_the_same_storage
)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("take", test_torch_memory.IMPORTS.values(), ids=test_torch_memory.IMPORTS)
def test_torch_cannot_free_what_we_share(take):
    test_torch_memory.test_shared_memory_survives(torch, take)


def test_torch_trains_saves_and_loads(run_python):
    test_torch_memory.test_training_and_saving_go_on(torch)
    test_torch_memory.test_a_loader_with_workers_goes_on(run_python)
    test_torch_memory.test_no_dtype_is_retyped(torch)


def test_torch_moves_foreign_memory_only_once_we_have_let_go():
    source = torch.from_numpy(np.ones(4))
    tensor = tfbuf.asarray(source)
    with pytest.raises(RuntimeError, match="share a clone"):
        source.share_memory_()
    del tensor
    assert source.share_memory_().is_shared()


@pytest.mark.parametrize("target", TARGETS)
def test_a_tensorflow_variable(target):
    values = sample("float32")
    matrix.check_values(tfbuf.to(tf.Variable(values), target), values, target)


def test_tensorflows_strings_and_messages():
    assert tfbuf.asarray(tfbuf.to([b"a\0", b""], "tensorflow")).tolist() == [b"a\0", b""]
    assert tfbuf.io.from_proto(tf.io.serialize_tensor([1, 2])).tolist() == [1, 2]
