"""Every op against real TensorFlow: the same values, or the same status code.

Each module in `rows` has a generator `rows(rng)` of cases for one family of ops. tfbuf runs every
case over compact, strided and misaligned inputs. Where TensorFlow's definition allows a dtype that
it has no CPU kernel for, there is no oracle, and tfbuf only has to survive the case.
"""

import inspect

import numpy as np
import pytest

import tfbuf
from tests.support.cases import COMPLEXES, FLOATS, LAYOUTS, STRING, arguments, run
from tests.support.kernel_rows import CASES
from tests.support.op_listing import GRAPH_ONLY_OPS
from tfbuf_ext.bindings.ops.dispatch import op_names

pytestmark = pytest.mark.peers

INVALID_ARGUMENT = 3
NO_KERNEL = object()
NO_KERNEL_MESSAGES = ["Could not find device for node", "The input data type is not supported"]
# tests/core/graph compares these with TensorFlow, as nodes.
ONLY_IN_FUNCTIONS = {*GRAPH_ONLY_OPS, "Const", "NoOp"}
RENAMED_IN_PYTHON = {"squeeze_dims": "axis"}


def tensorflow_outcome(call):
    """A list of arrays, a status code, or NO_KERNEL."""
    import tensorflow as tf

    def make_tensor(array):
        return tf.constant(array, tf.as_dtype(array.dtype))

    function = getattr(tf.raw_ops, call.op)
    inputs, attrs = arguments(call, make_tensor, tf.as_dtype)
    keywords = dict(zip(inspect.signature(function).parameters, inputs, strict=False))
    keywords |= {RENAMED_IN_PYTHON.get(name, name): value for name, value in attrs.items()}
    try:
        outputs = function(**keywords)
    except tf.errors.OpError as error:
        lacks_kernel = any(message in error.message for message in NO_KERNEL_MESSAGES)
        return NO_KERNEL if lacks_kernel else error.error_code
    if isinstance(outputs, tf.Tensor):
        outputs = [outputs]
    return [
        np.asarray(output.numpy(), STRING if output.dtype == tf.string else None)
        for output in outputs
    ]


def tfbuf_outcome(call, layout):
    try:
        return run(call, layout)
    except tfbuf.errors.Error as error:
        return int(error.code)


def agree(call, got, expected):
    """Element by element, for arrays of one shape and dtype."""
    if expected.dtype in COMPLEXES:
        same = agree(call, got.real, expected.real) & agree(call, got.imag, expected.imag)
    elif expected.dtype in FLOATS:
        got, expected = got.astype(np.float64), expected.astype(np.float64)
        same = got == expected
        if call.signed_zeros:
            same &= np.signbit(got) == np.signbit(expected)
        same |= np.isnan(got) & np.isnan(expected)
    else:
        return np.asarray(got == expected)
    if call.rtol or call.atol:
        got, expected = got.astype(np.complex128), expected.astype(np.complex128)
        close = np.abs(got - expected) <= call.atol + call.rtol * np.abs(expected)
        same |= close & np.isfinite(expected)
    return np.asarray(same)


def summary(outcome):
    if isinstance(outcome, int):
        return f"status {outcome}"
    return ", ".join(f"{array.dtype}{list(array.shape)}" for array in outcome)


def difference(call, got, expected):
    if summary(got) != summary(expected):
        return f"got {summary(got)}, expected {summary(expected)}"
    if isinstance(expected, int):
        return None
    for index, (ours, theirs) in enumerate(zip(got, expected, strict=True)):
        with np.errstate(all="ignore"):
            wrong = ~agree(call, ours, theirs)
        if wrong.any():
            return (
                f"output {index} at {np.argwhere(wrong)[:4].tolist()}: "
                f"got {ours[wrong][:4]}, expected {theirs[wrong][:4]}"
            )
    return None


@pytest.mark.parametrize("op", sorted(CASES))
def test_op_agrees_with_tensorflow(op):
    problems = []
    compared_values = False
    for call in CASES[op]:
        expected = tensorflow_outcome(call)
        compared_values |= isinstance(expected, list)
        for layout in LAYOUTS:
            got = tfbuf_outcome(call, layout)
            if expected is not NO_KERNEL and (problem := difference(call, got, expected)):
                with np.printoptions(threshold=24):
                    problems.append(f"{call}\n  with {layout.__name__} inputs: {problem}")
                break
    if problems:
        heading = f"{len(problems)} of {len(CASES[op])} cases differ"
        pytest.fail("\n".join([heading, *problems[:10]]), pytrace=False)
    assert compared_values, "TensorFlow refused every case"


def test_every_op_with_a_tensorflow_name_has_rows():
    import tensorflow as tf

    ours = {name for name in op_names() if hasattr(tf.raw_ops, name)}
    assert ours - ONLY_IN_FUNCTIONS == set(CASES)


@pytest.mark.parametrize(
    ("got", "expected"),
    [
        ([np.float32([0.0])], [np.float32([-0.0])]),
        ([np.float32([np.nan])], [np.float32([1])]),
        ([np.complex64([1j])], [np.complex64([2j])]),
        ([np.int64([2**62])], [np.int64([2**62 + 1])]),
        ([np.int32([1])], [np.int64([1])]),
        ([np.int32([1])], [np.int32(1)]),
        ([], INVALID_ARGUMENT),
        (INVALID_ARGUMENT, 5),
    ],
)
def test_planted_differences_are_found(got, expected):
    assert difference(CASES["Identity"][0], got, expected)
