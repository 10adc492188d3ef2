"""Building and running C and C++ against libtfbuf.so, the drop-in or real TensorFlow."""

import importlib.util
import os
import shlex
import subprocess
from pathlib import Path

from tfbuf._paths import compile_flags, library_dir, link_flags

ROOT = Path(__file__).resolve().parents[2]
DROP_IN = library_dir(tensorflow=True)
TFBUF_FLAGS = [*compile_flags(tensorflow=True), *link_flags()]
DROP_IN_FLAGS = [*compile_flags(tensorflow=True), *link_flags(tensorflow=True)]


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
    run(*compiler, *shared, "-pthread", source, "-o", product, *flags)
    return product
