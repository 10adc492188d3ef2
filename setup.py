"""Builds libtfbuf.so, which has no Python in it, and the bindings that link against it."""

from __future__ import annotations

import os
import platform
import shlex
import subprocess
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.install_lib import install_lib
from setuptools.errors import CompileError, PlatformError

SOURCES = Path("tfbuf_ext")
LIBRARY = SOURCES / "lib" / "libtfbuf.so"
DROP_IN = SOURCES / "lib" / "drop_in" / "libtensorflow_framework.so.2"
# A wheel cannot hold symbolic links, so the other names are empty libraries that need this one.
DROP_IN_ALIASES = [DROP_IN.with_name(f"libtensorflow{part}.so.2") for part in ("", "_cc")]
# Linker scripts, for -ltensorflow and the like.
DROP_IN_SCRIPTS = [library.with_suffix("") for library in (DROP_IN, *DROP_IN_ALIASES)]
LIBRARY_FILES = [LIBRARY, DROP_IN, *DROP_IN_ALIASES, *DROP_IN_SCRIPTS]
JOBS = int(os.environ.get("TFBUF_BUILD_JOBS") or os.cpu_count() or 1)

# Every platform flag is in this block.
INCLUDE_DIRS = [str(SOURCES / "include"), str(SOURCES)]
SECTION_FLAGS = ["-fPIC", "-ffunction-sections", "-fdata-sections", "-fno-semantic-interposition"]
LIBRARY_FLAGS = [*SECTION_FLAGS, *(f"-I{path}" for path in INCLUDE_DIRS)]
C_FLAGS = ["-O2", "-g0", "-fno-plt", "-fno-strict-aliasing", "-fwrapv", "-DNDEBUG"]
C_FLAGS += ["-Werror=implicit-function-declaration", "-Werror=incompatible-pointer-types"]
CXX_FLAGS = ["-std=c++17", "-O3", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics"]
CXX_FLAGS += ["-fno-math-errno", "-fno-trapping-math"]
CXX_FLAGS += ["-ffp-contract=off", "-fvisibility=hidden", "-Wall"]
# Dropping unused sections drops each module's Python initialiser, and `-z defs` turns any
# reference to Python that is left into a link error.
LINK_FLAGS = ["-shared", "-pthread", "-Wl,--gc-sections,-z,defs,-z,nodelete,-Bsymbolic-functions"]
LINK_LIBRARIES = ["-Wl,--as-needed", "-lm", "-ldl"]
BINDING_RUN_PATH = "-Wl,-rpath,$ORIGIN/lib"
NUMPY_MACROS = [
    ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
    ("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION"),
]
AVX2_FLAGS = ["-mavx2", "-mfma", "-mf16c"]
AVX512_FLAGS = [*AVX2_FLAGS, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
CPU_TARGETS: dict[str, list[str]] = {"baseline": []}
if platform.machine() == "x86_64":
    CPU_TARGETS |= {"avx2": AVX2_FLAGS, "avx512": AVX512_FLAGS}
SANITIZER_FLAGS = ["-O1", "-g1", "-fno-omit-frame-pointer", "-fno-sanitize-recover=all"]
# ASan's table of globals would keep the Python initialisers from being dropped.
SANITIZER_FLAGS += ["--param=asan-globals=0", "-DTFBUF_BASELINE_ONLY"]
COVERAGE_FLAGS = ["-fsanitize-coverage=trace-pc"]

DIRECTIVES = {
    "language_level": 3,
    "cdivision": True,
    "auto_pickle": False,
    # Plain builtin functions, which the interpreter calls faster, with signatures for `inspect`.
    "binding": False,
    "embedsignature": True,
    "embedsignature.format": "clinic",
}


def top_level_statements(node: Any) -> Iterator[Any]:
    if type(node).__name__ == "StatListNode":
        for child in node.stats:
            yield from top_level_statements(child)
    else:
        yield node


def has_initial_value(declarator: Any) -> bool:
    while declarator is not None:
        if getattr(declarator, "default", None) is not None:
            return True
        declarator = getattr(declarator, "base", None)
    return False


def reject_initialisers(path: Path) -> None:
    """Library modules are never imported, so `cdef int x = 64` would silently read 0."""
    from Cython.Compiler.TreeFragment import parse_from_strings

    declarations = {
        "CDefExternNode",
        "CEnumDefNode",
        "CFuncDefNode",
        "CImportStatNode",
        "CStructOrUnionDefNode",
        "CTypeDefNode",
        "CVarDefNode",
        "FromCImportStatNode",
        "FusedTypeNode",
        "PassStatNode",
    }
    for statement in top_level_statements(parse_from_strings(path.stem, path.read_text()).body):
        if type(statement).__name__ not in declarations or any(
            map(has_initial_value, getattr(statement, "declarators", []))
        ):
            raise CompileError(
                f"{path}:{statement.pos[1]}: module-level code never runs in libtfbuf.so. "
                "Use `cdef enum`, a `static const` table, or zeroed state with pthread_once."
            )


def is_stale(product: Path, inputs: Iterable[Path]) -> bool:
    if not product.exists():
        return True
    built = product.stat().st_mtime
    return any(not path.exists() or path.stat().st_mtime > built for path in inputs)


def tool(variable: str, default: str) -> list[str]:
    return shlex.split(os.environ.get(variable) or sysconfig.get_config_var(variable) or default)


def extra_flags(variable: str) -> list[str]:
    return shlex.split(os.environ.get(variable, ""))


def c_compiler() -> list[str]:
    python = f"-I{sysconfig.get_path('include')}"
    return [*tool("CC", "cc"), *C_FLAGS, *LIBRARY_FLAGS, python, *extra_flags("CFLAGS")]


def run_if_stale(command: list[str], product: Path, inputs: Iterable[Path], log: Path) -> None:
    """Runs `command` if an input is newer than its product, or the command itself changed."""
    line = shlex.join(command)
    if not is_stale(product, inputs) and log.exists() and log.read_text() == line:
        return
    print(f"building {product}", flush=True)
    product.parent.mkdir(parents=True, exist_ok=True)
    log.parent.mkdir(parents=True, exist_ok=True)
    if subprocess.run(command, check=False).returncode != 0:
        raise CompileError(f"failed: {line}")
    log.write_text(line)


class BuildNative(build_ext):
    """Translates and compiles in parallel, and only what has changed."""

    cpu_targets = CPU_TARGETS
    variant_flags: Sequence[str] = ()  # for each command that makes the library

    def run(self) -> None:
        if platform.system() != "Linux":
            raise PlatformError("tfbuf builds on Linux only")
        self.parallel = JOBS
        super().run()

    def build_extensions(self) -> None:
        import numpy

        self.build_library(also_translate=sorted(SOURCES.glob("*.pyx")))
        headers = [str(path) for path in SOURCES.rglob("*.h")]
        for extension in self.extensions:
            extension.sources = [str(self.generated(Path(path))) for path in extension.sources]
            extension.depends = headers
            extension.include_dirs = [*INCLUDE_DIRS, numpy.get_include()]
            extension.library_dirs = [str(self.build_lib / LIBRARY.parent)]
        # Some Pythons add their own run path, which must not follow a wheel to other machines.
        linker = self.compiler.linker_so
        linker[:] = [flag for flag in linker if not flag.startswith("-Wl,-rpath,")]
        super().build_extensions()

    def build_library(self, also_translate: Sequence[Path] = ()) -> list[Path]:
        sources = sorted([*SOURCES.glob("core/*.pyx"), *SOURCES.glob("kernels/*.pyx")])
        for source in sources:
            if is_stale(self.generated(source), [source]):
                reject_initialisers(source)
        self.translate([*sources, *also_translate])
        objects = self.compile_library(sources)
        self.link(objects, LIBRARY, SOURCES / "libtfbuf.map")
        self.link_drop_in(objects)
        return objects

    def object_folder(self) -> Path:
        return Path(self.build_temp, "library")

    def generated(self, source: Path) -> Path:
        return Path(self.build_temp, "cython", source).with_suffix(".c")

    def translate(self, sources: list[Path]) -> None:
        from Cython.Build import cythonize

        modules = [Extension(module_name(path), [str(path)]) for path in sources]
        cythonize(
            modules,
            build_dir=str(Path(self.build_temp, "cython")),
            compiler_directives=DIRECTIVES,
            include_path=["."],
            nthreads=JOBS,
        )

    def compile_library(self, sources: list[Path]) -> list[Path]:
        cc = c_compiler()
        cxx = [*tool("CXX", "c++"), *CXX_FLAGS, *LIBRARY_FLAGS, *extra_flags("CXXFLAGS")]
        jobs = [
            ([*cxx, *flags, f"-DTFBUF_TARGET={target}"], source, f"simd_{source.stem}_{target}")
            for source in sorted(SOURCES.glob("simd/*.cpp"))
            for target, flags in self.cpu_targets.items()
        ]
        jobs += [(cc, self.generated(path), f"{path.parent.name}_{path.stem}") for path in sources]
        with ThreadPoolExecutor(JOBS) as pool:
            return list(pool.map(lambda job: self.compile_object(*job), jobs))

    def compile_object(self, compiler: list[str], source: Path, name: str) -> Path:
        product = self.object_folder() / f"{name}.o"
        listing = product.with_suffix(".d")
        inputs = [source]
        if listing.exists():
            inputs += map(Path, listing.read_text().replace("\\\n", " ").split()[1:])
        command = [*compiler, *self.variant_flags, "-MMD", "-c", str(source), "-o", str(product)]
        run_if_stale(command, product, inputs, product.with_suffix(".command"))
        return product

    def link(self, objects: list[Path], library: Path, version_script: Path, *flags: str) -> None:
        product = self.build_lib / library
        command = [*tool("CC", "cc"), *LINK_FLAGS, *flags, *map(str, objects), *LINK_LIBRARIES]
        command += [f"-Wl,--version-script={version_script},-soname,{library.name}"]
        command += [*self.variant_flags, *extra_flags("LDFLAGS"), "-o", str(product)]
        log = self.object_folder() / f"{library.name}.command"
        run_if_stale(command, product, [*objects, version_script], log)

    def link_drop_in(self, objects: list[Path]) -> None:
        version_script = SOURCES / "drop_in.map"
        self.link([*objects, SOURCES / "drop_in_names.ld"], DROP_IN, version_script)
        for alias in DROP_IN_ALIASES:
            flags = ["-Wl,--no-as-needed,-rpath,$ORIGIN"]
            self.link([self.build_lib / DROP_IN], alias, version_script, *flags)
        for script in DROP_IN_SCRIPTS:
            Path(self.build_lib, script).write_text(f"INPUT({DROP_IN.name})\n")

    def copy_extensions_to_source(self) -> None:
        super().copy_extensions_to_source()
        DROP_IN.parent.mkdir(parents=True, exist_ok=True)
        for path in LIBRARY_FILES:
            self.copy_file(str(self.build_lib / path), str(path))


class BuildSanitized(BuildNative):
    """The C libraries alone, with sanitizers and the baseline loops, in a folder of their own.

    `setup.py build_sanitized --sanitizers=thread` makes `build/sanitized/thread/tfbuf_ext/lib`.
    """

    description = "build the C libraries with sanitizers"
    user_options = [  # noqa: RUF012
        ("sanitizers=", None, "as for -fsanitize (default: address,undefined)"),
        ("bindings", None, "also build the Python modules"),
        ("traced", None, "also make libtfbuf-traced.a, whose core reports its coverage"),
    ]
    boolean_options = ["bindings", "traced"]  # noqa: RUF012
    cpu_targets = {"baseline": CPU_TARGETS["baseline"]}  # noqa: RUF012

    def initialize_options(self) -> None:
        super().initialize_options()
        self.sanitizers = "address,undefined"
        self.bindings = self.traced = False

    def run(self) -> None:
        self.build_lib = Path("build", "sanitized", self.sanitizers.replace(",", "-"))
        self.variant_flags = [f"-fsanitize={self.sanitizers}", *SANITIZER_FLAGS]
        objects = self.build_library()
        if self.traced:
            self.archive_traced(objects)
        if self.bindings:
            self.build_bindings()

    def object_folder(self) -> Path:
        return self.build_lib / "objects"

    def build_bindings(self) -> None:
        import numpy

        # Unoptimised, because that halves the time that they take to compile.
        compiler = [*c_compiler(), f"-I{numpy.get_include()}", "-O0"]
        compiler += [f"-D{name}={value}" for name, value in NUMPY_MACROS]
        self.variant_flags = [flag for flag in self.variant_flags if flag != "-O1"]

        def build(source: Path) -> None:
            part = self.compile_object(compiler, self.generated(source), f"binding_{source.stem}")
            product = self.build_lib / self.get_ext_filename(module_name(source))
            command = [*tool("CC", "cc"), "-shared", *self.variant_flags, str(part)]
            command += [str(self.build_lib / LIBRARY), BINDING_RUN_PATH, "-o", str(product)]
            run_if_stale(command, product, [part], part.with_suffix(".link"))

        sources = sorted(SOURCES.glob("*.pyx"))
        self.translate(sources)
        with ThreadPoolExecutor(JOBS) as pool:
            list(pool.map(build, sources))

    def archive_traced(self, objects: list[Path]) -> None:
        """Static, so that a fuzzer can supply the coverage callback and replace functions."""
        compiler = [*c_compiler(), *COVERAGE_FLAGS]

        def traced(product: Path) -> Path:
            folder, _, name = product.stem.partition("_")
            if folder != "core":
                return product
            source = self.generated(SOURCES / folder / name)
            return self.compile_object(compiler, source, f"traced_{name}")

        with ThreadPoolExecutor(JOBS) as pool:
            members = list(pool.map(traced, objects))
        archive = self.build_lib / LIBRARY.with_name("libtfbuf-traced.a")
        archive.unlink(missing_ok=True)
        subprocess.run([*tool("AR", "ar"), "rcs", archive, *members], check=True)


class BuildCross(BuildNative):
    """The C libraries alone, in `build/cross`, for the aarch64 compilers in CC and CXX.

    This Python's headers serve, since none of its code is left in the libraries.
    """

    description = "cross-compile the C libraries for aarch64"
    cpu_targets = {"baseline": CPU_TARGETS["baseline"]}  # noqa: RUF012

    def run(self) -> None:
        self.build_lib = Path("build", "cross")
        self.build_library()

    def object_folder(self) -> Path:
        return self.build_lib / "objects"


def module_name(source: Path) -> str:
    return ".".join(source.with_suffix("").parts)


class InstallStripped(install_lib):
    """Strips the installed copies alone, so that an in-place build keeps its symbols."""

    def run(self) -> None:
        super().run()
        libraries = Path(self.install_dir, SOURCES).rglob("*.so*")
        binaries = [path for path in libraries if path.read_bytes().startswith(b"\x7fELF")]
        subprocess.run([*tool("STRIP", "strip"), "--strip-unneeded", *binaries], check=True)


def binding(source: Path) -> Extension:
    return Extension(
        module_name(source),
        [str(source)],
        libraries=["tfbuf"],
        define_macros=[*NUMPY_MACROS],
        extra_compile_args=[*C_FLAGS, "-Wno-unused-function", "-Wno-array-bounds"],
        extra_link_args=[BINDING_RUN_PATH],
    )


if __name__ == "__main__":
    setup(
        ext_modules=[binding(source) for source in sorted(SOURCES.glob("*.pyx"))],
        cmdclass={
            "build_cross": BuildCross,
            "build_ext": BuildNative,
            "build_sanitized": BuildSanitized,
            "install_lib": InstallStripped,
        },
    )
