"""`tfbuf/foreign.h`, in source files that include TensorFlow's headers too."""

import shutil

import pytest

from tests.support import native
from tfbuf._paths import compile_flags, link_flags

PROGRAM = native.ROOT / "tests" / "core" / "programs" / "foreign.c"
EXAMPLE = native.ROOT / "examples" / "c" / "beside_tensorflow.c"
PRINTS = {PROGRAM: "6 releases\n", EXAMPLE: "-1 -3 -5, shared\n"}


@pytest.mark.parametrize("source", PRINTS, ids=lambda path: path.name)
def test_with_the_drop_in_standing_for_tensorflow(source, tmp_path):
    flags = ["-DTFBUF_TENSORFLOW_NAMES", *link_flags(tensorflow=True)]
    assert native.run_sanitized(source, tmp_path, *flags) == PRINTS[source]


@pytest.mark.peers
@pytest.mark.parametrize(
    ("source", "order"),
    [(PROGRAM, 1), (EXAMPLE, 1), (EXAMPLE, -1)],
    ids=["checks", "last", "first"],
)
def test_with_tensorflow_in_either_link_order(source, order, tmp_path):
    real = native.tensorflow_dir()
    theirs = [f"-I{real}/include", f"-L{real}", f"-Wl,-rpath,{real}"]
    theirs += ["-l:libtensorflow_cc.so.2", "-l:libtensorflow_framework.so.2"]
    if shutil.which("ld.gold"):
        theirs.append("-fuse-ld=gold")  # many times faster on libraries this large
    first, second = [theirs, [*compile_flags(), *link_flags()]][::order]
    program = native.build(source, tmp_path / "program", "-Wall", "-Werror", *first, *second)
    assert native.run(program) == PRINTS[source]
