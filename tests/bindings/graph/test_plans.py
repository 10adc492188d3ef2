"""Graphs, plans and runs, through their bindings."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfbuf
from tests.support.native import ROOT
from tfbuf import errors
from tfbuf_ext.bindings.graph.graph_builder import GraphBuilder
from tfbuf_ext.bindings.graph.plans import PASS_NAMES, Planner
from tfbuf_ext.bindings.graph.value_types import Type
from tfbuf_ext.bindings.ops.dispatch import get_op
from tfbuf_ext.bindings.ops.python_ops import define_op

ADD, MUL, TANH, LESS, SELECT, CAST, FLOOR_DIV, SUM, INDEX = map(
    get_op, ["AddV2", "Mul", "Tanh", "Less", "SelectV2", "Cast", "FloorDiv", "Sum", "TfbufIndex"]
)
F32 = tfbuf.float32
ANY = Type(F32, None)
ALL_BUT_MEMORY = set(PASS_NAMES) - {"memory_plan"}


def checked_sqrt(x):
    if (x < 0).any():
        raise ZeroDivisionError("negative")
    return np.sqrt(x)


SQRT = define_op("TestPlanSqrt", checked_sqrt)


def planned(graph, outputs, skipped=()):
    graph.set_outputs(outputs)
    return Planner(graph, skipped).plan()


def run(plan, *arrays):
    return [result.numpy() for result in plan.run([tfbuf.asarray(a) for a in arrays])]


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def one_op(op, *dtypes):
    graph = GraphBuilder("one")
    inputs = [graph.add_input(Type(dtype, None)) for dtype in dtypes]
    graph.set_outputs(graph.add_op(op, inputs, name="only"))
    return graph


def member_counts(plan):
    return [len(node.members) for node in plan.graph.nodes()]


def test_reuse_spares_inputs_constants_and_live_values():
    graph = GraphBuilder("f")
    x = graph.add_input(ANY)
    (a,) = graph.add_op(ADD, [x, graph.add_constant(tfbuf.asarray([2, 2, 2], dtype=F32))])
    (b,) = graph.add_op(MUL, [a, a])
    (c,) = graph.add_op(ADD, [a, b])
    (total,) = graph.add_op(SUM, [c, graph.add_constant(tfbuf.asarray(0))], {"keep_dims": True})
    plan = planned(graph, [a, total], ALL_BUT_MEMORY)
    given = tfbuf.asarray([1, 2, 3], dtype=F32)
    for _ in range(2):
        assert [result.tolist() for result in plan.run([given])] == [[3, 4, 5], [62]]


def test_results_share_memory_with_nothing():
    graph = GraphBuilder("f")
    x = graph.add_input(ANY)
    kept = tfbuf.asarray(floats(4))
    constant = graph.add_constant(kept)
    (y,) = graph.add_op(ADD, [x, constant])
    (view,) = graph.add_op(INDEX, [y], {"key": (slice(1, None),)}, [ANY])
    given = floats(4)
    arrays = [given, kept.numpy(), *run(planned(graph, [x, constant, y, y, view]), given)]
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


@pytest.mark.parametrize("is_known", [True, False], ids=["known shapes", "unknown shapes"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(), (0, 3), (17,), (3, 1, 5), (7, 61, 3), (3, 41, 1100)])
def test_fused_nodes_match_the_ops_one_by_one(shape, layout, is_known):
    x, y = tfbuf.asarray(floats(*shape)), tfbuf.asarray(LAYOUTS[layout](shape))
    steps = [
        (MUL, [0, 1], None),
        (TANH, [2], None),
        (LESS, [3, 1], None),
        (SELECT, [4, 0, 2], None),
        (CAST, [5], {"DstT": tfbuf.float64}),
        (ADD, [6, 6], None),
        (MUL, [0, 3], None),
    ]
    for wanted in [3, 4, 7, 8], [8, 7]:
        graph = GraphBuilder("f")
        values = [graph.add_input(z if is_known else ANY) for z in (x, y)]
        # A new tensor, whose memory the fused node may take over.
        (values[0],) = graph.add_op(get_op("AddN"), [values[0]] * 2, None, [x] if is_known else [])
        tensors = [ADD(x, x), y]
        for op, operands, attrs in steps:
            tensors.append(op(*(tensors[index] for index in operands), **(attrs or {})))
            inputs = [values[index] for index in operands]
            values += graph.add_op(op, inputs, attrs, tensors[-1:] if is_known else [])
        plan = planned(graph, [values[index] for index in wanted])
        assert member_counts(plan) == [0, len(steps)]
        for result, index in zip(run(plan, x, y), wanted, strict=True):
            np.testing.assert_array_equal(result, tensors[index].numpy(), strict=True)


def test_a_fused_node_with_many_live_registers():
    graph = GraphBuilder("f")
    count = 300
    values = [graph.add_input(ANY)]
    for index in range(count):
        values += graph.add_op(ADD, [values[index], values[0]])
    for index in range(count):
        values += graph.add_op(ADD, [values[count + index], values[index + 1]])
    plan = planned(graph, values[-1:])
    assert member_counts(plan) == [2 * count]
    assert (run(plan, np.ones(1000, np.float32))[0] == count + 1 + sum(range(2, count + 2))).all()


@pytest.mark.parametrize(
    "key",
    [
        (),
        (1,),
        (-1, None, slice(None, None, -2)),
        (..., 2),
        (slice(5, 1), ...),
        (1, 2, 3, None),
        (slice(-(10**30), 10**30, 10**30), slice(10**30, -(10**30), -(10**30))),
    ],
)
def test_views_of_any_shape(key):
    graph = GraphBuilder("f")
    plan = planned(graph, graph.add_op(INDEX, [graph.add_input(ANY)], {"key": key}, [ANY]))
    for x in floats(3, 4, 5), floats(5, 4, 3).T, floats(2, 7, 4, 3):
        np.testing.assert_array_equal(run(plan, x)[0], x[key], strict=True)
    if key:
        with pytest.raises(IndexError, match=r"node 'TfbufIndex_0'.*too many for shape \(\)"):
            run(plan, floats())


@pytest.mark.parametrize(
    ("predicate", "expected"), [(True, 6), (False, 9), (-0.0, 9), (0.5, 6), (256, 6), (0, 9)]
)
def test_cond(predicate, expected):
    graph = GraphBuilder("f")
    flag, x = graph.add_input(tfbuf.asarray(predicate)), graph.add_input(ANY)
    outputs = graph.add_cond([flag, x, x], one_op(ADD, F32, F32), one_op(MUL, F32, F32))
    assert run(planned(graph, outputs), predicate, np.float32(3)) == [expected]


@pytest.mark.parametrize(("is_needed_later", "allocations"), [(False, 1), (True, 2)])
def test_a_branch_consumes_the_inputs_that_die_with_it(is_needed_later, allocations):
    graph = GraphBuilder("f")
    flag, x = graph.add_input(tfbuf.asarray(True)), graph.add_input(ANY)
    (fresh,) = graph.add_op(ADD, [x, x])
    (result,) = graph.add_cond([flag, fresh], one_op(TANH, F32), one_op(TANH, F32))
    plan = planned(graph, [result, fresh] if is_needed_later else [result])
    inputs = [tfbuf.asarray(True), tfbuf.asarray(floats(100))]
    with tfbuf.profile() as profile:
        results = plan.run(inputs)
    assert sum(event.kind == "allocation" for event in profile.events) == allocations
    np.testing.assert_allclose(results[0].numpy(), np.tanh(2 * floats(100)), rtol=1e-6)


def test_plans_are_kept_for_each_set_of_feeds_and_fetches():
    runs = []
    counted = define_op("TestPlanCounted", lambda x: runs.append(1) or x + 1)
    graph = GraphBuilder("f")
    x = graph.add_input(ANY)
    one = tfbuf.asarray(np.float32(1))
    (two,) = graph.add_op(counted, [graph.add_constant(one)], None, [one])
    (middle,) = graph.add_op(ADD, [x, two])
    (last,) = graph.add_op(MUL, [middle, middle])
    planner, end = Planner(graph), graph.node_count
    for _ in range(2):
        assert run(planner.plan([x], [last], end), np.float32(1)) == [9]
        assert run(planner.plan([middle], [last], end), np.float32(5)) == [25]
        assert run(planner.plan([x], [middle, last], end), np.float32(0)) == [2, 4]
    assert len(runs) == 2  # folded once for each of the two plans that need it
    assert [node.op for node in graph.nodes()] == [counted, ADD, MUL]
    with pytest.raises(ValueError, match="is needed, but is not fed"):
        planner.plan([], [last], end)


def test_a_python_op_passes_its_exception_on():
    graph = GraphBuilder("f")
    x = graph.add_input(ANY)
    plan = planned(graph, graph.add_op(SQRT, graph.add_op(ADD, [x, x]), None, [ANY]))
    with pytest.raises(ZeroDivisionError, match=r"negative\nin node 'TestPlanSqrt_1'"):
        run(plan, np.float32(-1))
    assert run(plan, np.float32(8)) == [4]


def test_a_python_op_that_fails_while_it_is_folded_fails_when_it_is_reached():
    graph = GraphBuilder("f")
    negative = tfbuf.asarray(np.float32(-1))
    plan = planned(graph, graph.add_op(SQRT, [graph.add_constant(negative)], None, [negative]))
    with pytest.raises(ZeroDivisionError, match="negative"):
        run(plan)


def test_an_interrupt_while_folding_is_not_lost():
    def interrupted(x):
        raise KeyboardInterrupt

    graph, one = GraphBuilder("f"), tfbuf.ones(())
    op = define_op("TestPlanInterrupted", interrupted)
    with pytest.raises(KeyboardInterrupt):
        planned(graph, graph.add_op(op, [graph.add_constant(one)], None, [one]))


def test_a_python_op_runs_in_an_exit_handler():
    script = """
import atexit
atexit.register(lambda: print(run(plan, np.float32([4]))[0]))
from tests.bindings.graph.test_plans import ANY, SQRT, GraphBuilder, np, planned, run
graph = GraphBuilder("f")
plan = planned(graph, graph.add_op(SQRT, [graph.add_input(ANY)], None, [ANY]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    assert (done.stdout, done.stderr) == ("[2.]\n", "")


def test_errors_name_the_node():
    with pytest.raises(ValueError, match=r"node 'only': AddV2: shapes \(2,\) and \(3,\)"):
        run(Planner(one_op(ADD, F32, F32)).plan(), floats(2), floats(3))
    graph, pair = GraphBuilder("f"), Type(tfbuf.int64, (2,))
    x = graph.add_input(pair)
    (total,) = graph.add_op(ADD, [x, x], None, [pair])
    plan = planned(graph, graph.add_op(FLOOR_DIV, [total, x], None, [pair], name="ratio"))
    assert member_counts(plan) == [2]
    with pytest.raises(ValueError, match="node 'ratio': FloorDiv: integer division by zero"):
        run(plan, [1, 0])
    with pytest.raises(ValueError, match=r"\(3,\) does not broadcast"):
        run(plan, [1, 2, 3])
    with pytest.raises(TypeError, match="input 0 must be int64, but is float32"):
        run(plan, floats(2))
    with pytest.raises(ValueError, match="expected 1 inputs, but got 0"):
        run(plan)


MISTAKES = {
    "no value 7": lambda g, x: g.add_op(ADD, [x, 7]),
    "no value -1": lambda g, x: g.set_outputs([-1]),
    "must be float32": lambda g, x: g.add_op(ADD, [x, g.add_input(Type(tfbuf.int32, ()))]),
    "has 1 results, not 2": lambda g, x: g.add_op(TANH, [x], None, [ANY, ANY]),
    "in one branch": lambda g, x: g.add_cond(
        [x, x, x], one_op(ADD, F32, F32), one_op(LESS, F32, F32)
    ),
    "expected 1 inputs": lambda g, x: g.add_cond([x], one_op(TANH, F32), one_op(TANH, F32)),
    "its own branch": lambda g, x: g.add_cond([x, x], g, g),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_the_builder_refuses(message):
    graph = GraphBuilder("f")
    with pytest.raises(errors.Error, match=message):
        MISTAKES[message](graph, graph.add_input(ANY))


@pytest.mark.parametrize("skipped", [(), ALL_BUT_MEMORY], ids=["fused", "unfused"])
def test_a_long_plan_in_many_threads(skipped):
    graph = GraphBuilder("f")
    value, one = graph.add_input(ANY), graph.add_constant(tfbuf.asarray(1, dtype=F32))
    for _ in range(100_000):
        (value,) = graph.add_op(ADD, [value, one])
    plan = planned(graph, [value], skipped)
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda start: run(plan, np.float32(start))[0].item(), range(4))
    assert list(results) == [start + 100_000 for start in range(4)]


def test_strings_are_read_whole_while_another_thread_assigns_them():
    texts = [b"a" * 200_000, b"b", b"c" * 400_000]
    values = [tfbuf.asarray([text] * 32) for text in texts]
    shared = values[0].copy()
    plan = Planner(one_op(get_op("Identity"), tfbuf.string)).plan()

    def assign():
        for value in values * 100:
            shared[...] = value

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(assign)
        while not writer.done():
            read = plan.run([shared])[0].tolist()
            is_whole = read[0] in texts and read.count(read[0]) == len(read)
            assert is_whole
        writer.result()
