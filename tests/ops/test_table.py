"""Every row of the op table, against NumPy and array-api-strict."""

import warnings
from contextlib import contextmanager

import array_api_strict as strict
import numpy as np
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

import tfbuf
from tests.support import cases
from tests.support.op_rows import Draw, all_rows, assert_same, converted, leaves

REFUSALS = (TypeError, ValueError, IndexError, OverflowError)


def broadcast(array):
    """Read-only, and with a stride of zero where the values allow."""
    repeats = array.ndim and array.size and array.tobytes() == array[:1].tobytes() * len(array)
    return tfbuf.asarray(
        np.broadcast_to(array[:1].copy() if repeats else array.copy(), array.shape)
    )


LAYOUTS = (*cases.LAYOUTS, broadcast)


@contextmanager
def quietly():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def from_numpy(row, arguments):
    arguments = converted(arguments, np.array, np.dtype)
    with quietly():
        return row.numpy(*arguments) if row.numpy else row.call(np, *arguments)


def from_strict(row, arguments):
    """None for what the standard leaves open."""
    try:
        with quietly():
            arguments = converted(
                arguments, lambda x: strict.asarray(x.copy()), lambda d: getattr(strict, d.name)
            )
            results = leaves(row.call(strict, *arguments))
    except (*REFUSALS, AttributeError, KeyError):
        return None
    return [np.from_dlpack(x) if hasattr(x, "__dlpack__") else x for x in results]


def check_results(row, results, expected):
    assert len(results) == len(expected)
    for result, wanted in zip(results, expected, strict=True):
        if isinstance(wanted, np.ndarray | np.generic):
            assert isinstance(result, tfbuf.Tensor)
            assert_same(result.numpy(), np.asarray(wanted), row.ulps, row.floor, row.signed_zeros)
        else:
            assert result == wanted


def check_memory(row, results, inputs, originals):
    tensors = [x.numpy() for x in inputs if isinstance(x, tfbuf.Tensor)]
    arrays = [x for x in originals if isinstance(x, np.ndarray)]
    for tensor, array in zip(tensors, arrays, strict=True):
        assert tensor.tobytes() == array.tobytes(), "an input was changed"
    for result in results:
        if isinstance(result, tfbuf.Tensor) and result.size:
            assert any(np.may_share_memory(result.numpy(), x) for x in tensors) == row.view
            assert row.view or not result.readonly


def check_example(row, draw):
    """Returns whether NumPy took the arguments."""
    arguments = row.arguments(draw)
    note(f"arguments: {arguments!r}")
    inputs = converted(arguments, lambda x: draw.choice(LAYOUTS)(x), cases.tfbuf_dtype)
    try:
        expected = leaves(from_numpy(row, arguments))
    except REFUSALS as error:
        with pytest.raises(tuple(kind for kind in REFUSALS if isinstance(error, kind))):
            row.call(tfbuf, *inputs)
        return False
    results = leaves(row.call(tfbuf, *inputs))
    check_results(row, results, expected)
    check_memory(row, results, leaves(inputs), leaves(arguments))
    if row.standard and (expected := from_strict(row, arguments)) is not None:
        check_results(row, results, expected)
    return True


@pytest.mark.parametrize("row", all_rows(), ids=lambda row: row.name)
def test_row(row, request):
    taken = []

    @settings(max_examples=request.config.getoption("--op-examples"))
    @given(st.data())
    def run(data):
        taken.append(check_example(row, Draw(data.draw)))

    run()
    assert sum(taken) >= len(taken) / 5, "the row mostly draws arguments that NumPy refuses"
