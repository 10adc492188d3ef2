"""Releases from foreign threads, and while the interpreter exits."""

import sys
from pathlib import Path

import pytest

from tests.support.interpreter import FREE_THREADED
from tests.support.native import TFBUF_FLAGS, build, run, without_asan


@pytest.fixture(scope="module")
def releaser(tmp_path_factory):
    product = tmp_path_factory.mktemp("releaser") / "releaser.so"
    source = Path(__file__).with_name("releaser.c")
    return str(build(source, product, "-D_DEFAULT_SOURCE", *TFBUF_FLAGS))


def test_the_deallocator_runs_on_the_thread_that_lets_go(releaser, run_python):
    program = """
        import ctypes, sys, threading, tfbuf
        threads = []
        note = lambda *_: threads.append(threading.get_ident())
        address = tfbuf.from_pointer(0, (0,), "uint8", deallocator=note).to_c().release()
        ctypes.CDLL(sys.argv[1]).delete_on_a_thread(ctypes.c_void_p(address))
        print(len(threads), threads[0] == threading.get_ident())
    """
    # A free-threaded interpreter hands an object's last release to the thread that made it.
    assert run_python(program, releaser) == f"1 {FREE_THREADED}\n"


@pytest.mark.parametrize("attempt", range(3))
def test_releases_during_and_after_exit(releaser, run_python, attempt):
    program = """
        import ctypes, sys, time, numpy as np, tfbuf
        addresses = [tfbuf.asarray(np.ones(2)).to_c().release() for _ in range(2000)]
        array = (ctypes.c_void_p * len(addresses))(*addresses)
        ctypes.CDLL(sys.argv[1]).delete_across_exit(array, len(addresses))
        time.sleep(0.002)
    """
    assert run_python(program, releaser) == "finished=1 live=0\n"


def test_exit_with_everything_still_held(run_python):
    program = """
        import threading, numpy as np, tfbuf
        tensor = tfbuf.from_pointer(0, (0,), "uint8", deallocator=lambda *_: None)
        held = [tensor.to_c(), tensor.__dlpack__(), tensor.numpy(), tfbuf.Buffer(b"a").to_c()]
        held.append(held)

        def churn():
            while True:
                tfbuf.asarray(np.ones(100_000)) * 2

        threading.Thread(target=churn, daemon=True).start()
        print("done")
    """
    assert run_python(program) == "done\n"


def stress(releaser, forks, *frameworks):
    script = Path(__file__).with_name("stress.py")
    output = run(sys.executable, script, releaser, forks, *frameworks, TFBUF_NUM_THREADS="3")
    assert output.startswith("each released once\nfinished=1 ")


@pytest.mark.parametrize(
    "forks", [0, pytest.param(10, marks=without_asan("a child may find its allocator locked"))]
)
def test_many_threads_share_export_and_drop_the_same_tensors(releaser, forks):
    stress(releaser, forks, "numpy")


@pytest.mark.peers
def test_the_same_with_each_framework_holding_tensors_at_exit(releaser):
    stress(releaser, 0, "numpy", "torch", "jax", "tensorflow", "arrow")
