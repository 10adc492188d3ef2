"""`tfbuf/tfbuf.hpp`, and the examples in C++ and Rust that need no Python headers."""

import ctypes
import shlex
import shutil
import sys

import numpy as np
import pytest

import tfbuf
from tests.support.native import ROOT, TFBUF_FLAGS, build, run, run_sanitized
from tests.support.producers import device_producer
from tfbuf._paths import link_flags
from tfbuf_ext.bindings.base.dtypes import all_dtypes

STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-pedantic", "-Werror"]


@pytest.mark.c_program
def test_the_cpp_types(tmp_path):
    printed = run_sanitized(ROOT / "tests/core/programs/cpp_types.cc", tmp_path, *STRICT)
    assert set(printed.splitlines()) == {f"{dtype.code} {dtype.name}" for dtype in all_dtypes()}


def test_the_ring_buffer_in_one_process(tmp_path):
    folder = ROOT / "examples/ring_buffer"
    library = build(folder / "camera.cpp", tmp_path / "libcamera.so", *STRICT, *TFBUF_FLAGS)
    assert run(sys.executable, folder / "one_process.py", library).splitlines() == [
        "shape (1080, 1920, 3), strides (5888, 3, 1)",
        "60 frames through 4 slots, with 0 copies",
        "the crop still shows frame 0",
    ]


@pytest.fixture(scope="module")
def rust_library(tmp_path_factory):
    if shutil.which("rustc") is None:
        pytest.skip("needs rustc")
    product = tmp_path_factory.mktemp("rust") / "libcolumns.so"
    flags = ["--edition=2021", "--crate-type=cdylib", f"-Clink-args={shlex.join(link_flags())}"]
    run("rustc", *flags, ROOT / "examples/rust/columns.rs", "-o", product, LD_PRELOAD="")
    return product


def test_the_rust_example(rust_library):
    printed = run(sys.executable, ROOT / "examples/rust/with_ctypes.py", rust_library)
    assert printed == "[12.0, 18.0] with 0 copies\n"


def test_the_rust_example_checks_its_argument_and_frees_its_result(rust_library):
    column_sums = ctypes.CDLL(rust_library).column_sums
    column_sums.argtypes, column_sums.restype = [ctypes.c_void_p] * 2, ctypes.c_void_p
    for source in (np.ones(3), np.ones((2, 2), np.float32), device_producer()):
        assert column_sums(tfbuf.asarray(source).to_handle(), None) is None
    result = column_sums(tfbuf.asarray(np.eye(3)[::-1, 1:]).to_handle(), None)
    assert tfbuf.from_c(result, own=True).tolist() == [1, 1]
