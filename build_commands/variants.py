"""Builds for testing alone, each in a folder of its own."""

from __future__ import annotations

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from build_commands.native import BuildNative, c_compiler, module_name, run_if_stale, tool
from build_commands.progress import stage
from build_commands.settings import (
    BINDING_RUN_PATH,
    CORE,
    COVERAGE_FLAGS,
    CPU_TARGETS,
    JOBS,
    LIBRARY,
    NUMPY_MACROS,
    SANITIZER_FLAGS,
    binding_sources,
    core_sources,
)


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
            with stage("Compiling the parsers with coverage"):
                self.archive_traced(objects)
        if self.bindings:
            with stage("Compiling the Python bindings"):
                self.build_bindings()

    def object_folder(self) -> Path:
        return self.build_lib / "objects"

    def build_bindings(self) -> None:
        import numpy

        # Unoptimised, because that halves the time that they take to compile.
        compiler = [*c_compiler(), f"-I{numpy.get_include()}", "-O0"]
        compiler += ["-UTFBUF_TENSORFLOW_NAMES"]  # they call libtfbuf.so as any client does
        compiler += [f"-D{name}={value}" for name, value in NUMPY_MACROS]
        self.variant_flags = [flag for flag in self.variant_flags if flag != "-O1"]

        def build(source: Path) -> None:
            part = self.compile_object(compiler, self.generated(source), module_name(source))
            product = self.build_lib / self.get_ext_filename(module_name(source))
            command = [*tool("CC", "cc"), "-shared", *self.variant_flags, str(part)]
            command += [str(self.build_lib / LIBRARY), BINDING_RUN_PATH, "-o", str(product)]
            run_if_stale(command, product, [part], part.with_suffix(".link"))

        sources = binding_sources()
        self.translate(sources)
        with ThreadPoolExecutor(JOBS) as pool:
            list(pool.map(build, sources))

    def archive_traced(self, objects: list[Path]) -> None:
        """Static, so that a fuzzer can supply the coverage callback and replace functions."""
        compiler = [*c_compiler(), *COVERAGE_FLAGS]

        # The kernels' branches would drown those of the parsers.
        kernels = CORE / "kernels"
        parsers = {
            module_name(path): path for path in core_sources() if kernels not in path.parents
        }

        def traced(product: Path) -> Path:
            if product.stem not in parsers:
                return product
            source = self.generated(parsers[product.stem])
            return self.compile_object(compiler, source, f"traced.{product.stem}")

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
