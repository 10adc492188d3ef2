"""An extension that is built in one environment, and runs in another."""

import re
import shutil
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import numpy as np
import pytest

import tfbuf
from tests.support.native import ROOT, run, without_asan
from tfbuf._paths import cmake_dir
from tfbuf.cli import main

pytestmark = without_asan("it only runs build tools")

PACKAGES = Path(tfbuf.__file__).parents[1]
CMAKE = shutil.which("cmake", path=Path(sys.executable).parent) or "cmake"
SOURCE = '#include "tfbuf/c_api.h"\nsize_t size(void) { return TF_DataTypeSize(TF_FLOAT); }\n'


def check_finds_the_library_beside_it(extension, site_packages):
    assert str(PACKAGES) not in run("readelf", "--dynamic", extension)
    (site_packages / "tfbuf_ext").symlink_to(PACKAGES / "tfbuf_ext")
    (found,) = re.findall(r"libtfbuf\.so => (\S+)", run("ldd", extension, library_path=""))
    assert found.startswith(str(site_packages))


@pytest.mark.parametrize("name", ["alone", "outer.inner._native"])
def test_the_helper_for_setuptools(name, tmp_path):
    (tmp_path / "a.c").write_text(SOURCE)
    (tmp_path / "setup.py").write_text(
        "import setuptools, tfbuf\n"
        f"options = tfbuf.extension_options({name!r})\n"
        f"setuptools.setup(ext_modules=[setuptools.Extension({name!r}, ['a.c'], **options)])\n"
    )
    run("env", "-C", tmp_path, sys.executable, "setup.py", "build_ext", "--build-lib=site")
    (extension,) = tmp_path.glob("site/**/*.so")
    check_finds_the_library_beside_it(extension, tmp_path / "site")


@pytest.mark.parametrize(
    ("name", "error"), [("", ValueError), ("a/b", ValueError), (".a", ValueError), (1, TypeError)]
)
def test_the_helper_for_setuptools_refuses_what_names_no_module(name, error):
    with pytest.raises(error, match="name"):
        tfbuf.extension_options(name)


def configure(folder, language, commands):
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.19)\nproject(p {language})\n{commands}\n"
    )
    found_in = run(sys.executable, "-m", "tfbuf", "config", "--cmakedir").strip()
    return run(CMAKE, "-S", folder, "-B", folder / "build", f"-Dtfbuf_DIR={found_in}")


@pytest.mark.parametrize("destination", ["", "DESTINATION outer/inner"])
def test_the_helper_for_cmake(destination, tmp_path):
    (tmp_path / "a.c").write_text(SOURCE)
    commands = "find_package(tfbuf 0.1 REQUIRED)\nadd_library(a MODULE a.c)\n"
    configure(tmp_path, "C", f"{commands}tfbuf_link_extension(a {destination})")
    run(CMAKE, "--build", tmp_path / "build")
    run(CMAKE, "--install", tmp_path / "build", "--prefix", tmp_path / "site")
    (extension,) = tmp_path.glob("site/**/*.so")
    check_finds_the_library_beside_it(extension, tmp_path / "site")


@pytest.mark.parametrize("arguments", ["DESTINATION /usr", "DESTINATION ../a", "DESTINATION", "x"])
def test_the_helper_for_cmake_refuses_a_bad_destination(arguments, tmp_path):
    with pytest.raises(AssertionError, match=r"usage: |must be a folder inside"):
        configure(tmp_path, "NONE", f"find_package(tfbuf)\ntfbuf_link_extension(a {arguments})")


def test_cmake_obeys_a_range_of_versions(tmp_path):
    now = tfbuf.__version__
    found = {f"0.0.1...{now}": 1, f"0.0.1...<{now}": 0, "0.0.1...0.0.2": 0, f"{now}...<999": 1}
    commands = "".join(
        f'find_package(tfbuf {versions} QUIET PATHS "{cmake_dir()}")\n'
        'message(STATUS "found: ${tfbuf_FOUND}")\n'
        for versions in found
    )
    printed = configure(tmp_path, "NONE", commands)
    assert list(map(int, re.findall(r"found: (\d)", printed))) == list(found.values())


def test_cmakedir_does_not_mix_with_flags(capsys):
    assert main(["config", "--cmakedir", "--libs"]) != 0
    assert "cannot go with" in capsys.readouterr().err


def write_entry_points(folder):
    """As installing tfbuf would. scikit-build-core finds the CMake package through one of them."""
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    record = folder / "tfbuf-0.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: tfbuf\nVersion: 0\n")
    with open(record / "entry_points.txt", "w") as file:
        for group, entries in groups.items():
            print(f"[{group}]", *map(" = ".join, entries.items()), sep="\n", file=file)


@pytest.mark.slow
@pytest.mark.parametrize("example", ["nanobind", "pybind11"])
def test_a_wheel_runs_in_another_environment(example, tmp_path):
    project = shutil.copytree(ROOT / "examples" / example, tmp_path / "project")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    write_entry_points(tmp_path / "metadata")
    search_path = f"{PACKAGES}:{tmp_path}/metadata"
    run(*pip, "wheel", *offline, "-w", tmp_path, project, PYTHONPATH=search_path)
    shutil.rmtree(project)

    other = tmp_path / "other"
    venv.create(other, symlinks=True)
    site_packages = Path(sysconfig.get_path("platlib", "venv", {"platbase": other}))
    for package in ("tfbuf", "tfbuf_ext"):
        shutil.copytree(PACKAGES / package, site_packages / package)
    for part in Path(np.__file__).parents[1].glob("numpy*"):
        (site_packages / part.name).symlink_to(part)
    python = other / "bin/python"
    run(*pip, "--python", python, "install", *offline, *tmp_path.glob("*.whl"), PYTHONPATH="")

    (extension,) = site_packages.glob("images/*.so")
    assert str(PACKAGES) not in run("readelf", "--dynamic", extension)
    assert f"libtfbuf.so => {site_packages}" in run("ldd", extension, library_path="")
    program = (
        "import images, numpy\n"
        "print(images.histogram(numpy.eye(3, dtype='u1'))[:2])\n"
        "print(*{line.split()[-1] for line in open('/proc/self/maps') if 'libtfbuf.so' in line})"
    )
    library = (site_packages / "tfbuf_ext/lib/libtfbuf.so").resolve()
    assert run(python, "-I", "-c", program) == f"[6 3]\n{library}\n"
