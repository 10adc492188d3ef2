"""The layering, and the build's guard against code that would never run."""

import re

import pytest

from build_commands.initialisers import reject_initialisers
from tests.support.native import ROOT

# Lowest first. A module may use its own layer and those below it.
LAYERS = [
    "tfbuf_ext.core",
    "tfbuf_ext",
    "tfbuf._",
    "tfbuf.errors",
    "tfbuf.tape",
    "tfbuf.interop",
    "tfbuf.ops",
    "tfbuf.nn",
    "tfbuf.linalg",
    "tfbuf.fft",
    "tfbuf.transforms",
    "tfbuf.io",
    "tfbuf.graph",
    "tfbuf",  # the public API
    "tfbuf.numpy_dispatch",
    "tfbuf.timing",
    "tfbuf.cli",
]
# The registry starts the catalog of built-in ops.
EXCEPTIONS = {("tfbuf_ext.core.ops.op", "tfbuf_ext.core.kernels.catalog")}


def layer_of(module):
    return LAYERS.index(max((layer for layer in LAYERS if module.startswith(layer)), key=len))


def imports_of(path):
    pattern = r"^\s*(?:from (tfbuf[\w.]*) c?import \(?\s*(\w+)|c?import (tfbuf[\w.]*))"
    for package, name, module in re.findall(pattern, path.read_text(), re.M):
        yield module or (f"tfbuf.{name}" if package == "tfbuf" else package)


def test_each_layer_uses_only_those_below_it():
    upward = []
    for package in ("tfbuf", "tfbuf_ext"):
        for path in (ROOT / package).rglob("*.p[yx]*"):
            module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
            if path.suffix == ".pyc" or module.startswith(("tfbuf.__", "tfbuf_ext.__")):
                continue
            for used in imports_of(path):
                if layer_of(used) > layer_of(module):
                    upward.append((module, used))
    assert set(upward) - EXCEPTIONS == set()


@pytest.mark.parametrize(
    "source", ["cdef int x = 64", "cdef int *a, *b = NULL", "cdef int x\nx = 1", "import os"]
)
def test_the_build_rejects_module_level_code_in_the_library(source, tmp_path):
    module = tmp_path / "module.pyx"
    module.write_text('"""Fine."""\ncdef enum:\n    A = 1\ncdef int zeroed\n')
    reject_initialisers(module)
    module.write_text(source + "\n")
    with pytest.raises(Exception, match="never runs"):
        reject_initialisers(module)
