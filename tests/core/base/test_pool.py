"""The thread pool. It reads its settings once, so each test has a process of its own."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest

from tests.support.native import without_asan

PRELUDE = """
import ctypes, hashlib, os, pathlib, threading, time
import numpy as np
import tfbuf, tfbuf_ext

def execute(op, *arrays):
    return tfbuf.execute(op, *map(tfbuf.asarray, arrays)).numpy()

def large_sum():
    assert execute("Sum", np.ones(1 << 20, np.int32), np.array(0)) == 1 << 20

def workers():
    found = []
    for path in pathlib.Path("/proc/self/task").glob("*/status"):
        lines = path.read_text().splitlines()
        found.append({key: value.strip() for key, value in (line.split(":", 1) for line in lines)})
    return [status for status in found if status["Name"] == "tfbuf"]
"""


def output_of(script, threads):
    result = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", PRELUDE + textwrap.dedent(script)],
        env=os.environ
        | {"TFBUF_NUM_THREADS": str(threads), "OMP_NUM_THREADS": "", "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()


@pytest.mark.parametrize(("setting", "workers"), [(1, 0), (4, 3), (0, 0), ("4x", 0), ("", 0)])
def test_workers_start_late_and_default_to_the_affinity_mask(setting, workers):
    script = """
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        execute("Sum", np.ones(100), np.array(0))
        assert not workers()
        large_sum()
        print(len(workers()))
    """
    assert output_of(script, setting) == str(workers)


def test_results_do_not_depend_on_the_number_of_threads():
    script = """
        rng = np.random.default_rng(0)
        x = rng.standard_normal((701, 603), np.float32)
        calls = [("Sum", x, np.array(axes)) for axes in (0, 1, [0, 1])]
        calls += [("Softmax", x), ("Cumsum", x, np.array(0))]
        calls += [("MatMul", x, right) for right in (x.T, x[:603, :100], x[:1].T, x[:603, :4])]
        calls += [("MatMul", x[:1], right) for right in (x.T, x[:603])]
        for call in calls:
            print(hashlib.sha256(execute(*call).tobytes()).hexdigest())
    """
    assert len({output_of(script, threads) for threads in (1, 2, 7)}) == 1


def test_idle_workers_sleep_and_take_no_signals():
    script = """
        large_sum()
        while not all(worker["State"].startswith("S") for worker in workers()):
            time.sleep(0.01)
        print(*(worker["SigBlk"] for worker in workers()))
    """
    masks = [int(mask, 16) for mask in output_of(script, 3).split()]
    assert len(masks) == 2
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM, signal.SIGCHLD):
        assert all(mask >> (number - 1) & 1 for mask in masks)


def test_idle_workers_end_and_others_start_when_needed():
    script = """
        large_sum()
        while len(os.listdir("/proc/self/task")) > 1:
            time.sleep(0.05)
        large_sum()
        print(len(workers()))
    """
    assert output_of(script, 3) == "2"


def test_every_chunk_runs_once_when_loops_nest_and_overlap():
    script = """
        Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
        library = ctypes.CDLL(os.path.join(tfbuf_ext.__path__[0], "lib", "libtfbuf.so"))
        parallel_for = library.tfbuf_parallel_for
        parallel_for.argtypes = [ctypes.c_int64, ctypes.c_int64, Task, ctypes.c_void_p]
        chunks = []
        inner = Task(lambda context, begin, end: chunks.append((begin, end)))
        outer = Task(lambda context, begin, end: parallel_for(10, 4, inner, None))

        def loops():
            for _ in range(50):
                parallel_for(5, 1, outer, None)
                parallel_for(0, 1, outer, None)

        callers = [threading.Thread(target=loops) for _ in range(4)]
        for caller in callers:
            caller.start()
        for caller in callers:
            caller.join()
        print({chunk: chunks.count(chunk) for chunk in sorted(set(chunks))})
    """
    assert output_of(script, 3) == str({(0, 4): 1000, (4, 8): 1000, (8, 10): 1000})


@without_asan("its allocator can be left locked in a forked child")
def test_fork_and_exit_while_the_pool_is_busy():
    script = """
        square = tfbuf.asarray(np.ones((300, 300), np.float32).T)

        def keep_busy():
            while True:
                tfbuf.execute("MatMul", square, square)

        for _ in range(2):
            threading.Thread(target=keep_busy, daemon=True).start()
        for _ in range(10):
            if (child := os.fork()) == 0:
                large_sum()
                product = tfbuf.execute("MatMul", square, square).numpy()
                os._exit(0 if len(workers()) == 2 and (product == 300).all() else 1)
            print(os.waitpid(child, 0)[1], end="")
    """
    assert output_of(script, 3) == "0" * 10
