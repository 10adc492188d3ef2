"""Threads that drop Python's memory without waiting for the GIL.

`PyDLL` keeps the GIL while C joins the dropping thread, so one that asked for it would never end.
"""

import textwrap
from pathlib import Path

import pytest

from tests.support.interpreter import FREE_THREADED
from tests.support.native import TFBUF_FLAGS, build, without_asan

pytestmark = pytest.mark.skipif(
    FREE_THREADED, reason="an object's last release goes to the thread that made it"
)

PRELUDE = """
import ctypes, os, sys, threading, warnings, weakref, numpy as np, tfbuf
warnings.simplefilter("ignore", DeprecationWarning)  # about forking with threads
keeping_gil, leaving_gil = ctypes.PyDLL(sys.argv[1]), ctypes.CDLL(sys.argv[1])

def pointer(tensor):
    return ctypes.c_void_p(tensor.to_c().release())

def with_deallocator(call):
    return pointer(tfbuf.from_pointer(0, 0, "uint8", deallocator=lambda *_: call()))
"""


@pytest.fixture(scope="module")
def releaser(tmp_path_factory):
    product = tmp_path_factory.mktemp("releaser") / "releaser.so"
    source = Path(__file__).with_name("releaser.c")
    return str(build(source, product, "-D_DEFAULT_SOURCE", *TFBUF_FLAGS))


@pytest.fixture
def run(releaser, run_python):
    return lambda program: run_python(PRELUDE + textwrap.dedent(program), releaser)


def test_a_thread_of_c_never_waits_and_python_sees_the_release_after_joining_it(run):
    program = """
        imports = [
            tfbuf.asarray,
            lambda array: tfbuf.asarray(array[1:]),
            tfbuf.from_dlpack,
            lambda array: tfbuf.from_buffer(array, "uint8"),
            lambda array: tfbuf.from_pointer(array.ctypes.data, 4, "float64", owner=array),
        ]
        for take in imports:
            array, gone = np.ones(4), threading.Event()
            weakref.finalize(array, gone.set)
            address = pointer(take(array))
            del array
            keeping_gil.delete_on_a_thread(address)
            assert gone.wait(60)
        memory = bytearray(8)
        leaving_gil.delete_on_a_thread(pointer(tfbuf.from_buffer(memory, "uint8")))
        memory.clear()
        print(tfbuf.stats().live_storages)
    """
    assert run(program) == "0\n"


def test_a_marked_thread_leaves_even_a_deallocator_to_another(run):
    program = """
        import queue
        threads = queue.SimpleQueue()
        note = lambda: threads.put(threading.get_ident())
        keeping_gil.delete_on_a_real_time_thread(with_deallocator(note))
        leaving_gil.delete_on_this_thread_in_real_time(with_deallocator(note))
        first, second = threads.get(timeout=60), threads.get(timeout=60)
        with_mark_off = tfbuf.from_c(with_deallocator(note), own=True)
        del with_mark_off
        print(first == second != threading.get_ident() == threads.get_nowait())
    """
    assert run(program) == "True\n"


def test_what_a_thread_of_c_wrote_to_a_copy_is_back_when_it_has_deleted_that(run):
    program = """
        def work():
            tensor = tfbuf.zeros((2, 2), dtype="uint8")
            address = pointer(tensor.T)
            leaving_gil.TF_TensorData.restype = ctypes.c_void_p
            ctypes.memset(leaving_gil.TF_TensorData(address), 7, 4)
            leaving_gil.delete_on_a_thread(address)
            print(tensor.tolist())

        worker = threading.Thread(target=work)
        worker.start()
        worker.join()
    """
    assert run(program) == "[[7, 7], [7, 7]]\n"


def test_releases_go_on_while_the_main_thread_is_blocked(run):
    program = """
        def work():
            done = threading.Event()
            keeping_gil.delete_on_a_real_time_thread(with_deallocator(done.set))
            print(done.wait(60))

        worker = threading.Thread(target=work)
        worker.start()
        worker.join()
    """
    assert run(program) == "True\n"


def test_a_deallocator_may_need_a_lock_that_the_main_thread_holds(run):
    program = """
        guard, done = threading.Lock(), threading.Event()
        def deallocate():
            with guard:
                done.set()

        with guard:
            leaving_gil.delete_on_a_real_time_thread(with_deallocator(deallocate))
            assert not done.is_set()
        print(done.wait(60))
    """
    assert run(program) == "True\n"


def test_what_is_dropped_just_before_exit_is_released_in_order(run):
    program = """
        import atexit
        for number in (3, 2, 1):
            address = with_deallocator(lambda number=number: os.write(1, b"%d" % number))
            # These run just before tfbuf's own, with no Python code in between.
            atexit.register(keeping_gil.delete_on_a_real_time_thread, address)
    """
    assert run(program) == "123"


@without_asan("a child may find its allocator locked")
def test_a_fork_releases_nothing_twice_and_the_child_has_its_own_releaser(run):
    program = """
        gate, entered, done = threading.Lock(), threading.Event(), threading.Event()
        gate.acquire()
        drop = keeping_gil.delete_on_a_real_time_thread
        # This holds up the releaser, so that the next two are still waiting at the fork.
        drop(with_deallocator(lambda: (entered.set(), gate.acquire())))
        entered.wait()
        memory = bytearray(8)
        drop(pointer(tfbuf.from_buffer(memory, "uint8")))
        drop(with_deallocator(lambda: os.write(1, b"once ")))
        if os.fork() == 0:
            memory.clear()
            drop(with_deallocator(done.set))
            os.write(1, b"child=%d " % done.wait(60))
            sys.exit()
        os.wait()
        gate.release()
    """
    assert run(program) == "child=1 once "
