"""Building and running C and C++ against libtfbuf.so, the drop-in or real TensorFlow."""

import ctypes
import importlib.util
import os
import shlex
import subprocess
from pathlib import Path

import pytest

from tfbuf._paths import compile_flags, library_dir, link_flags

ROOT = Path(__file__).resolve().parents[2]
DROP_IN = library_dir(tensorflow=True)
TFBUF_FLAGS = [*compile_flags(tensorflow=True), *link_flags()]
DROP_IN_FLAGS = [*compile_flags(tensorflow=True), *link_flags(tensorflow=True)]
UNDER_ASAN = "asan" in os.environ.get("LD_PRELOAD", "")


def without_asan(why):
    return pytest.mark.skipif(UNDER_ASAN, reason=f"not under AddressSanitizer: {why}")


def load_library():
    """The copy that the bindings use, with signatures that the caller alone sets."""
    return ctypes.CDLL(str(library_dir() / "libtfbuf.so"))


def tensorflow_dir():
    return Path(importlib.util.find_spec("tensorflow").origin).parent


def portable_flags():
    """TensorFlow's own headers, and its SONAMEs with no run path: the library path picks a runtime.

    The names come from the drop-in, because the real libraries take many seconds to link against.
    """
    libraries = ["-l:libtensorflow_cc.so.2", "-l:libtensorflow_framework.so.2"]
    return [f"-I{tensorflow_dir()}/include", f"-L{DROP_IN}", "-Wl,--no-as-needed", *libraries]


def run(*command, library_path=None, **variables):
    """Returns what the command printed, and fails with all of its output unless it succeeds."""
    environment = os.environ | variables
    if library_path is not None:
        environment["LD_LIBRARY_PATH"] = str(library_path)
    done = subprocess.run(
        list(map(str, command)), env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, f"exit {done.returncode}\n{done.stdout[-2000:]}\n{done.stderr}"
    return done.stdout


def build(source, product, *flags):
    if Path(source).suffix == ".c":
        compiler = [*shlex.split(os.environ.get("CC", "cc")), "-std=c99"]
    else:
        compiler = [*shlex.split(os.environ.get("CXX", "c++")), "-std=c++17"]
    shared = ["-shared", "-fPIC"] if Path(product).suffix == ".so" else []
    run(*compiler, *shared, "-pthread", source, "-o", product, *flags, LD_PRELOAD="")
    return product


def run_sanitized(source, folder, *flags, **variables):
    """Builds and runs a program that must leak nothing. `make sanitize` asks for more checks."""
    sanitizers = os.environ.get("TFBUF_TEST_SANITIZERS", "leak")
    flags = [*TFBUF_FLAGS, *flags, "-g1", f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all"]
    program = build(source, folder / source.stem, *flags, "-Wl,--enable-new-dtags")
    options = {f"{name}SAN_OPTIONS": "allocator_may_return_null=1" for name in "ALT"}
    library_path = os.environ.get("TFBUF_TEST_LIBRARY")
    return run(program, library_path=library_path, LD_PRELOAD="", **options, **variables)
