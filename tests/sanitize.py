"""Runs the quick suite under ASan and UBSan, and its C programs under TSan too.

`make sanitize` builds for it, and passes on any arguments for pytest. The tests run in a copy of
the tree that has the sanitized binaries, so the ordinary build is neither needed nor touched.
"""

import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILDS = ROOT / "build" / "sanitized"
TREE = BUILDS / "tree"
# The reruns on each CPU target: these builds have only the baseline loops.
LEFT_OUT = "tests/core/kernels/test_configurations.py"
NOTHING_SELECTED = 5


def copy_tree():
    shutil.rmtree(TREE, ignore_errors=True)
    products = shutil.ignore_patterns(".*", "build", "dist", "*.so", "*.so.2", "*.pyc")
    shutil.copytree(ROOT, TREE, ignore=products, symlinks=True)
    shutil.copytree(ROOT / ".ci", TREE / ".ci")  # a test of the README reads it
    shutil.copytree(BUILDS / "address-undefined/tfbuf_ext", TREE / "tfbuf_ext", dirs_exist_ok=True)


def runtime(name):
    command = [*shlex.split(os.environ.get("CC", "cc")), f"-print-file-name={name}"]
    return subprocess.check_output(command, text=True).strip()


def environment():
    return os.environ | {
        # ASan must come first, and must find the C++ runtime at once to follow exceptions.
        "LD_PRELOAD": f"{runtime('libasan.so')} {runtime('libstdc++.so')}",
        # Python leaks by design. The C programs look for leaks, and each test counts storages.
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:malloc_context_size=2",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "PYTHONMALLOC": "malloc",
        "PYTHONPATH": str(TREE),
        "TFBUF_CPU": "baseline",
        "TFBUF_TEST_SANITIZERS": "address,undefined",
    }


def passes(name, arguments, variables):
    # A sanitizer's report ends the process, so pytest must not hold on to it.
    command = [sys.executable, "-m", "pytest", "-q", "--capture=sys", "-p", "no:cacheprovider"]
    command += ["--op-examples=5", f"--ignore={LEFT_OUT}", *arguments, *sys.argv[1:]]
    done = subprocess.run(
        command, cwd=TREE, env=environment() | variables, capture_output=True, text=True
    )
    print(f"== {name}: exit {done.returncode}\n{done.stdout}{done.stderr}", flush=True)
    return done.returncode == 0 or (done.returncode == NOTHING_SELECTED and len(sys.argv) > 1)


def main():
    copy_tree()
    threads = {
        "TFBUF_TEST_SANITIZERS": "thread",
        "TFBUF_TEST_LIBRARY": str(BUILDS / "thread/tfbuf_ext/lib"),
    }
    long_folders = ["tests/graph", "tests/core", "tests/ops", "tests/tape"]
    rest = [f"--ignore={folder}" for folder in long_folders]
    jobs = [("ASan, the other folders", ["-m", "not peers", *rest], {})]
    jobs += [(f"ASan, {folder}", ["-m", "not peers", folder], {}) for folder in long_folders]
    jobs += [("TSan", ["-m", "c_program", "tests/core"], threads)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(lambda job: passes(*job), jobs))) else 1


if __name__ == "__main__":
    sys.exit(main())
