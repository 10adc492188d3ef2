"""Ops written in Python, as Python and C callers see them."""

import contextlib
import ctypes
import signal
import sys

import numpy as np
import pytest

import tfbuf
from tests.support import native
from tfbuf import errors


@pytest.fixture(scope="module")
def caller(tmp_path_factory):
    source = native.ROOT / "tests/core/programs/caller.c"
    return native.build(source, tmp_path_factory.mktemp("caller") / "it.so", *native.TFBUF_FLAGS)


def test_an_op_with_many_attrs():
    specs = [f"a{index}: int = {index}" for index in range(4096)]
    with pytest.raises(ValueError, match="at most 4096 attrs"):
        tfbuf.register_op("TooManyAttrs", attrs=[*specs, "last: int"])(print)
    tfbuf.register_op("ManyAttrs", inputs="x: int64", outputs="y: int64", attrs=specs)(
        lambda x, **attrs: x + sum(attrs.values())
    )

    def fn(x):
        return tfbuf.execute("ManyAttrs", x, a4095=0, a0=7)

    x = tfbuf.asarray(1)
    loaded = tfbuf.load_function(tfbuf.function(fn).trace(x).export("many"))
    assert {f(x).item() for f in (fn, tfbuf.function(fn), loaded)} == {1 + 7 + sum(range(4095))}


def test_lists_attrs_and_several_outputs():
    @tfbuf.register_op(
        "ScaleEach",
        inputs=["xs: N * T", "shift: T"],
        outputs=["ys: N * T", "count: int64"],
        attrs=["N: int", "T: {float, double}", "scale: float = 2.0"],
    )
    def scale_each(xs, shift, *, scale):
        assert all(x.readonly for x in xs)
        return [x.numpy() * scale + shift.numpy() for x in xs], len(xs)

    x = np.array([1.0, 2.0])
    results = tfbuf.execute("ScaleEach", [x, x[::-1]], 1.0)
    assert [result.tolist() for result in results] == [[3, 5], [5, 3], 2]
    assert tfbuf.execute("ScaleEach", [x], 0.0, scale=3.0)[0].tolist() == [3, 6]
    with pytest.raises(TypeError, match=r"ScaleEach.*int64"):
        tfbuf.execute("ScaleEach", [np.arange(2)], 1)


def test_the_tape_sees_one_op_and_uses_its_registered_gradient():
    tfbuf.register_op("Cube", inputs="x: double", outputs="y: double")(lambda x: x * x * x)
    tfbuf.register_gradient("Cube")(lambda op, grad: 100 * grad * op.inputs[0])
    x = tfbuf.asarray(2.0)
    with tfbuf.GradientTape() as tape:
        tape.watch(x)
        y = tfbuf.execute("Cube", x)
    assert (y.item(), tape.gradient(y, x).item()) == (8, 200)


@pytest.mark.parametrize(
    ("raised", "seen", "code"),
    [
        (ValueError, ValueError, 3),
        (IndexError, IndexError, 3),
        (ZeroDivisionError, errors.UnknownError, 2),
        (SystemExit, errors.UnknownError, 2),
        (errors.DataLossError, errors.DataLossError, 15),
    ],
)
def test_an_exception_becomes_a_status(raised, seen, code, caller):
    name = f"Raise{raised.__name__}"

    @tfbuf.register_op(name, outputs="y: int64")
    def raising():
        raise raised("100%s")

    with pytest.raises(seen, match=f"{name}: {raised.__name__}: 100%s"):
        tfbuf.execute(name)
    assert ctypes.CDLL(caller).execute_on_a_thread(name.encode()) == -code


@pytest.mark.parametrize(
    ("name", "result", "message"),
    [
        ("TooFew", (1,), "list or tuple of 2"),
        ("NotInts", (1, 1.0), "1 must be int64, but is float"),
    ],
)
def test_results_are_checked(name, result, message):
    tfbuf.register_op(name, outputs=["a: int64", "b: int64"])(lambda: result)
    with pytest.raises(errors.InvalidArgumentError, match=message):
        tfbuf.execute(name)


@pytest.mark.parametrize(
    ("name", "inputs", "message"),
    [("AddV2", "", "already"), ("Vague", "x: T", "expected a dtype"), ("A\0", "", "NUL")],
)
def test_bad_definitions_are_refused(name, inputs, message):
    with pytest.raises(ValueError, match=message):
        tfbuf.register_op(name, inputs=inputs)(print)


def test_foreign_threads_may_call_until_python_exits(caller):
    script = f"""
import contextlib
import ctypes, numpy, tfbuf
tfbuf.register_op("Answer", outputs="y: int64")(lambda: numpy.array([42]))
caller = ctypes.CDLL({str(caller)!r})
print(caller.execute_on_a_thread(b"Answer"), flush=True)
caller.execute_during_and_after_exit()
"""
    assert native.run(sys.executable, "-c", script).split() == ["42", "-14"]


def test_an_interrupt_is_not_lost(request):
    # A background job starts with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))

    @tfbuf.register_op("Interrupted")
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), contextlib.suppress(errors.CancelledError):
        tfbuf.execute("Interrupted")
