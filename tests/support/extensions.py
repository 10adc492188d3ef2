"""Building Python extensions against tfbuf's headers, with nanobind or pybind11."""

import importlib
import importlib.util
import sysconfig
from pathlib import Path

from tests.support.native import TFBUF_FLAGS, build


def nanobind_flags():
    """With nanobind's own sources, which it leaves to each project to compile."""
    folder = Path(importlib.import_module("nanobind").__file__).parent
    includes = [f"-isystem{folder}/include", f"-isystem{folder}/ext/robin_map/include"]
    return [*includes, "-fno-strict-aliasing", folder / "src/nb_combined.cpp"]


def pybind11_flags():
    return [f"-isystem{importlib.import_module('pybind11').get_include()}"]


def build_extension(source, product, *flags):
    python = f"-isystem{sysconfig.get_path('include')}"
    return build(source, product, "-fvisibility=hidden", python, *flags, *TFBUF_FLAGS)


def load_extension(name, path):
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
