"""Views against NumPy's, and the rest of what a Tensor is by itself."""

import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tfbuf
from tests.support.layouts import assert_same_view, counting, strided_arrays


@given(strided_arrays(), st.data())
def test_basic_indexing(array, data):
    key = data.draw(hnp.basic_indices(array.shape, allow_newaxis=True))
    expected, view = array[key], tfbuf.asarray(array)[key]
    if isinstance(expected, np.generic):
        assert view.numpy().tobytes() == expected.tobytes()
        assert not np.may_share_memory(view.numpy(), array)
        return
    assert_same_view(view.numpy(), expected)
    assert view.readonly == (not array.flags.writeable)


@st.composite
def shapes_of_size(draw, size):
    if size == 0:
        return (draw(st.integers(0, 3)), 0)
    shape = []
    for _ in range(draw(st.integers(0, 4))):
        shape.append(draw(st.sampled_from([d for d in range(1, size + 1) if size % d == 0])))
        size //= shape[-1]
    return (*shape, draw(st.sampled_from([size, -1])))


@given(strided_arrays(), st.data())
def test_reshape_is_a_view_exactly_when_numpys_is(array, data):
    shape = data.draw(shapes_of_size(array.size))
    tensor = tfbuf.asarray(array)
    before = tfbuf.stats().copies
    result = tensor.reshape(shape).numpy()
    try:
        expected = array.reshape(shape, copy=False)
    except ValueError:
        np.testing.assert_array_equal(result, array.reshape(shape))
        assert tfbuf.stats().copies == before + 1
        with pytest.raises(tfbuf.errors.CopyError, match="no view"):
            tensor.reshape(shape, copy=False)
    else:
        assert_same_view(result, expected)
        assert tfbuf.stats().copies == before


@given(strided_arrays(), st.data())
def test_transposes_and_broadcasts(array, data):
    tensor = tfbuf.asarray(array)
    axes = data.draw(st.permutations(range(array.ndim)))
    assert_same_view(tensor.transpose(axes).numpy(), array.transpose(axes))
    assert_same_view(tensor.T.numpy(), array.T)
    shape = (2, *(3 if size == 1 else size for size in array.shape))
    spread = tfbuf.broadcast_to(tensor, shape)
    assert_same_view(spread.numpy(), np.broadcast_to(array, shape))
    assert spread.readonly


@given(strided_arrays())
def test_bitcast_to_bytes_and_back_is_a_view(array):
    tensor = tfbuf.asarray(array)
    with tfbuf.no_copy():
        raw = tensor.bitcast(tfbuf.uint8)
        assert_same_view(raw.bitcast(tensor.dtype).numpy(), array)
    assert raw.shape == array.shape + (array.itemsize,) * (array.itemsize > 1)
    assert raw.numpy().tobytes() == array.tobytes()


def test_bitcast_of_scattered_bytes_is_a_counted_copy():
    array = counting((2, 4), "uint8")[:, ::2]
    with pytest.raises(tfbuf.errors.CopyError, match="whole uint16"), tfbuf.no_copy():
        tfbuf.asarray(array).bitcast(tfbuf.uint16)
    assert tfbuf.asarray(array).bitcast(tfbuf.uint16).tolist() == [0x200, 0x604]


def test_compact_copies_only_what_is_not():
    tensor = tfbuf.asarray(counting((3, 4), offset=1))
    assert tensor.compact() is tensor
    copy = tensor.T.compact()
    assert (copy.is_compact, copy.is_aligned, copy.readonly) == (True, True, False)
    with pytest.raises(tfbuf.errors.CopyError, match="not compact"), tfbuf.no_copy():
        tensor.T.compact()


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda t: t[2], IndexError, "index 2 is out of bounds for axis 0 with size 2"),
        (lambda t: t[0, -4], IndexError, "index -4"),
        (lambda t: t[2**70], IndexError, "out of bounds"),
        (lambda t: t[0, 0, 0], IndexError, "too many"),
        (lambda t: t[..., ...], IndexError, "one ellipsis"),
        (lambda t: t[(None,) * 253], IndexError, "rank 254"),
        (lambda t: t[1.0], IndexError, "integers or booleans"),
        (lambda t: t[::0], ValueError, "cannot be zero"),
        (lambda t: t[0.5:], TypeError, "must be integers"),
        (lambda t: t.reshape(4), ValueError, r"shape \(2, 3\) to \(4,\)"),
        (lambda t: t.reshape(-1, -1), ValueError, "more than one -1"),
        (lambda t: t.reshape(-2, -3), ValueError, "negative"),
        (lambda t: t.reshape(2**40, 2**40), ValueError, "overflows"),
        (lambda t: t.reshape(2**70), ValueError, "overflows"),
        (lambda t: t.reshape(2.0, 3), TypeError, "expected an integer"),
        (lambda t: t.transpose(0, 0), ValueError, "not a permutation"),
        (lambda t: t.transpose(0, 1, 2), ValueError, "not a permutation"),
        (lambda t: tfbuf.broadcast_to(t, (3, 3)), ValueError, "cannot broadcast"),
        (lambda t: tfbuf.broadcast_to(t, (2**62, 2, 3)), ValueError, "overflows"),
        (lambda t: tfbuf.broadcast_to(t, (2**55, 2, 3)).compact(), MemoryError, "out of memory"),
        (lambda t: t.bitcast(tfbuf.float64), ValueError, "last dimension must be 2"),
        (lambda t: t.bitcast(tfbuf.string), TypeError, "cannot bitcast"),
        (lambda t: t.bitcast("float33"), TypeError, "not a dtype"),
        (lambda t: t[(None,) * 70].numpy(), ValueError, "NumPy's limit"),
        (lambda t: t.item(), ValueError, "one element"),
        (bool, ValueError, "one element"),
        (float, TypeError, "0-d"),
        (lambda t: len(t[0, 0]), TypeError, "0-d"),
        (lambda t: tfbuf.Tensor(t), TypeError, "asarray"),
        (lambda t: tfbuf.asarray(t, device="cuda:0"), ValueError, "cannot move"),
        (lambda t: tfbuf.asarray(t, copy="yes"), TypeError, "copy must be"),
    ],
)
def test_bad_input(action, error, message):
    with pytest.raises(error, match=message) as caught:
        action(tfbuf.asarray(counting((2, 3))))
    assert isinstance(caught.value, tfbuf.errors.Error)


def test_repr():
    assert repr(tfbuf.asarray(np.eye(2, dtype="f"))) == (
        "Tensor([[1., 0.],\n        [0., 1.]], shape=(2, 2), dtype=float32)"
    )
    assert repr(tfbuf.from_buffer(b"\1", "int8")) == (
        "Tensor([1], shape=(1,), dtype=int8, readonly=True)"
    )
    assert len(repr(tfbuf.broadcast_to(tfbuf.asarray(1), (10**6, 10**6)))) < 400
    assert f"{tfbuf.asarray(1 / 3):.2f} {tfbuf.asarray([1, 2])}" == "0.33 [1 2]"


def test_weak_references():
    tensor = tfbuf.asarray([1])
    reference = weakref.ref(tensor)
    assert reference() is tensor
    del tensor
    assert reference() is None


def test_a_tensor_that_was_never_filled_is_empty():
    tensor = tfbuf.Tensor.__new__(tfbuf.Tensor)
    assert (tensor + tensor[:]).numpy().shape == (0,)


def test_dtypes_equal_numpys():
    assert tfbuf.float32 == np.float32 == np.dtype(tfbuf.float32)
    assert {np.dtype("int8"): "found"}[tfbuf.int8] == "found"
    assert tfbuf.float32 not in (tfbuf.float64, np.float64, np.dtype(">f4"), None)
    assert pickle.loads(pickle.dumps(tfbuf.bfloat16)) is tfbuf.bfloat16


def test_errors_carry_their_code_and_survive_pickling():
    with pytest.raises(KeyError) as caught:
        tfbuf.execute("Matmul")
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, tfbuf.errors.NotFoundError)
    assert (type(error), error.code) == (caught.type, 5)
    assert str(error).startswith("no op is named 'Matmul'; did you mean MatMul")
