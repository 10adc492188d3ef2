"""An error names the function or operator that the user wrote, and never the op behind it."""

import contextlib
import operator
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfbuf
from tests.support.op_rows import Draw, all_rows, converted
from tfbuf_ext.bindings.ops.dispatch import op_names

OP_NAME = re.compile(rf"Tfbuf|\b(?:{'|'.join(op_names())})\b")
# Few functions can take these beside their other arguments. Each becomes one argument in turn.
BAD_ARRAYS = [
    np.ones((7, 11, 13)),
    np.ones((0, 0)),
    np.array(-1),
    np.array([-99, 99]),
    np.array([1j]),
    np.array([True]),
    np.array(["text"]),
]


def message_of(function, *arguments):
    with pytest.raises(tfbuf.errors.Error) as caught:
        function(*arguments)
    return str(caught.value)


class Spy:
    """Stands for a namespace, and checks the subject of each error that its functions raise."""

    def __init__(self, namespace):
        self._namespace = namespace

    def __getattr__(self, name):
        value = getattr(self._namespace, name)
        if name in ("linalg", "fft", "nn") and self._namespace is tfbuf:
            return Spy(value)

        def call(*args, **kwargs):
            try:
                return value(*args, **kwargs)
            except tfbuf.errors.Error as error:
                assert str(error).startswith(f"{name}: ") or name == "asarray"
                raise

        return call if callable(value) and not isinstance(value, type) else value


def spoilt(arguments):
    """The arguments, with each in turn replaced by each bad array, and each integer by bad ones."""
    for position, argument in enumerate(arguments):
        replacements = [-7, 99] if type(argument) is int else BAD_ARRAYS
        if isinstance(argument, list):
            replacements = [[*argument, bad] for bad in BAD_ARRAYS]
        for bad in replacements:
            yield (*arguments[:position], bad, *arguments[position + 1 :])


@pytest.mark.parametrize("row", all_rows(), ids=lambda row: row.name)
def test_bad_inputs_to_each_row_of_the_op_table(row):
    @settings(max_examples=3)
    @given(st.data())
    def run(data):
        for arguments in spoilt(row.arguments(Draw(data.draw))):
            # The row's own code may be what refuses the argument.
            with contextlib.suppress(TypeError, ValueError, IndexError, AttributeError):
                try:
                    row.call(Spy(tfbuf), *converted(arguments, tfbuf.asarray, np.dtype))
                except tfbuf.errors.Error as error:
                    assert not OP_NAME.search(str(error))

    run()


OPERATORS = {
    "add": "add",
    "iadd": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "pow": "pow",
    "matmul": "matmul",
    "and_": "bitwise_and",
    "or_": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
    "lt": "less",
    "eq": "equal",
}


@pytest.mark.parametrize("dtype", ["bool", "int32", "float32", "complex64"])
@pytest.mark.parametrize(("python_name", "name"), OPERATORS.items())
def test_an_operator_names_its_function(python_name, name, dtype):
    x, y = tfbuf.ones(2, dtype=dtype), tfbuf.ones(3, dtype=dtype)
    assert message_of(getattr(operator, python_name), x, y).startswith(f"{name}: ")


def in_a_trace(x):
    return x + x[:2]


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("max", lambda x: x[:0].max()),
        ("min", lambda x: x[:0].min()),
        ("max", lambda x: np.max(x[:0])),
        ("add", lambda x: np.add(x, x[:2])),
        ("indexing", lambda x: x[tfbuf.asarray([9])]),
        ("indexing", lambda x: x[[9]]),
        ("assignment", lambda x: operator.setitem(x, [9], 0)),
        ("asarray", lambda x: tfbuf.asarray([x, x[:2]])),
        ("zeros", lambda x: tfbuf.zeros(-1)),
        ("diff", lambda x: tfbuf.diff(x, prepend=[[1]])),
        ("matmul", lambda x: tfbuf.empty((2**30, 0)) @ tfbuf.empty((0, 2**30))),
        ("add", lambda x: tfbuf.function(in_a_trace)(x)),
        ("add", lambda x: tfbuf.grad(in_a_trace)(x)),
    ],
)
def test_other_routes_to_an_op(name, call):
    assert message_of(call, tfbuf.ones(3)).startswith(f"{name}: ")


def test_execute_names_the_op():
    assert message_of(tfbuf.execute, "AddV2", [1, 2], [1, 2, 3]).startswith("AddV2: ")
    assert message_of(tfbuf.execute, "Sum", [1.0], 5).startswith("Sum: ")
    assert message_of(tfbuf.execute, "TfbufMax", tfbuf.ones(0), 0).startswith("TfbufMax: ")


def test_the_users_code_within_a_function_has_its_own_subjects():
    class Lazy:
        def __array__(self, dtype=None, copy=None):
            return tfbuf.max([])

    assert message_of(tfbuf.sum, Lazy()).startswith("max: ")
    assert message_of(operator.add, tfbuf.ones(1), Lazy()).startswith("max: ")


def test_a_path_is_not_taken_for_a_subject(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in ("model", "Sum"):
        assert message_of(tfbuf.io.load, path).startswith(f"{path}: ")
