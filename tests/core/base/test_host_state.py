"""The locale, floating-point mode, stack size and fork handlers of the program do not matter."""

import subprocess
import sys

import pytest

from tests.core.test_tables import PROGRAMS, check
from tests.support import native
from tests.support.reruns import TARGETS
from tfbuf._paths import compile_flags, library_dir

CHARACTERS = "".join(f"<U{code:04X}> \\x{code:02x}\n" for code in range(128))
CHARMAP = f"<code_set_name> SMALL\nCHARMAP\n{CHARACTERS}<U0130> \\xdd\n<U0131> \\xfd\nEND CHARMAP\n"
# As in Turkish, the small I has no dot and the capital i has one.
LOCALE = """
LC_CTYPE
upper <U0130>
lower <U0131>
toupper (<U0069>,<U0130>);(<U0131>,<U0049>)
tolower (<U0049>,<U0131>);(<U0130>,<U0069>)
END LC_CTYPE
LC_NUMERIC
decimal_point ","
thousands_sep "."
grouping 3
END LC_NUMERIC
"""

# Calls that between them reach every kind of loop, buffer and thread. Each gives a tensor.
CALLS = """
import ctypes, hashlib, os, threading
import numpy as np
import tfbuf

rng = np.random.default_rng(0)
values = rng.standard_normal((300, 260)) * 10.0 ** rng.integers(-44, 3, (300, 260))
values[0, :4] = 0, np.inf, np.nan, 1e38
hashes = tfbuf.asarray(rng.integers(-(2**63), 2**63, 1000))
chain = tfbuf.function(lambda x, y: tfbuf.tanh(x * y + y) / 3 - x[0])
first = tfbuf.asarray(np.int32(0))
calls = [lambda: hashes.astype("bfloat16"), lambda: hashes.astype("float32")]

def add_calls(x):
    y = x.T.compact().T
    for op in ("Round", "Exp", "Log", "Sqrt", "Sin", "Softmax"):
        calls.append(lambda op=op: tfbuf.execute(op, y))
    for op in ("AddV2", "RealDiv", "Pow", "Less"):
        calls.append(lambda op=op: tfbuf.execute(op, y, y[::-1]))
    for op in ("Sum", "Mean", "Prod", "ArgMax", "Cumsum"):
        calls.append(lambda op=op: tfbuf.execute(op, x, first))
    calls.append(lambda: tfbuf.execute("MatMul", x[1:40], y[1:40], transpose_b=True))
    calls.append(lambda: tfbuf.execute("Tile", y, tfbuf.asarray([1, 2])))
    calls.append(lambda: x[:9, :3] + x[1, :3])
    calls.append(lambda: tfbuf.where(y > 0, y[::-1], y))
    calls.append(lambda: y.astype("float16"))
    calls.append(lambda: tfbuf.atan(x))  # which NumPy computes
    calls.append(lambda: chain(x, y))

with np.errstate(all="ignore"):
    for dtype in ("float16", "float32", "float64"):
        add_calls(tfbuf.asarray(values.astype(dtype)))

def results():
    return [call() for call in calls]

def assert_same_bits(found, expected):
    for number, pair in enumerate(zip(found, expected, strict=True)):
        assert len({tfbuf.io.to_proto(tensor) for tensor in pair}) == 1, f"call {number} differs"
"""

FLOAT_MODES = """
libm = ctypes.CDLL("libm.so.6")
on_arm = os.uname().machine == "aarch64"

def environment():
    words = (ctypes.c_uint32 * 8)()
    libm.fegetenv(words)
    return words

def controls():
    words = environment()
    return words[0] if on_arm else (words[0] & 0xFFFF, words[7] & ~0x3F)

def flush_subnormals():
    words = environment()
    words[0 if on_arm else 7] |= 1 << 24 if on_arm else 0x8040
    libm.fesetenv(words)

changes = [lambda mode=mode: libm.fesetround(mode << (22 if on_arm else 10)) for mode in (1, 2, 3)]
changes.append(flush_subnormals)
if not on_arm:  # whose processors seldom have traps
    changes.append(lambda: (libm.feclearexcept(0x3D), libm.feenableexcept(0x0D)))

expected, default = results(), environment()
for change in changes:
    usual = controls()
    change()
    changed = controls()
    found = results()
    assert controls() == changed != usual
    libm.fesetenv(default)
    assert_same_bits(found, expected)
"""

SMALL_STACK = """
expected, found = results(), []
threading.stack_size(128 << 10 if os.uname().machine == "aarch64" else 64 << 10)  # Arm's least
thread = threading.Thread(target=lambda: found.extend(results()))
thread.start()
thread.join()
assert_same_bits(found, expected)
"""


@pytest.fixture(scope="module")
def host_state(tmp_path_factory):
    product = tmp_path_factory.mktemp("host_state") / "host_state"
    return native.build(PROGRAMS / "host_state.cc", product, *native.TFBUF_FLAGS)


def test_a_locale_with_another_case_of_i_and_a_decimal_comma(host_state, tmp_path):
    (tmp_path / "charmap").write_text(CHARMAP)
    (tmp_path / "source").write_text(LOCALE)
    # It fails, since the other categories are missing, but it writes these two.
    command = ["localedef", "-c", "-f", "./charmap", "-i", "./source", "./dotless"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    check(native.run(host_state, "locale", LOCPATH=str(tmp_path), LSAN_OPTIONS="detect_leaks=0"), 6)


def test_c_calls_with_every_trap_on(host_state):
    check(native.run(host_state, "traps", TFBUF_NUM_THREADS="3"), 5)


@pytest.mark.parametrize("target", TARGETS)
def test_every_floating_point_mode_gives_the_same_bits(target):
    native.run(sys.executable, "-c", CALLS + FLOAT_MODES, TFBUF_CPU=target, TFBUF_NUM_THREADS="3")


@native.without_asan("its frames are several times as large")
@pytest.mark.parametrize("target", TARGETS)
def test_a_64_kib_stack_is_enough(target):
    native.run(sys.executable, "-c", CALLS + SMALL_STACK, TFBUF_CPU=target, TFBUF_NUM_THREADS="1")


@native.without_asan("its allocator can be left locked in a forked child")
@pytest.mark.parametrize("order", ["before", "after"])
def test_the_programs_fork_handlers_may_use_tfbuf_or_wait_for_a_thread_that_does(order, tmp_path):
    program = native.build(
        PROGRAMS / "fork_handlers.c", tmp_path / "fork", *compile_flags(), "-ldl"
    )
    native.run(program, library_dir() / "libtfbuf.so", order, TFBUF_NUM_THREADS="3")


@native.without_asan("its own threads outlive the program's")
def test_a_process_ends_with_its_last_thread(host_state):
    check(native.run(host_state, "exit", TFBUF_NUM_THREADS="3"), 1)


@native.without_asan("that build has one CPU target, and never reads TFBUF_CPU")
def test_a_warning_is_escaped():
    script = "import tfbuf; tfbuf.exp(tfbuf.ones(2))"
    command = ["env", "TFBUF_CPU=\x1b[2J\n", sys.executable, "-c", script]
    assert (
        r"TFBUF_CPU=\x1b[2J\x0a:" in subprocess.run(command, capture_output=True, text=True).stderr
    )
