"""The order of the folders, the lack of cycles, and the build's guard against dead code."""

import posixpath
import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

import pytest

from build_commands.initialisers import reject_initialisers
from tests.support.native import ROOT


def folders(parent, names):
    return [f"{parent}/{name}" for name in names.split()]


# Lowest first. A file may use its own layer and those before it. Some folders do not exist yet.
LAYERS = [
    "tfbuf_ext/include",
    *folders("tfbuf_ext", "former_modules __init__"),
    *folders("tfbuf_ext/core", "base simd tensor shared proto files checkpoint ops kernels"),
    *folders("tfbuf_ext/core", "graph passes runtime plugins eager session"),
    *folders("tfbuf_ext/bindings", "base tensor exchange ops tape graph io"),
    "tfbuf_ext/bindings/__init__",  # which loads the bindings that `Tensor` needs
    "tfbuf/_private",  # the modules beside __init__.py whose names begin with an underscore
    *folders("tfbuf", "errors tape interop shared ops linalg fft random nn"),
    *folders("tfbuf", "transforms io graph models"),
    "tfbuf/__init__",  # the public API
    *folders("tfbuf", "numpy_dispatch timing serving cli __main__"),
]
# The public API names these for type checkers, and loads them only when they are first used.
LAZY_USES = {("tfbuf/__init__", "tfbuf/timing/__init__")}

# Indented lines count too, so a late import or one for type checkers is a use like any other.
FROM_IMPORT = re.compile(r"^ *from (tfbuf[\w.]*|\.[\w.]*) c?import (\([^)]*\)|.*)", re.M)
PLAIN_IMPORT = re.compile(r"^ *c?import (tfbuf[\w.]*)", re.M)
INCLUDE = re.compile(r'^ *(?:# *include|cdef extern from) ["<]([^">]+)[">]', re.M)


def read_sources(*suffixes):
    paths = [*(ROOT / "tfbuf").rglob("*"), *(ROOT / "tfbuf_ext").rglob("*")]
    return {
        path.relative_to(ROOT).as_posix(): path.read_text()
        for path in paths
        if path.suffix in suffixes
    }


@pytest.fixture(scope="module")
def sources():
    return read_sources(".py", ".pyx", ".pxd", ".h", ".cpp")


def module_of(path):
    """A .pyx, its .pxd and its .pyi are one module. A C or C++ file is one by itself."""
    return re.sub(r"\.(py|pyx|pxd|pyi)$", "", path)


def layer_of(module):
    parts = module.split("/")
    if re.fullmatch(r"tfbuf/_[a-z]\w*", module):
        return "tfbuf/_private"
    for layer in ("/".join(parts[:2]), "/".join(parts[:3])):
        if layer in LAYERS:
            return layer
    pytest.fail(f"{module} is in no layer: add its folder to LAYERS")


def part_of(module):
    """The core, the bindings and the Python package count 0, 1 and 2."""
    return 2 if module.startswith("tfbuf/") else int(module.startswith("tfbuf_ext/bindings/"))


def imports_of(path, text, modules):
    def find(dotted_name):
        stem = dotted_name.replace(".", "/")
        return next((name for name in (stem, f"{stem}/__init__") if name in modules), None)

    # Each is a module, or else a name in one.
    imported = [(name, name) for name in PLAIN_IMPORT.findall(text)]
    for package, names in FROM_IMPORT.findall(text):
        assert not package.startswith("."), f"{path} has a relative import"
        for name in re.findall(r"(\w+|\*)(?: as \w+)?", re.sub("#.*", "", names)):
            imported.append((f"{package}.{name}", package))
    for name, package in imported:
        found = find(name) or find(package)
        assert found, f"{path} imports {package}, which does not exist"
        yield found


def includes_of(path, text, modules):
    """Those of our own headers."""
    roots = (posixpath.dirname(path), "tfbuf_ext", "tfbuf_ext/include")
    for name in INCLUDE.findall(text):
        for root in roots:
            if (header := posixpath.normpath(f"{root}/{name}")) in modules:
                yield header
                break


def all_uses(sources):
    """Pairs of a module and another that it imports, cimports or includes."""
    modules = set(map(module_of, sources))
    return {
        (module_of(path), used)
        for path, text in sources.items()
        for used in (*imports_of(path, text, modules), *includes_of(path, text, modules))
        if used != module_of(path)
    }


def checked_uses(sources):
    return all_uses(sources) - LAZY_USES


def upward_uses(sources):
    return {
        (user, used)
        for user, used in checked_uses(sources)
        if LAYERS.index(layer_of(used)) > LAYERS.index(layer_of(user))
    }


def find_cycle(sources):
    """The modules of one cycle, or None."""
    graph = defaultdict(list)
    for user, used in sorted(checked_uses(sources)):
        graph[user].append(used)
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return set(error.args[1])
    return None


def test_each_layer_uses_only_those_below_it(sources):
    assert upward_uses(sources) == set()


def test_no_modules_form_a_cycle(sources):
    assert find_cycle(sources) is None


def test_neither_code_nor_stubs_reach_from_the_core_to_the_bindings_or_on_to_tfbuf(sources):
    # Within the bindings a stub may name a higher class, such as that of a method's result.
    uses = all_uses(sources | read_sources(".pyi"))
    assert {(user, used) for user, used in uses if part_of(used) > part_of(user)} == set()


def planted(sources, path, line):
    return {**sources, path: f"{sources[path]}\n{line}\n"}


@pytest.mark.parametrize(
    ("path", "line", "used"),
    [
        ("tfbuf/tape/variable.py", "    from tfbuf.ops import logic", "tfbuf/ops/logic"),
        ("tfbuf/_text.py", "import tfbuf", "tfbuf/__init__"),
        (
            "tfbuf_ext/bindings/tensor/tensor.pxd",
            "from tfbuf_ext.bindings.ops.views cimport (\n    duplicate\n)",
            "tfbuf_ext/bindings/ops/views",
        ),
        (
            "tfbuf_ext/core/base/pool.pyx",
            'cdef extern from "core/simd/target.h":',
            "tfbuf_ext/core/simd/target.h",
        ),
        (
            "tfbuf_ext/core/simd/copy.cpp",
            '#include "core/tensor/dtype_table.h"',
            "tfbuf_ext/core/tensor/dtype_table.h",
        ),
    ],
)
def test_a_planted_upward_use_is_found(sources, path, line, used):
    assert upward_uses(planted(sources, path, line)) == {(module_of(path), used)}


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("tfbuf/ops/basic_keys.py", "    from tfbuf.ops.indexing import ARRAY"),
        ("tfbuf_ext/core/base/locks.pxd", "from tfbuf_ext.core.base.pool cimport Task"),
        ("tfbuf_ext/core/simd/target.h", '#include "core/simd/vec.h"'),
    ],
)
def test_a_planted_cycle_within_one_folder_is_found(sources, path, line):
    assert module_of(path) in find_cycle(planted(sources, path, line))


def test_a_folder_with_no_place_in_the_order_is_refused(sources):
    with pytest.raises(pytest.fail.Exception, match="in no layer"):
        upward_uses({**sources, "tfbuf/new/module.py": "import tfbuf.errors"})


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
