"""Building against the installed headers and libraries, in each way that the docs give."""

import contextlib
import io
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import tfbuf
from tests.support import native
from tfbuf.cli import main

EXAMPLES = native.ROOT / "examples" / "c"
INCLUDE = Path(tfbuf.get_include())
LIBRARIES = [INCLUDE.parent / "lib/libtfbuf.so", native.DROP_IN / "libtensorflow_framework.so.2"]
PRINTS = {
    "eager": "-5 -10 15 10\n",
    "tensors": "copies after wrapping: 0\ncolumn 1: 1 5 9\ncopies after resolving: 1\n"
    "released the matrix, 48 bytes\n",
}
CMAKE = shutil.which("cmake", path=Path(sys.executable).parent) or "cmake"
STRICT = ["-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-pedantic"]


def config(*options):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(["config", *options]) == 0
    return shlex.split(printed.getvalue())


def check_example(name, directory, flags):
    assert (
        native.run(native.build(EXAMPLES / f"{name}.c", directory / name, *flags)) == PRINTS[name]
    )


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("moved")
    for part in ("include", "lib", "share"):
        shutil.copytree(INCLUDE.parent / part, prefix / part)
    return prefix


@pytest.mark.parametrize(("name", "options"), [("tensors", []), ("eager", ["--tensorflow"])])
def test_config_flags_build_programs_that_run_as_they_are(name, options, tmp_path):
    flags = config(*options, "--cflags") + config(*options, "--libs")
    assert flags == shlex.split(native.run(sys.executable, "-m", "tfbuf", "config", *options))
    check_example(name, tmp_path, flags)
    assert "libpython" not in native.run("ldd", tmp_path / name)


@pytest.mark.parametrize(("name", "package"), [("tensors", "tfbuf"), ("eager", "tfbuf-tensorflow")])
def test_pkg_config_files_can_be_moved(name, package, moved, tmp_path):
    search = {"PKG_CONFIG_PATH": str(moved / "share" / "pkgconfig")}
    flags = native.run("pkg-config", "--cflags", "--libs", package, **search)
    assert str(INCLUDE.parent) not in flags
    assert native.run("pkg-config", "--modversion", package, **search).strip() == tfbuf.__version__
    check_example(name, tmp_path, shlex.split(flags))


def test_cmake_package_can_be_moved(moved, tmp_path):
    native.run(CMAKE, "-S", EXAMPLES, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={moved}")
    native.run(CMAKE, "--build", tmp_path)
    assert {name: native.run(tmp_path / name) for name in PRINTS} == PRINTS


def test_cmake_knows_the_version(moved, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.15)
        project(versions C)
        find_package(tfbuf 999 QUIET)
        message(STATUS "a later one: ${{tfbuf_FOUND}}")
        find_package(tfbuf 0.0.1 REQUIRED)
        find_package(tfbuf {tfbuf.__version__} EXACT REQUIRED)
    """)
    printed = native.run(CMAKE, "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={moved}")
    assert "a later one: 0" in printed


def test_c_knows_the_version():
    macros = native.run("cc", "-E", "-dM", INCLUDE / "tfbuf" / "version.h")
    assert f'#define TFBUF_VERSION "{tfbuf.__version__}"' in macros


@pytest.mark.parametrize("library", ["tensorflow", "tensorflow_cc"])
def test_the_drop_in_answers_to_tensorflows_other_names(library, tmp_path):
    flags = [*config("--tensorflow")[:-1], f"-l{library}"]
    check_example("eager", tmp_path, flags)


@pytest.mark.parametrize("language", [["-xc", "-std=c99"], ["-xc++", "-std=c++11"]])
def test_each_header_stands_alone(language, tmp_path):
    sources = []
    for header in [*INCLUDE.glob("tfbuf/*.h"), *INCLUDE.glob("drop_in/**/*.h")]:
        if "Python.h" not in header.read_text():
            sources.append(tmp_path / f"{len(sources)}.c")
            sources[-1].write_text(f'#include "{header}"\nint main(void) {{ return 0; }}\n')
    assert len(sources) > 20
    native.run("cc", *language, *STRICT, *config("--tensorflow", "--cflags"), *sources)


@pytest.mark.parametrize("library", LIBRARIES, ids=lambda path: path.name)
def test_libraries_export_what_the_headers_declare(library):
    text = "".join(header.read_text() for header in INCLUDE.glob("tfbuf/*.h"))
    declared = set(re.findall(r"^TF_CAPI_EXPORT[^(]*?(\w+)\(", text, re.MULTILINE))
    exported = re.findall(r" T (TF\w+)", native.run("nm", "-D", "--defined-only", library))
    assert set(exported) == declared - {"TF_InitKernel"}


@pytest.mark.peers
@pytest.mark.parametrize("order", [1, -1])
def test_headers_stand_beside_the_real_dlpack_header(order, tmp_path):
    real = next(native.tensorflow_dir().parent.glob("tvm_ffi/**/dlpack/dlpack.h"))
    includes = [f'#include "{real}"', '#include "tfbuf/c_api.h"'][::order]
    use = "int rank(void) { return TFBUF_HandleToDLPackVersioned(0, 0)->dl_tensor.ndim; }"
    (tmp_path / "both.c").write_text("\n".join([*includes, use, ""]))
    for language in (["-xc", "-std=c99"], ["-xc++"]):
        native.run("cc", *language, *STRICT, f"-I{INCLUDE}", tmp_path / "both.c")


@pytest.mark.peers
def test_a_binary_linked_against_tensorflow_runs_on_the_drop_in(tmp_path):
    real = native.tensorflow_dir()
    flags = [flag.replace(str(native.DROP_IN), str(real)) for flag in native.portable_flags()]
    if shutil.which("ld.gold"):
        flags.append("-fuse-ld=gold")  # many times faster on libraries this large
    program = native.build(EXAMPLES / "eager.c", tmp_path / "eager", *flags)
    for directory in (real, native.DROP_IN):
        assert native.run(program, library_path=directory) == PRINTS["eager"]
    assert str(real) not in native.run("ldd", program, library_path=native.DROP_IN)
