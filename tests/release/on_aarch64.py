"""The cross-compiled C library under qemu-user. `make test-aarch64` builds it and runs this."""

import subprocess

import numpy as np
import pytest

import tfbuf
from tests.core import test_building, test_tables
from tests.core.kernels.test_differential import CASES, difference, tfbuf_outcome
from tests.support import native
from tests.support.cases import arguments, as_array, compact, tfbuf_dtype
from tfbuf._paths import compile_flags

LIBRARIES = native.ROOT / "build" / "cross" / "tfbuf_ext" / "lib"
QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]


def build(source, folder, library=LIBRARIES / "libtfbuf.so"):
    flags = [*compile_flags(tensorflow=True), library, f"-Wl,-rpath,{library.parent}"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CC", "aarch64-linux-gnu-gcc")
        patch.setenv("CXX", "aarch64-linux-gnu-g++")
        return [*QEMU, native.build(source, folder / source.stem, *flags)]


@pytest.mark.parametrize(("table", "least"), [*test_tables.SHARED.items(), ("departures", 140)])
def test_the_table_of_c_calls(table, least, tmp_path):
    program = build(test_tables.PROGRAMS / f"{table}.cc", tmp_path)
    test_tables.check(native.run(*program, TFBUF_ONLY="1"), least)


def test_another_floating_point_mode(tmp_path):
    program = build(test_tables.PROGRAMS / "host_state.cc", tmp_path)
    test_tables.check(native.run(*program, "traps"), 5)


@pytest.mark.parametrize(
    ("name", "library"),
    [("tensors", "libtfbuf.so"), ("eager", "drop_in/libtensorflow_framework.so.2")],
)
def test_the_example(name, library, tmp_path):
    program = build(test_building.EXAMPLES / f"{name}.c", tmp_path, LIBRARIES / library)
    assert native.run(*program) == test_building.PRINTS[name]


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    return build(native.ROOT / "tests" / "release" / "replay.cc", tmp_path_factory.mktemp("replay"))


def commands_for(call):
    yield f"op {call.op}"
    inputs, attrs = arguments(call, lambda x: tfbuf.io.to_proto(compact(x)).hex(), tfbuf_dtype)
    for value in inputs:
        yield f"inputs {' '.join(value)}" if isinstance(value, list) else f"input {value}"
    for name, value in attrs.items():
        if isinstance(value, tfbuf.DType):
            yield f"type {name} {value.code}"
        elif isinstance(value, str):
            yield f"str {name} {value}"
        else:
            yield f"{type(value).__name__} {name} {' '.join(map(str, np.int64(value).flat))}"
    yield "execute"


def outcome_of(line):
    code, *outputs = line.split()
    return int(code) or [as_array(tfbuf.io.from_proto(bytes.fromhex(each))) for each in outputs]


@pytest.mark.parametrize("op", sorted(CASES))
def test_the_op_agrees_with_this_machine(op, replay):
    """On the cases, and within the bounds, by which this machine is compared with TensorFlow."""
    script = "".join(f"{command}\n" for call in CASES[op] for command in commands_for(call))
    printed = subprocess.check_output(replay, input=script, text=True, timeout=300)
    problems = [
        f"{call}: {problem}"
        for call, line in zip(CASES[op], printed.splitlines(), strict=True)
        if (problem := difference(call, outcome_of(line), tfbuf_outcome(call, compact)))
    ]
    assert not problems, "\n".join(problems[:10])
