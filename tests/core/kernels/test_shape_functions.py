"""Each op's shape function against its own kernel, on every row of the op's table."""

import random

import pytest

import tfbuf
from tests.support.cases import arguments, compact, tfbuf_dtype
from tests.support.kernel_rows import CASES
from tests.support.op_listing import GRAPH_ONLY_OPS
from tfbuf_ext.bindings.graph.value_types import Type, infer_types, type_of
from tfbuf_ext.bindings.ops.dispatch import get_op, op_names

MOST_ROWS = 300


def flat_call(call):
    inputs, attrs = arguments(call, compact, tfbuf_dtype)
    flat = [x for item in inputs for x in (item if isinstance(item, list) else [item])]
    return tuple(flat), attrs


def blurred(tensor, chooser):
    """The tensor itself, or a type that knows some of its shape."""
    sizes = tuple(chooser.choice([size, size, None]) for size in tensor.shape)
    choices = [tensor, type_of(tensor), Type(tensor.dtype, sizes), Type(tensor.dtype, None)]
    return chooser.choices(choices, [4, 2, 3, 1])[0]


def allows(kind, tensor):
    if kind.shape is None:
        return kind.dtype is tensor.dtype
    sizes = zip(kind.shape, tensor.shape, strict=False)
    same_rank = len(kind.shape) == tensor.ndim
    return kind.dtype is tensor.dtype and same_rank and all(a in (None, b) for a, b in sizes)


def test_the_check_tells_shapes_apart():
    x = tfbuf.ones((2, 3))
    assert all(allows(Type(x.dtype, shape), x) for shape in [None, (2, 3), (None, 3)])
    assert not any(allows(Type(x.dtype, shape), x) for shape in [(2,), (3, None), (2, 3, None)])


def test_every_built_in_kernel_has_a_shape_function():
    ops = [op for op in map(get_op, op_names()) if op.forward is None and not op.is_from_user]
    # A node of these takes its shapes from the graphs that it runs, or has no outputs.
    others = {*GRAPH_ONLY_OPS, "NoOp"}
    assert {op.name for op in ops if not op.has_shape_function} == others


@pytest.mark.parametrize("name", CASES)
def test_what_it_says_holds_whenever_the_kernel_succeeds(name):
    op, chooser = get_op(name), random.Random(name)
    successes = 0
    for call in chooser.sample(CASES[name], min(len(CASES[name]), MOST_ROWS)):
        inputs, attrs = flat_call(call)
        try:
            outputs = op.evaluate(inputs, attrs)
        except tfbuf.errors.Error:
            outputs = None
        guesses = [[blurred(x, chooser) for x in inputs] for _ in range(8)]
        if outputs is None:  # it may say anything, but must survive
            for operands in [inputs, *guesses]:
                try:
                    infer_types(op, operands, attrs)
                except tfbuf.errors.Error:
                    continue
            continue
        successes += 1
        exact = list(map(type_of, outputs))
        assert infer_types(op, inputs, attrs) == exact, call
        if not op.is_sized_by_values:
            assert infer_types(op, map(type_of, inputs), attrs) == exact, call
        for operands in guesses:
            inferred = infer_types(op, operands, attrs)
            assert all(map(allows, inferred, outputs)), (call, operands, inferred)
    assert successes


def unknown(*shape):
    return Type(tfbuf.float32, shape)


def ints(*values):
    return tfbuf.asarray(values, dtype="int32")


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("AddV2", [unknown(None, 1), unknown(5)], (None, 5)),
        ("AddV2", [unknown(None), unknown(5)], (5,)),
        ("MatMul", [unknown(None, 3), unknown(3, 4)], (None, 4)),
        ("BatchMatMulV2", [unknown(None, 2, 3), unknown(3, None)], (None, 2, None)),
        ("Sum", [unknown(None, 3, 4), ints(1)], (None, 4)),
        ("Reshape", [unknown(None, 6), ints(-1, 2, 3)], (None, 2, 3)),
        ("Transpose", [unknown(None, 6), ints(1, 0)], (6, None)),
        ("ConcatV2", [unknown(None, 2), unknown(7, 3), ints(1)[0]], (7, 5)),
        ("GatherV2", [unknown(9, 8), Type(tfbuf.int32, (None, 2)), ints(0)[0]], (None, 2, 8)),
        ("StridedSlice", [unknown(None, 8), ints(0, 2), ints(3, 6), ints(1, 2)], (None, 2)),
        ("Pad", [unknown(None, 8), ints([1, 1], [2, 3])], (None, 13)),
        ("Fill", [Type(tfbuf.int32, (2,)), unknown()], (None, None)),
        ("Shape", [unknown(None, None, 1)], (3,)),
    ],
)
def test_it_keeps_what_is_known(name, operands, expected):
    assert infer_types(get_op(name), operands)[0].shape == expected
