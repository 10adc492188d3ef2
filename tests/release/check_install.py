"""Installs tfbuf in a new environment outside the checkout, and uses it there as a newcomer would.

Takes anything that pip does: a wheel, a folder or a git URL. Needs only the standard library.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
MAX_BYTES = 20_000_000
DROP_IN = [f"libtensorflow{part}.so" for part in ("", "_cc", "_framework")]
LIBRARIES = {"libtfbuf.so", "libtfbuf_tf_names.so"}
LIBRARIES |= {f"drop_in/{name}{end}" for name in DROP_IN for end in ("", ".2")}
VERSION_AND_INCLUDE = "import tfbuf; print(tfbuf.__version__); print(tfbuf.get_include())"
VERSIONED_FILES = [
    "include/tfbuf/version.h",
    "share/cmake/tfbuf/tfbufConfigVersion.cmake",
    "share/pkgconfig/tfbuf.pc",
    "share/pkgconfig/tfbuf-tensorflow.pc",
]


def require(condition, problem):
    if not condition:
        sys.exit(f"check_install: {problem}")


def run(*command):
    command = list(map(str, command))
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    require(done.returncode == 0, f"{shlex.join(command)} failed\n{done.stdout}")
    return done.stdout


def check_binary(path):
    listing = run("readelf", "--wide", "--section-headers", "--dynamic", path)
    require(not re.search(r"\.symtab|\.debug_", listing), f"{path} is not stripped")
    for folders in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", listing):
        inside = all(folder.startswith("$ORIGIN") for folder in folders.split(":"))
        require(inside, f"{path} looks for libraries outside the package: {folders}")
    require("libstdc++" not in listing, f"{path} needs libstdc++")


def check_files(site):
    """Returns the bytes installed, bytecode included."""
    files = [path for path in site.glob("tfbuf*/**/*") if path.is_file()]
    for path in files:
        if path.read_bytes().startswith(b"\x7fELF"):
            check_binary(path)
    folder = site / "tfbuf_ext" / "lib"
    libraries = {str(path.relative_to(folder)) for path in files if folder in path.parents}
    require(libraries == LIBRARIES, f"missing or stray libraries: {libraries ^ LIBRARIES}")
    size = sum(path.stat().st_size for path in files)
    require(size <= MAX_BYTES, f"{size} bytes are installed, and the limit is {MAX_BYTES}")
    return size


def check_c_client(source, expected, flags):
    run(*shlex.split(os.environ.get("CC", "cc")), source, "-o", "client", *shlex.split(flags))
    printed = run("./client")
    require(expected in printed, f"{source} printed {printed!r}")


def check_version(python):
    """pip and the files for C users must have the version that Python has."""
    version, include = run(python, "-c", VERSION_AND_INCLUDE).splitlines()
    listed = run(python, "-m", "pip", "show", "tfbuf")
    require(f"Version: {version}\n" in listed, f"pip does not have version {version}")
    for name in VERSIONED_FILES:
        path = Path(include).parent / name
        require(path.exists() and version in path.read_text(), f"{path} lacks version {version}")


def check_use(python, command):
    printed = run(python, "examples/quickstart.py")
    require("copies made by the exchange: 0" in printed, f"the quickstart printed {printed!r}")
    check_version(python)
    check_c_client("examples/c/tensors.c", "column 1: 1 5 9", run(command, "config"))
    check_c_client("examples/c/eager.c", "-5 -10 15 10", run(command, "config", "--tensorflow"))


def main(source):
    source = Path(source).resolve() if os.path.exists(source) else source
    for variable in ("PYTHONPATH", "LD_LIBRARY_PATH"):
        os.environ.pop(variable, None)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        shutil.copytree(EXAMPLES, "examples")
        run(sys.executable, "-m", "venv", "environment")
        python = Path(folder, "environment", "bin", "python")
        run(python, "-m", "pip", "install", "--quiet", source)
        (site,) = Path("environment", "lib").glob("python*/site-packages")
        size = check_files(site)
        check_use(python, python.with_name("tfbuf"))
    print(f"{source} works, and takes {size / 1e6:.1f} MB installed")


if __name__ == "__main__":
    main(*sys.argv[1:])
