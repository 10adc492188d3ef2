import ctypes
import json
import sys
import threading

import numpy as np
import pytest

import tfbuf
from tests.support.native import load_library, run


def names(profile, kind):
    return [event.name for event in profile.events if event.kind == kind]


def test_ops_allocations_and_copies(tmp_path):
    x = tfbuf.ones((2, 3))
    with tfbuf.profile() as profile:
        tfbuf.atan(x + x)
        line = sys._getframe().f_lineno + 1
        tfbuf.reshape(x.T, (6,))
    x * x
    assert names(profile, "op") == ["AddV2", "TfbufNumpyAtan"]
    assert [event.nbytes for event in profile.events if event.kind == "allocation"] == [48] * 3
    copy = profile.events[-1]
    assert (copy.name, copy.nbytes, copy.line) == ("strided", 48, f"{__file__}:{line}")
    assert "3 allocations of 144 bytes" in str(profile)
    assert str(profile).endswith(f"strided  1      48     {copy.line}")

    profile.export_chrome_trace(tmp_path / "trace.json")
    trace = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    add, atan = (event for event in trace if event["ph"] == "X")
    assert 0 <= add["ts"] <= add["ts"] + add["dur"] <= atan["ts"]
    assert trace[-1]["args"] == {"bytes": 48, "reason": "strided", "line": copy.line}


def test_traced_ops_are_recorded():
    traced = tfbuf.function(lambda x: tfbuf.sort(tfbuf.tanh(x * x + x) @ x))
    x = tfbuf.asarray(np.eye(3))
    traced(x)
    with tfbuf.profile() as profile:
        traced(x)
    assert names(profile, "op")[:2] == ["fused", "MatMul"]
    assert names(profile, "op")[-1].startswith("TfbufNumpy")


def test_threads_nesting_and_exceptions():
    x = tfbuf.ones(50_000)
    threads = [threading.Thread(target=lambda: [-x for _ in range(100)]) for _ in range(3)]
    with pytest.raises(ZeroDivisionError), tfbuf.profile() as outer:
        with tfbuf.profile() as inner:
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        tfbuf.exp(x), 1 / 0
    assert names(inner, "op") == ["Neg"] * 300
    assert names(outer, "op") == ["Neg"] * 300 + ["Exp"]
    assert {event.thread for event in inner.events} == {thread.native_id for thread in threads}


def test_misuse():
    with tfbuf.profile() as profile, pytest.raises(RuntimeError, match="has ended"):
        profile.summary()
    assert str(profile) == "no ops\n\n0 allocations of 0 bytes in all\n\nno copies"
    with pytest.raises(RuntimeError, match="one block"), profile:
        pass


def test_a_forked_child_records_only_its_own_profiles():
    script = """
import os, tfbuf
x = tfbuf.asarray([1.0])
with tfbuf.profile() as inherited:
    child = os.fork()
    x + x
with tfbuf.profile() as own:
    x + x
if child:
    os.wait()
print(*(sum(event.kind == "op" for event in profile.events) for profile in (inherited, own)))
"""
    assert run(sys.executable, "-W", "ignore", "-c", script).splitlines() == ["0 1", "1 1"]


def assign(target, source):
    target[...] = source


@pytest.mark.parametrize(
    ("action", "ops"),
    [
        (assign, ["TfbufAssign"]),
        (lambda target, source: assign(target[::2], 1), ["TfbufAssign"]),
        (lambda target, source: assign(target, target[::-1]), ["TfbufAssign"]),
        (lambda target, source: target.assign(source), ["TfbufAssign"]),
        (lambda target, source: source.copy(), ["TfbufCopy"]),
        (lambda target, source: source.compact(), []),  # which is a counted copy instead
    ],
)
def test_assignments_and_copy_are_ops(action, ops):
    target, source = tfbuf.Variable(tfbuf.zeros((200, 300))), tfbuf.ones((300, 200)).T
    with tfbuf.profile() as profile:
        action(target, source)
    assert names(profile, "op") == ops
    assert all(event.duration > 0 for event in profile.events if event.kind == "op")


def resolve_in_c(x):
    library = load_library()
    library.TFE_TensorHandleResolve.restype = ctypes.c_void_p
    tfbuf.from_c(library.TFE_TensorHandleResolve(x.to_handle(), None), own=True)


COPIES = {
    "compact": lambda x: x.compact(),
    "to_c": lambda x: x.to_c(readonly=True),
    "C": resolve_in_c,
    "requested": lambda x: tfbuf.to(x, "numpy", copy=True),
    "dtype": lambda x: tfbuf.asarray(x, dtype="float32"),
    "byte order": lambda x: tfbuf.asarray(x.numpy().view(">f8")),
}


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_a_copy_lasts_from_before_its_allocation_until_after_it(copy, tmp_path):
    x = tfbuf.ones((300, 200)).T
    with tfbuf.profile() as profile:
        copy(x)
    (event,) = (event for event in profile.events if event.kind == "copy")
    allocation = next(event for event in profile.events if event.kind == "allocation")
    assert 0 <= event.start <= allocation.start < event.start + event.duration
    profile.export_chrome_trace(tmp_path / "trace.json")
    trace = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    begin, end = (record for record in trace if record["cat"] == "copy")
    assert end["ts"] - begin["ts"] == pytest.approx(event.duration * 1e6)
