"""Which library a call reaches, and what the drop-in offers to TensorFlow's clients."""

import ctypes
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import tfbuf
from tests.core.test_building import EXAMPLES, PRINTS, STRICT, config
from tests.support import native
from tfbuf._paths import library_dir

PREFIX = Path(tfbuf.get_include()).parent
OUR_VERSION = "2.22.0"
LINKERS = [name for name in ("bfd", "gold", "lld") if shutil.which(f"ld.{name}")]
DECLARES_ITS_OWN = """#include <stdio.h>
    const char* TF_Version(void);
    int main(void) { return puts(TF_Version()) < 0; }
"""
PACKAGE_HEADERS = [
    *(f"tensorflow/c/c_api{part}.h" for part in ("", "_experimental", "_macros")),
    *(f"tensorflow/c/eager/{name}.h" for name in ("c_api", "c_api_experimental", "dlpack")),
    *(f"tensorflow/c/tf_{name}.h" for name in ("attrtype", "buffer", "datatype", "status")),
    *(f"tensorflow/c/tf_{name}.h" for name in ("file_statistics", "tensor", "tstring")),
    *(f"tensorflow/core/platform/ctstring{part}.h" for part in ("", "_internal")),
    *(f"tsl/platform/ctstring{part}.h" for part in ("", "_internal")),
    "xla/tsl/c/tsl_status.h",
]


def write(path, text):
    path.write_text(text)
    return path


def stand_in(folder, soname, tag, names=("TF_Version",)):
    """A library with another's name and version tag, whose functions all return "stand-in"."""
    code = "".join(f'const char* {name}(void) {{ return "stand-in"; }}\n' for name in names)
    script = write(folder / "stand_in.map", f"{tag} {{ global: *; }};")
    flags = ["-shared", "-fPIC", f"-Wl,--version-script={script},-soname,{soname}"]
    return native.build(write(folder / "stand_in.c", code), folder / soname, *flags)


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("order", [1, -1], ids=["tfbuf first", "TensorFlow first"])
def test_each_source_reaches_the_library_of_its_headers(order, linker, tmp_path):
    ours = '#include "tfbuf/c_api.h"\nconst char* ours(void) { return TF_Version(); }'
    theirs = """#include <stdio.h>
        const char *TF_Version(void), *ours(void);
        int main(void) { return printf("%s %s", ours(), TF_Version()) < 0; }"""
    other = stand_in(tmp_path, "libtensorflow.so.2", "VERS_1.0")
    first, second = [config("--libs"), [other]][::order]
    flags = [write(tmp_path / "ours.c", ours), *config("--cflags"), f"-fuse-ld={linker}"]
    flags += ["-Wl,--as-needed", *first, *second]
    program = native.build(write(tmp_path / "main.c", theirs), tmp_path / "main", *flags)
    assert native.run(program, library_path=tmp_path) == f"{OUR_VERSION} stand-in"


def test_a_program_can_declare_the_functions_itself(tmp_path):
    source = write(tmp_path / "main.c", DECLARES_ITS_OWN)
    program = native.build(source, tmp_path / "main", *config("--libs"), "-ltfbuf_tf_names")
    assert native.run(program).strip() == OUR_VERSION


def test_dlsym_finds_each_function_by_tensorflows_name():
    library = native.load_library()
    names = re.findall(
        r"extname (\w+) (\w+)", (PREFIX / "include/tfbuf/symbol_names.h").read_text()
    )
    assert len(names) > 150
    for pair in names:
        assert len({ctypes.cast(library[name], ctypes.c_void_p).value for name in pair}) == 1


@pytest.mark.parametrize(
    ("soname", "tag", "folder"),
    [
        ("libtfbuf.so", "TFBUF_1", library_dir()),
        ("libtensorflow.so.2", "VERS_1.0", native.DROP_IN),
        ("libtensorflow_cc.so.2", "tensorflow", native.DROP_IN),
    ],
    ids=["tfbuf 0.1", "the C package", "the wheel"],
)
def test_a_binary_that_is_already_linked_runs(soname, tag, folder, tmp_path):
    source = EXAMPLES / "eager.c"
    names = set(re.findall(r"\b(TFE?_\w+)\(", source.read_text()))
    flags = [*config("--tensorflow", "--cflags"), stand_in(tmp_path, soname, tag, names)]
    program = native.build(source, tmp_path / "eager", *flags)
    assert f"TFE_Execute@{tag}" in native.run("nm", "-D", program)
    assert native.run(program, library_path=folder, LD_BIND_NOW="1") == PRINTS["eager"]


STRING_PROGRAM = """#include <cstdio>
    #include <string>
    extern "C" const char* TF_Version();
    int main() {
      std::string text;
      text = TF_Version();
      text.append(", and enough to leave the small buffer");
      return std::puts(text.substr(0, 11).c_str()) < 0;
    }
"""


def test_a_program_that_takes_strings_from_tensorflow_runs(tmp_path):
    names = re.findall(r"^FORWARD\((\w+)", (PREFIX / "drop_in_strings.c").read_text(), re.M)
    wheel = stand_in(tmp_path, "libtensorflow_framework.so.2", "tensorflow", ["TF_Version", *names])
    source = write(tmp_path / "main.cc", STRING_PROGRAM)
    program = native.build(source, tmp_path / "main", "-O0", wheel)
    assert re.search(r"append\w+@tensorflow", native.run("nm", "-D", program))
    for now in ("", "1"):
        printed = native.run(program, library_path=native.DROP_IN, LD_BIND_NOW=now)
        assert printed == f"{OUR_VERSION}, and\n"
    relinked = native.build(source, tmp_path / "relinked", "-O0", *config("--tensorflow"))
    assert not re.search(r"_ZN\w+@tensorflow", native.run("nm", "-D", relinked))


@pytest.mark.peers
def test_the_drop_in_has_all_that_the_wheel_shares_with_libstdcxx():
    def symbols(library):
        return set(re.findall(r" (_Z\w+)", native.run("nm", "-D", "--defined-only", library)))

    standard = symbols(native.run("c++", "-print-file-name=libstdc++.so").strip())
    real, ours = (
        symbols(folder / "libtensorflow_framework.so.2") & standard
        for folder in (native.tensorflow_dir(), native.DROP_IN)
    )
    assert real
    assert real <= ours


@pytest.mark.parametrize("part", ["", "_cc", "_framework"])
def test_the_plain_names_open_the_one_drop_in(part):
    script = """import ctypes, sys
plain, numbered, framework = (ctypes.CDLL(path).TF_Version for path in sys.argv[1:])
plain.restype = ctypes.c_char_p
addresses = {ctypes.cast(each, ctypes.c_void_p).value for each in (plain, numbered, framework)}
print(plain().decode(), len(addresses))"""
    names = [f"libtensorflow{part}.so", "libtensorflow.so.2", "libtensorflow_framework.so.2"]
    printed = native.run(sys.executable, "-c", script, *(native.DROP_IN / name for name in names))
    assert printed == f"{OUR_VERSION} 1\n"


def test_pkg_config_knows_tensorflow(tmp_path):
    search = {"PKG_CONFIG_PATH": str(PREFIX / "share" / "pkgconfig")}
    flags = shlex.split(native.run("pkg-config", "--cflags", "--libs", "tensorflow", **search))
    source = DECLARES_ITS_OWN.replace("const char* TF_Version(void);", "")
    source = write(tmp_path / "main.c", f"#include <tensorflow/c/c_api.h>\n{source}")
    version = native.run("pkg-config", "--modversion", "tensorflow", **search)
    assert native.run(native.build(source, tmp_path / "main", *flags)) == version


def test_each_header_of_the_c_package_has_its_guard(tmp_path):
    sources = []
    for header in PACKAGE_HEADERS:
        guard = re.sub(r"\W", "_", re.sub("^tsl", "tensorflow_tsl", header)).upper() + "_"
        text = f"#include <{header}>\n#ifndef {guard}\n#error {guard}\n#endif\nint unused;\n"
        sources.append(write(tmp_path / f"{len(sources)}.c", text))
    native.run("cc", *STRICT, *config("--tensorflow", "--cflags"), *sources)


@pytest.mark.peers
@pytest.mark.parametrize("header", [*PACKAGE_HEADERS, "tensorflow/c/ops.h"])
def test_a_header_brings_in_what_tensorflows_does(header, tmp_path):
    """Each name that the drop-in has anywhere, and all the names of statuses and strings."""
    source = write(tmp_path / "source.cc", f"#include <{header}>\n")

    def names(source, *flags):
        text = native.run("c++", "-E", "-dD", "-P", *flags, source)
        return set(re.findall(r"\b(?:TFE?|TSL|TENSORFLOW|XLA)_\w+", text))

    flags = config("--tensorflow", "--cflags")
    includes = [f'#include "{path}"\n' for path in PREFIX.glob("include/drop_in/**/*.h")]
    anywhere = names(write(tmp_path / "all.cc", "".join(includes)), *flags)
    missing = names(source, f"-I{native.tensorflow_dir()}/include") - names(source, *flags)
    assert {name for name in missing if name in anywhere or re.match("TSL|TF_TS", name)} == set()
