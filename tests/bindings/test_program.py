"""The native executor, through its binding."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfbuf
from tests.support.native import ROOT
from tfbuf import errors
from tfbuf_ext.bindings.graph.program import ProgramBuilder, can_fuse
from tfbuf_ext.bindings.ops.dispatch import define_op, get_op

ADD, MUL, TANH, LESS, SELECT, CAST, FLOOR_DIV, SUM = map(
    get_op, ["AddV2", "Mul", "Tanh", "Less", "SelectV2", "Cast", "FloorDiv", "Sum"]
)
F32 = tfbuf.float32


def checked_sqrt(x):
    if (x < 0).any():
        raise ZeroDivisionError("negative")
    return np.sqrt(x)


SQRT = define_op("TestProgramSqrt", checked_sqrt)


def run(program, *arrays):
    return [result.numpy() for result in program.run([tfbuf.asarray(a) for a in arrays])]


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def one_op(op, *dtypes):
    builder = ProgramBuilder()
    return builder.finish(builder.op("only", op, [builder.input(dtype) for dtype in dtypes]))


def test_reuse_spares_inputs_constants_and_live_values():
    builder = ProgramBuilder()
    x = builder.input(F32)
    two = builder.constant(tfbuf.asarray([2, 2, 2], dtype=F32))
    (a,) = builder.op("a", ADD, [x, two])
    builder.release([x, two])
    (b,) = builder.op("b", MUL, [a, a])
    (c,) = builder.op("c", ADD, [a, b])
    builder.release([b])
    (total,) = builder.op("d", SUM, [c, builder.constant(tfbuf.asarray(0))], {"keep_dims": True})
    program = builder.finish([a, total])
    given = tfbuf.asarray([1, 2, 3], dtype=F32)
    for _ in range(2):
        assert [result.tolist() for result in program.run([given])] == [[3, 4, 5], [62]]


def test_results_share_memory_with_nothing():
    builder = ProgramBuilder()
    x = builder.input(F32)
    kept = tfbuf.asarray(floats(4))
    constant = builder.constant(kept)
    (y,) = builder.op("y", ADD, [x, constant])
    program = builder.finish([x, constant, y, y, builder.view("v", y, (4,), (slice(1, None),))])
    given = floats(4)
    arrays = [given, kept.numpy(), *run(program, given)]
    for index, array in enumerate(arrays):
        assert array.flags.writeable
        assert not any(np.shares_memory(array, other) for other in arrays[:index])


LAYOUTS = {
    "compact": lambda shape: floats(*shape),
    "transposed": lambda shape: floats(*shape[::-1]).T,
    "reversed": lambda shape: np.asarray(np.flip(floats(*shape))),
    "row": lambda shape: floats(*shape[-1:]),
    "column": lambda shape: floats(*shape[:-1], 1) if shape else floats(),
    "scalar": lambda shape: np.array(0.5, np.float32),
    "spread": lambda shape: np.broadcast_to(np.float32(0.25), shape),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(), (0, 3), (17,), (3, 1, 5), (7, 61, 3), (3, 41, 1100)])
def test_fused_steps_match_the_ops_one_by_one(shape, layout):
    builder = ProgramBuilder()
    inputs = [builder.input(F32), builder.input(F32)]
    (own,) = builder.op("own", ADD, [inputs[0], inputs[0]])
    instructions = [
        ("product", MUL, [0, 1], None),
        ("tanh", TANH, [2], None),
        ("less", LESS, [3, 1], None),
        ("select", SELECT, [4, 0, 2], None),
        ("wide", CAST, [5], {"DstT": tfbuf.float64}),
        ("twice", ADD, [6, 6], None),
        ("last", MUL, [0, 3], None),
    ]
    for wanted in [3, 4, 7], [8, 7]:
        outputs = builder.fused(shape, [own, inputs[1]], instructions, wanted)
        inputs += outputs
    builder.release([own])
    x, y = floats(*shape), LAYOUTS[layout](shape)
    values = [ADD(x, x), y]
    for _, op, operands, attrs in instructions:
        values.append(op(*(values[operand] for operand in operands), **(attrs or {})))
    results = run(builder.finish(inputs[2:]), x, y)
    for result, index in zip(results, [3, 4, 7, 8, 7], strict=True):
        np.testing.assert_array_equal(result, values[index].numpy(), strict=True)


def test_a_fused_step_with_many_live_registers():
    builder = ProgramBuilder()
    count = 300
    instructions = [("up", ADD, [index, 0], None) for index in range(count)]
    instructions += [("down", ADD, [count + index, index + 1], None) for index in range(count)]
    outputs = builder.fused((1000,), [builder.input(F32)], instructions, [2 * count])
    (result,) = run(builder.finish(outputs), np.ones(1000, np.float32))
    assert (result == count + 1 + sum(range(2, count + 2))).all()


def test_what_can_be_fused():
    assert can_fuse(ADD, [F32, F32])
    assert not can_fuse(ADD, [F32, tfbuf.int32])
    assert not can_fuse(SUM, [F32, tfbuf.int32])
    assert not can_fuse(SQRT, [F32])


@pytest.mark.parametrize(
    "key",
    [(), (1,), (-1, None, slice(None, None, -2)), (..., 2), (slice(5, 1), ...), (1, 2, 3, None)],
)
def test_views(key):
    builder = ProgramBuilder()
    program = builder.finish([builder.view("v", builder.input(F32), (3, 4, 5), key)])
    for x in floats(3, 4, 5), floats(5, 4, 3).T:
        np.testing.assert_array_equal(run(program, x)[0], x[key], strict=True)
    with pytest.raises(ValueError, match=r"node 'v'.*\(3, 4, 5\).*\(2,\)"):
        run(program, floats(2))


@pytest.mark.parametrize(
    ("predicate", "expected"), [(True, 6), (False, 9), (-0.0, 9), (0.5, 6), (256, 6), (0, 9)]
)
def test_cond(predicate, expected):
    builder = ProgramBuilder()
    flag, x = builder.input(tfbuf.asarray(predicate).dtype), builder.input(F32)
    outputs = builder.cond("c", flag, [x, x], one_op(ADD, F32, F32), one_op(MUL, F32, F32))
    assert run(builder.finish(outputs), predicate, np.float32(3)) == [expected]


def test_a_python_op_passes_its_exception_on():
    builder = ProgramBuilder()
    x = builder.input(F32)
    (y,) = builder.op("double", ADD, [x, x])
    program = builder.finish(builder.op("root", SQRT, [y], dtypes=[F32]))
    with pytest.raises(ZeroDivisionError, match=r"negative\nin node 'root'"):
        run(program, np.float32(-1))
    assert run(program, np.float32(8)) == [4]


def test_a_python_op_runs_in_an_exit_handler():
    script = """
import atexit
atexit.register(lambda: print(run(program, [4.0])[0]))
from tests.bindings.test_program import SQRT, ProgramBuilder, run, tfbuf
builder = ProgramBuilder()
dtypes = [tfbuf.float64]
program = builder.finish(builder.op("root", SQRT, [builder.input(*dtypes)], None, dtypes))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    assert (done.stdout, done.stderr) == ("[2.]\n", "")


def test_errors_name_the_node():
    with pytest.raises(ValueError, match=r"node 'only': AddV2: shapes \(2,\) and \(3,\)"):
        run(one_op(ADD, F32, F32), floats(2), floats(3))
    builder = ProgramBuilder()
    steps = [("sum", ADD, [0, 0], None), ("ratio", FLOOR_DIV, [1, 0], None)]
    program = builder.finish(builder.fused((2,), [builder.input(tfbuf.int64)], steps, [2]))
    with pytest.raises(ValueError, match="node 'ratio': FloorDiv: integer division by zero"):
        run(program, [1, 0])
    with pytest.raises(ValueError, match=r"\(3,\) does not broadcast"):
        run(program, [1, 2, 3])
    with pytest.raises(TypeError, match="input 0 must be int64, but is float32"):
        run(program, floats(2))
    with pytest.raises(ValueError, match="expected 1 inputs, but got 0"):
        run(program)


MISTAKES = {
    "no value 7": lambda b, x: b.op("n", ADD, [x, 7]),
    "has been released": lambda b, x: (b.release([x]), b.finish([x])),
    "must be float32": lambda b, x: b.op("n", ADD, [x, b.input(tfbuf.int32)]),
    "cannot be fused": lambda b, x: b.fused((), [x], [("n", SQRT, [0], None)], [1]),
    "not yet computed": lambda b, x: b.fused((), [x], [("n", TANH, [1], None)], [1]),
    "out of bounds": lambda b, x: b.view("n", x, (2,), (2,)),
    "in one branch": lambda b, x: b.cond(
        "n", x, [x, x], one_op(ADD, F32, F32), one_op(LESS, F32, F32)
    ),
    "has been finished": lambda b, x: (b.finish([]), b.input(F32)),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_the_builder_refuses(message):
    builder = ProgramBuilder()
    with pytest.raises(errors.Error, match=message):
        MISTAKES[message](builder, builder.input(F32))


def test_a_long_program_in_many_threads():
    builder = ProgramBuilder()
    value = builder.input(F32)
    one = builder.constant(tfbuf.asarray(1, dtype=F32))
    for _ in range(100_000):
        (following,) = builder.op("step", ADD, [value, one])
        builder.release([value])
        value = following
    program = builder.finish([value])
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda start: run(program, np.float32(start))[0].item(), range(4))
    assert list(results) == [start + 100_000 for start in range(4)]


def test_strings_are_read_whole_while_another_thread_assigns_them():
    texts = [b"a" * 200_000, b"b", b"c" * 400_000]
    values = [tfbuf.asarray([text] * 32) for text in texts]
    shared = values[0].copy()
    program = one_op(get_op("Identity"), tfbuf.string)

    def assign():
        for value in values * 100:
            shared[...] = value

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(assign)
        while not writer.done():
            read = program.run([shared])[0].tolist()
            is_whole = read[0] in texts and read.count(read[0]) == len(read)
            assert is_whole
        writer.result()
