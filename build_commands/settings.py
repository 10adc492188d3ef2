"""What is built, and with which flags."""

import os
import platform
from pathlib import Path

SOURCES = Path("tfbuf_ext")
CORE = SOURCES / "core"
LIBRARY = SOURCES / "lib" / "libtfbuf.so"
# TensorFlow's names for the functions of LIBRARY. symbols.py says why they are apart.
TF_NAMES = LIBRARY.with_name("libtfbuf_tf_names.so")
DROP_IN = SOURCES / "lib" / "drop_in" / "libtensorflow_framework.so.2"
# A wheel cannot hold symbolic links, so the other names are empty libraries that need this one.
DROP_IN_ALIASES = [DROP_IN.with_name(f"libtensorflow{part}.so.2") for part in ("", "_cc")]
# For -ltensorflow, dlopen("libtensorflow.so") and the like.
DROP_IN_PLAIN_NAMES = [library.with_suffix("") for library in (DROP_IN, *DROP_IN_ALIASES)]
LIBRARY_FILES = [LIBRARY, TF_NAMES, DROP_IN, *DROP_IN_ALIASES, *DROP_IN_PLAIN_NAMES]
JOBS = int(os.environ.get("TFBUF_BUILD_JOBS") or os.cpu_count() or 1)

# Every platform flag is in this block.
INCLUDE_DIRS = [str(SOURCES / "include"), str(SOURCES)]
SECTION_FLAGS = ["-fPIC", "-ffunction-sections", "-fdata-sections", "-fno-semantic-interposition"]
LIBRARY_FLAGS = [*SECTION_FLAGS, *(f"-I{path}" for path in INCLUDE_DIRS)]
LIBRARY_FLAGS += ["-DTFBUF_TENSORFLOW_NAMES"]  # linking adds the other names
C_FLAGS = ["-O2", "-g0", "-fno-plt", "-fno-strict-aliasing", "-fwrapv", "-DNDEBUG"]
# A frame that is larger than a thread's guard page must fault there, and not step over it.
STACK_FLAGS = ["-fstack-clash-protection"]
C_FLAGS += STACK_FLAGS
C_FLAGS += ["-Werror=implicit-function-declaration", "-Werror=incompatible-pointer-types"]
CXX_FLAGS = ["-std=c++17", "-O3", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics"]
CXX_FLAGS += ["-fno-math-errno", "-fno-trapping-math", *STACK_FLAGS]
CXX_FLAGS += ["-ffp-contract=off", "-fvisibility=hidden", "-Wall"]
# Dropping unused sections drops each module's Python initialiser, and `-z defs` turns any
# reference to Python that is left into a link error.
LINK_FLAGS = ["-shared", "-pthread", "-Wl,--gc-sections,-z,defs,-z,nodelete,-Bsymbolic-functions"]
LINK_FLAGS += ["-fuse-ld=bfd"]  # whose scripts can give a symbol a version
LOAD_FROM_OWN_FOLDER = "-Wl,--no-as-needed,-rpath,$ORIGIN"
LINK_LIBRARIES = ["-Wl,--as-needed", "-lm", "-ldl"]
BINDING_RUN_PATH = "-Wl,-rpath,$ORIGIN/../../lib"  # from bindings/<folder>/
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


def core_sources() -> list[Path]:
    return sorted(CORE.rglob("*.pyx"))


def binding_sources() -> list[Path]:
    return sorted(SOURCES.glob("bindings/*/*.pyx"))
