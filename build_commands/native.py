"""Builds and installs libtfbuf.so, which has no Python in it, and the bindings that link to it."""

from __future__ import annotations

import os
import platform
import shlex
import subprocess
import sysconfig
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Extension
from setuptools.command.build_ext import build_ext
from setuptools.command.install_lib import install_lib
from setuptools.errors import CompileError, PlatformError

from build_commands import symbols
from build_commands.initialisers import reject_initialisers
from build_commands.progress import stage
from build_commands.settings import (
    BINDING_RUN_PATH,
    C_FLAGS,
    CORE,
    CPU_TARGETS,
    CXX_FLAGS,
    DIRECTIVES,
    DROP_IN,
    DROP_IN_ALIASES,
    DROP_IN_PLAIN_NAMES,
    INCLUDE_DIRS,
    JOBS,
    LIBRARY,
    LIBRARY_FILES,
    LIBRARY_FLAGS,
    LINK_FLAGS,
    LINK_LIBRARIES,
    LOAD_FROM_OWN_FOLDER,
    NUMPY_MACROS,
    SOURCES,
    TF_NAMES,
    binding_sources,
    core_sources,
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

        self.build_library(also_translate=binding_sources())
        headers = [str(path) for path in SOURCES.rglob("*.h")]
        for extension in self.extensions:
            extension.sources = [str(self.generated(Path(path))) for path in extension.sources]
            extension.depends = headers
            extension.include_dirs = [*INCLUDE_DIRS, numpy.get_include()]
            extension.library_dirs = [str(self.build_lib / LIBRARY.parent)]
        # Some Pythons add their own run path, which must not follow a wheel to other machines.
        linker = self.compiler.linker_so
        linker[:] = [flag for flag in linker if not flag.startswith("-Wl,-rpath,")]
        with stage("Compiling the Python bindings"):
            super().build_extensions()

    def build_library(self, also_translate: Sequence[Path] = ()) -> list[Path]:
        sources = core_sources()
        for source in sources:
            if is_stale(self.generated(source), [source]):
                reject_initialisers(source)
        with stage("Translating Cython to C"):
            self.translate([*sources, *also_translate])
        with stage("Compiling the C library"):
            objects = self.compile_library(sources)
        with stage("Linking the C library"):
            self.link_library(objects)
            self.link_drop_in(objects)
        return objects

    def object_folder(self) -> Path:
        return Path(self.build_temp, "library")

    def generated(self, source: Path) -> Path:
        return Path(self.build_temp, "cython", source).with_suffix(".c")

    def translate(self, sources: list[Path]) -> None:
        from Cython.Build import cythonize
        from Cython.Compiler.Errors import CompileError as CythonError

        modules = [Extension(module_name(path), [str(path)]) for path in sources]
        try:
            cythonize(
                modules,
                build_dir=str(Path(self.build_temp, "cython")),
                compiler_directives=DIRECTIVES,
                include_path=["."],
                nthreads=JOBS,
                quiet=True,
            )
        except CythonError as error:
            # setuptools prints its own errors as one line, and any other with a traceback.
            raise CompileError(f"Cython failed on {error.message_only}") from None

    def compile_library(self, sources: list[Path]) -> list[Path]:
        cc = c_compiler()
        cxx = [*tool("CXX", "c++"), *CXX_FLAGS, *LIBRARY_FLAGS, *extra_flags("CXXFLAGS")]
        jobs = [
            ([*cxx, *flags, f"-DTFBUF_TARGET={target}"], source, f"simd_{source.stem}_{target}")
            for source in sorted(CORE.glob("simd/*.cpp"))
            for target, flags in self.cpu_targets.items()
        ]
        jobs += [(cc, self.generated(path), module_name(path)) for path in sources]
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

    def link(
        self, inputs: list[Path], product: Path, version_script: Path, *flags: str, soname: str = ""
    ) -> None:
        command = [*tool("CC", "cc"), *LINK_FLAGS, *flags, *map(str, inputs), *LINK_LIBRARIES]
        command += [f"-Wl,--version-script={version_script},-soname,{soname or product.name}"]
        command += [*self.variant_flags, *extra_flags("LDFLAGS"), "-o", str(product)]
        log = self.object_folder() / f"{product.name}.command"
        run_if_stale(command, product, [*inputs, version_script], log)

    def write(self, name: str, lines: Iterable[str]) -> Path:
        return symbols.write_if_changed(self.object_folder() / name, lines)

    def compile_plainly(self, source: Path) -> Path:
        """With no sanitizer, since the loader runs a symbol's resolver before one is set up."""
        product = self.object_folder() / f"{source.stem}.o"
        command = [*tool("CC", "cc"), "-O1", "-fPIC", "-c", str(source), "-o", str(product)]
        run_if_stale(command, product, [source], product.with_suffix(".command"))
        return product

    def link_library(self, objects: list[Path]) -> None:
        # The two libraries need each other, so the first is linked to an outline of the second.
        names_map = SOURCES / "tf_names.map"
        own_names = map(symbols.own_name, symbols.shared_names())
        placeholders = self.compile_plainly(
            self.write("outline.c", symbols.placeholders(own_names))
        )
        outline = self.object_folder() / "outline.so"
        self.link([placeholders], outline, names_map, soname=LIBRARY.name)

        forwarders = self.compile_plainly(self.write("tf_names.c", symbols.forwarders()))
        tf_names = self.build_lib / TF_NAMES
        self.link([forwarders, outline], tf_names, names_map, LOAD_FROM_OWN_FOLDER)

        inputs = [*objects, self.write("libtfbuf.ld", symbols.library_aliases()), tf_names]
        self.link(inputs, self.build_lib / LIBRARY, SOURCES / "libtfbuf.map", LOAD_FROM_OWN_FOLDER)

    def link_drop_in(self, objects: list[Path]) -> None:
        version_script = SOURCES / "drop_in.map"
        drop_in = self.build_lib / DROP_IN
        strings = self.compile_plainly(SOURCES / "drop_in_strings.c")
        aliases = self.write("drop_in.ld", symbols.drop_in_aliases())
        self.link([*objects, strings, aliases], drop_in, version_script)
        for alias in DROP_IN_ALIASES:
            self.link([drop_in], self.build_lib / alias, version_script, LOAD_FROM_OWN_FOLDER)

        # A linker takes each of these for the drop-in. The loader looks in the drop-in first.
        names = [*symbols.public_symbols(), *symbols.SECOND_NAMES]
        placeholders = self.compile_plainly(self.write("plain_name.c", symbols.placeholders(names)))
        as_filter = f"-Wl,--filter=$ORIGIN/{DROP_IN.name}"
        for library in DROP_IN_PLAIN_NAMES:
            product = self.build_lib / library
            self.link([placeholders], product, version_script, as_filter, soname=DROP_IN.name)

    def copy_extensions_to_source(self) -> None:
        super().copy_extensions_to_source()
        DROP_IN.parent.mkdir(parents=True, exist_ok=True)
        for path in LIBRARY_FILES:
            self.copy_file(str(self.build_lib / path), str(path))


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
