"""Threads pass the same tensors down every route, and the process exits with some still held.

Arguments: releaser.c as a library, a number of forks, and the frameworks to take part.
"""

import collections
import ctypes
import functools
import gc
import os
import pickle
import random
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import tfbuf

THREADS, ROUNDS, SLOTS = 6, 400, 4
LARGE = 1 << 18  # enough to release the GIL and use the pool
releaser = ctypes.CDLL(sys.argv[1])
forks, frameworks = int(sys.argv[2]), sys.argv[3:]
made, released = [], []


def ones(count):
    """Its memory is spoilt when it is released, so a reader that comes too late sees that."""
    memory = tfbuf.ones(count, dtype="float32").numpy()
    token = object()
    made.append(token)

    def release(address, nbytes):
        memory[:] = np.nan
        released.append(token)

    return tfbuf.from_pointer(memory.ctypes.data, (count,), "float32", deallocator=release)


def drop_on_a_foreign_thread(x):
    """Takes the last reference there, unless another thread has one."""
    count, address = len(x), x.to_c(readonly=True).release()
    del x
    releaser.delete_on_a_thread(ctypes.c_void_p(address))
    return ones(count)


def through_framework(name, x):
    return tfbuf.asarray(tfbuf.to(x, name))


def through_a_tape(x):
    return tfbuf.grad(lambda v: tfbuf.sum(v * v) / 2)(x)


def through_pickle(x):
    buffers = []
    return pickle.loads(pickle.dumps(x, 5, buffer_callback=buffers.append), buffers=buffers)


ROUTES = [
    drop_on_a_foreign_thread,
    through_a_tape,
    through_pickle,
    lambda x: x * x,
    lambda x: x[::-1][::-1],
    lambda x: tfbuf.from_dlpack(x.__dlpack__(max_version=(1, 0))),
    lambda x: tfbuf.asarray(np.from_dlpack(x)),
    lambda x: tfbuf.from_buffer(memoryview(x), "float32"),
    lambda x: tfbuf.from_c(x.to_c(readonly=True)),
    lambda x: tfbuf.from_buffer(
        tfbuf.Buffer.from_c(tfbuf.Buffer(x).to_c(readonly=True)), "float32"
    ),
    *(functools.partial(through_framework, name) for name in frameworks),
]


def churn(slots, seed, rounds):
    choices = random.Random(seed)
    for turn in range(rounds):
        slot = choices.randrange(SLOTS)
        if choices.random() < 0.2:
            slots[slot] = ones(LARGE if choices.random() < 0.2 else 16)
        x = choices.choice(ROUTES)(slots[slot])
        assert x[0] == x[-1] == 1, turn
        slots[choices.randrange(SLOTS)] = x


def work_in_a_child():
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            os._exit(0 if all(route(ones(LARGE))[-1] == 1 for route in ROUTES) else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def share_and_release_everything():
    slots = [ones(16) for _ in range(SLOTS)]
    with ThreadPoolExecutor(THREADS) as pool:
        jobs = [pool.submit(churn, slots, seed, ROUNDS) for seed in range(THREADS)]
        for job in jobs:
            job.result()
    slots.clear()
    for _ in range(600):  # JAX lets go when it is next used, and TensorFlow on threads of its own
        for name in frameworks:
            tfbuf.to(np.ones(1, np.float32), name)
        gc.collect()
        if len(released) >= len(made):
            break
        time.sleep(0.1)
    assert collections.Counter(released) == collections.Counter(made), (len(released), len(made))
    print("each released once", flush=True)


def fork_and_exit_while_busy():
    held = [tfbuf.to(ones(16), name) for name in frameworks]
    held += [*map(tfbuf.asarray, held), ones(16).__dlpack__(), held]
    addresses = [ones(16).to_c().release() for _ in range(200)]
    addresses += [tfbuf.asarray(x).to_c(readonly=True).release() for x in held[: len(frameworks)]]
    # A framework may abort if a daemon thread is inside it at exit, with or without tfbuf.
    del ROUTES[-len(frameworks) :]
    slots = [ones(LARGE) for _ in range(SLOTS)]
    for seed in range(2):
        threading.Thread(target=churn, args=(slots, seed, sys.maxsize), daemon=True).start()
    for _ in range(forks):
        work_in_a_child()
    releaser.delete_across_exit((ctypes.c_void_p * len(addresses))(*addresses), len(addresses))
    return held


warnings.filterwarnings("ignore", "This process .* is multi-threaded")
threading.excepthook = lambda failure: (sys.excepthook(*failure[:3]), os._exit(3))
sys.setswitchinterval(1e-5)
for name in frameworks:  # not every framework can be imported from two threads at once
    tfbuf.to(np.ones(1, np.float32), name)
share_and_release_everything()
still_held = fork_and_exit_while_busy()
