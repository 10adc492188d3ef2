"""Every fenced example in the README and the docs runs, and prints what its page says."""

import ctypes
import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import tfbuf
from tests.support.native import DROP_IN, ROOT, TFBUF_FLAGS, build, run, without_asan
from tests.support.pages import PAGES, blocks, fenced
from tfbuf._paths import compile_flags

NEEDS_A_PEER = re.compile(r"^\s*(import|from) (torch|jax|tensorflow|pyarrow|scipy|sklearn)", re.M)
# Their shell blocks call make, and have tests of their own.
MAKE_PAGES = ["README.md", "performance.md"]


def python_pages():
    for page in PAGES:
        if any(blocks(page, language) for language in ("python", "text", "console")):
            needs_a_peer = NEEDS_A_PEER.search("\n".join(blocks(page, "python")))
            yield pytest.param(page, marks=[pytest.mark.peers] if needs_a_peer else [])


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """Runs a script where `python` and `tfbuf` are the ones under test, beside the examples."""
    commands = tmp_path / "bin"
    commands.mkdir()
    for name, words in (("python", ""), ("tfbuf", "-m tfbuf")):
        (commands / name).write_text(
            f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {words} "$@"\n'
        )
        (commands / name).chmod(0o755)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{commands}:{os.environ['PATH']}")

    def run_script(script):
        done = subprocess.run(
            ["sh", "-e", "-c", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    return run_script


def test_no_block_is_left_out():
    found = [(page, language) for page in PAGES for language, _ in fenced(page)]
    assert [entry for entry in found if entry[1] not in ("python", "text", "sh", "console")] == [
        ("CONTRIBUTING.md", "py"),
        ("architecture.md", ""),
        ("architecture.md", ""),  # a map of the tree
        ("c-api.md", "c"),
        ("c-api.md", "c"),
        ("native-code.md", "cpp"),
        ("native-code.md", "cpp"),
        ("native-code.md", "c"),
        ("native-code.md", "py"),
        ("native-code.md", "cmake"),
    ]


@pytest.mark.parametrize("page", list(python_pages()))
def test_python_and_what_follows_from_it(page, run_python, shell):
    printed = run_python("\n".join(blocks(page, "python")))
    assert "Traceback" not in printed
    for output in blocks(page, "text"):
        assert output in printed
    for session in blocks(page, "console"):
        for exchange in re.split(r"^\$ ", session, flags=re.M)[1:]:
            command, output = exchange.split("\n", 1)
            assert shell(command) == output


def test_ci_runs_the_readme_commands():
    commands = [
        line.partition("#")[0].strip() for line in blocks("README.md", "sh")[0].splitlines()
    ]
    steps = [line.partition(" ARGS=")[0] for line in (ROOT / ".ci/run").read_text().splitlines()]
    assert commands and set(commands) <= set(steps)


@without_asan("it only runs compilers, and programs that other tests cover")
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh") and p not in MAKE_PAGES])
def test_shell(page, shell, tmp_path):
    if page == "c-api.md":
        (tmp_path / "PREFIX").symlink_to(Path(tfbuf.get_include()).parent)
        no_run_path = [*compile_flags(tensorflow=True), f"-L{DROP_IN}", "-ltensorflow_framework"]
        build(ROOT / "examples/c/eager.c", tmp_path / "program", *no_run_path)
    for line in "".join(blocks(page, "sh")).splitlines():
        # One at a time, as `sh -e` overlooks a failure on the left of `&&`.
        shell(line)


@pytest.mark.peers
def test_the_benchmark_commands(shell, tmp_path):
    """On one case, and into a scratch folder."""
    make, plot = blocks("performance.md", "sh")[0].splitlines()
    arguments = re.fullmatch(r'make bench ARGS="(.*)"', make)[1]
    for folder in ("build", "docs"):
        (tmp_path / folder).mkdir()
    (tmp_path / "bench").symlink_to(ROOT / "bench")
    shell(f"python -m pytest -q {ROOT}/bench -p no:cacheprovider -k 'test_hot and add' {arguments}")
    shell(plot.removeprefix(".venv/bin/"))
    (case,) = json.loads(Path("build/bench.json").read_text())["benchmarks"]
    assert case["name"].removeprefix("test_") in Path("docs/performance.svg").read_text()


def build_around(block, source, product, *flags):
    """The source includes the block as "block.h"."""
    (product.parent / "block.h").write_text(block)
    flags = [f"-I{product.parent}", "-Wall", "-Werror", *flags, *TFBUF_FLAGS]
    return build(Path(__file__).parent / "around" / source, product, *flags)


def test_running_a_function_from_c(tmp_path):
    trace = tfbuf.function(lambda x: x * x + 1).trace(np.array(3, np.float32))
    (tmp_path / "function.pb").write_bytes(trace.export("my_function"))
    program = build_around(blocks("c-api.md", "c")[0], "function.c", tmp_path / "program")
    assert run(program, tmp_path / "function.pb") == "10\n"


def test_reading_a_checkpoint_from_c(tmp_path, monkeypatch):
    (tmp_path / "model/variables").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    tfbuf.io.save("model/variables/variables.index", {"a": np.ones(3), "b": np.ones(2, np.int8)})
    program = build_around(blocks("c-api.md", "c")[1], "checkpoint.c", tmp_path / "program")
    assert run(program) == "24\n2\n"


def test_the_extension_function(tmp_path):
    (block,) = blocks("native-code.md", "c")
    headers = f"-I{sysconfig.get_path('include')}"
    call = ctypes.PyDLL(build_around(block, "extension.c", tmp_path / "clear.so", headers)).call
    call.argtypes, call.restype = [ctypes.py_object], ctypes.py_object
    array = np.ones(3)
    assert call(array).data_ptr() == array.ctypes.data
    assert array.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("language", "index", "source"),
    [
        ("cpp", 0, "nanobind/native.cpp"),
        ("cpp", 1, "ring_buffer/camera.cpp"),
        ("py", 0, "pybind11/setup.py"),
        ("cmake", 0, "nanobind/CMakeLists.txt"),
    ],
)
def test_an_excerpt_is_from_an_example_that_other_tests_build(language, index, source):
    assert blocks("native-code.md", language)[index] in (ROOT / "examples" / source).read_text()


def test_adding_an_op(run_python):
    (block,) = blocks("CONTRIBUTING.md", "py")
    use = "tfbuf.check_gradients(cbrt, np.array([0.5, -8.0]))\nprint(cbrt([-8.0]))"
    family = "import tfbuf\nfrom tfbuf.ops.arithmetic import Elementwise, Tensor, TensorLike, np"
    assert run_python(f"{family}\n{block}\n{use}") == "[-2.]\n"
