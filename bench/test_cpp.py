"""Arrays into and out of a C++ function, against nanobind's `ndarray`."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.extensions import build_extension, load_extension, nanobind_flags


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    product = tmp_path_factory.mktemp("arrays") / "arrays.so"
    # As nanobind's own release build.
    flags = [
        "-O3",
        "-DNDEBUG",
        "-DNB_COMPACT_ASSERTIONS",
        "-fno-stack-protector",
        *nanobind_flags(),
    ]
    build_extension(Path(__file__).with_name("arrays.cpp"), product, *flags)
    return vars(load_extension("arrays", product)) | {"matrix": np.ones((4, 4), np.float32)}


def test_cpp_argument(compare, names):
    calls = {peer: f"take_with_{peer}(matrix)" for peer in ("tfbuf", "nanobind")}
    assert [eval(call, names) for call in calls.values()] == [1, 1]
    compare(calls, names=names, target=1.5)


def test_cpp_result(compare, names):
    calls = {peer: f"return_with_{peer}()" for peer in ("tfbuf", "nanobind")}
    np.testing.assert_array_equal(*(eval(call, names) for call in calls.values()), strict=True)
    compare(calls, names=names, target=2)
