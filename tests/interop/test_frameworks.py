"""The special sources of each framework."""

import subprocess
import sys
import weakref

import numpy as np
import pytest

import tfbuf
from tests.support.frameworks import TARGETS, values_after_an_op

pytestmark = pytest.mark.peers


@pytest.fixture
def torch():
    return __import__("torch")


@pytest.fixture
def tf():
    return __import__("tensorflow")


@pytest.fixture
def pa():
    return __import__("pyarrow")


def check_counted_copy(source, expected, why, take=tfbuf.asarray):
    before = tfbuf.stats().copies
    assert why in tfbuf.explain(source, "numpy").reasons[0]
    assert take(source).tolist() == expected
    assert tfbuf.stats().copies == before + 1
    with pytest.raises(tfbuf.errors.CopyError, match=why):
        take(source, copy=False)


@pytest.mark.parametrize("take", [tfbuf.asarray, tfbuf.from_dlpack])
def test_torch_lazy_values(torch, take):
    z = torch.tensor([[1 + 2j, 3 - 4j]])
    check_counted_copy(z.conj().T, [[1 - 2j], [3 + 4j]], "conjugate bit", take)
    check_counted_copy(z.conj().imag, [[-2, 4]], "negative bit", take)
    check_counted_copy(z.conj().imag.detach(), [[-2, 4]], "negative bit", take)
    check_counted_copy(torch._neg_view(torch.tensor([1, 2])), [-1, -2], "negative bit", take)
    check_counted_copy(torch._efficientzerotensor(2), [0, 0], "zeros", take)
    check_counted_copy(torch._efficientzerotensor(3)[1:], [0, 0], "zeros", take)


@pytest.mark.parametrize("target", TARGETS)
def test_torch_negative_bit_reaches_every_target(torch, target):
    result = tfbuf.to(torch.tensor([1 + 2j, 3 - 4j]).conj().imag, target)
    assert values_after_an_op(result, target).tolist() == [-2, 4]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("take", [tfbuf.asarray, tfbuf.from_dlpack, lambda x: tfbuf.to(x, "jax")])
def test_torch_refusals(torch, take):
    for source, advice in [
        (torch.ones(2, requires_grad=True), r"detach\(\)"),
        (torch.nn.Parameter(torch.ones(2)), r"detach\(\)"),
        ((torch.ones(2, requires_grad=True) * 2)[1:], r"detach\(\)"),
        (torch.ones(2).to_sparse(), "dense"),
        (torch.ones(2, 2).to_sparse_csr(), "dense"),
        (torch.ones(2).to_mkldnn(), "dense"),
        (torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]), "nested"),
        (torch.ones(2, device="meta"), "meta"),
        (torch.quantize_per_tensor(torch.ones(2), 0.5, 0, torch.qint8), "dequantize"),
        (torch.empty(2, dtype=torch.complex32), "32"),
    ]:
        with pytest.raises(tfbuf.errors.InvalidArgumentError, match=advice):
            take(source)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("start", [0, 5000])
def test_a_torch_view_with_no_memory_is_refused(torch, start):
    def refuse(x):
        with pytest.raises(BufferError, match="no memory"):
            tfbuf.asarray(x)

    whole = torch.arange(6000.0)
    view = whole[start : start + 2]
    assert tfbuf.asarray(view).tolist() == [start, start + 1]
    torch.func.functionalize(lambda x: refuse(x[start:]))(whole)
    with torch._subclasses.FakeTensorMode():
        fake = torch.ones(6000)[start:]
    refuse(fake)
    whole.untyped_storage().resize_(0)
    refuse(view)
    refuse(torch.nn.Parameter(view, requires_grad=False))


@pytest.mark.parametrize("call", [tfbuf.to, tfbuf.explain])
def test_a_conversion_has_the_rank_limit_of_numpy(call):
    with pytest.raises(ValueError, match="up to 64, not 65"):
        call(tfbuf.empty((1,) * 65, dtype="float8_e5m2"), "tensorflow")


def test_a_frozen_parameter_may_be_given_other_memory(torch):
    layer = torch.nn.Linear(4, 4).requires_grad_(False)
    expected, alive = layer.weight.tolist(), weakref.ref(layer.weight.untyped_storage())
    tensor = tfbuf.asarray(layer.weight, copy=False)
    layer.double()
    assert alive() is not None
    assert tensor.tolist() == expected


def test_torch_memory_is_writable_and_outlives_its_tensor(torch):
    source = torch.zeros(1000)
    tensor = tfbuf.asarray(source)
    tensor[0] = 5
    assert source[0] == 5
    del source
    torch.ones(1000)
    assert tensor.sum().item() == 5


def test_memory_from_jax_tensorflow_and_arrow_is_read_only(tf, pa):
    import jax.numpy as jnp

    array = np.ones(4, np.float32)
    for source in (
        jnp.ones(4),
        tf.ones(4),
        tf.Variable(array),
        pa.array(array),
        pa.chunked_array([array]),
        pa.Tensor.from_numpy(array),
        pa.py_buffer(array),
    ):
        assert tfbuf.asarray(source, copy=False).readonly


def test_a_view_of_immutable_memory_is_still_shared_with_the_other(tf):
    tensor = tfbuf.asarray(tf.ones((4, 16)))[1:]
    assert tfbuf.to(tensor, "jax", copy=False).unsafe_buffer_pointer() == tensor.data_ptr()


def test_a_variable_is_its_present_value(tf):
    variable = tf.Variable([1.0, 2.0])
    tensor = tfbuf.asarray(variable, copy=False)
    variable.assign_add([10.0, 10.0])
    assert tensor.tolist() == [1, 2]
    variable.sparse_read([0])
    check_counted_copy(variable, [11, 12], "sparse access")


@pytest.mark.parametrize("value", [[[b"a\0", b""], [b"\xff" * 40, b"b"]], b"one\0", []])
def test_strings_to_and_from_tensorflow(tf, value):
    source = tf.constant(value, tf.string)
    check_counted_copy(source, value, "string")
    check_counted_copy(source, value, "string", tfbuf.from_dlpack)
    check_counted_copy(tf.Variable(source), value, "string")
    result = tfbuf.to(source, "tensorflow")
    assert (result.dtype, np.array(result.numpy(), object).tolist()) == (tf.string, value)
    for target in ("torch", "jax"):
        with pytest.raises(TypeError, match="string"):
            tfbuf.to(source, target)


@pytest.mark.parametrize("name", ["qint8", "quint8", "qint16", "quint16", "qint32"])
def test_quantized_dtypes_to_and_from_tensorflow(tf, name):
    tensor = tfbuf.asarray(tf.constant([1, 2], tf.as_dtype(name)))
    result = tfbuf.to(tensor, "tensorflow")
    assert (tensor.dtype.name, result.dtype.name, result.numpy().tolist()) == (name, name, [1, 2])


def test_a_tensorflow_resource_is_refused(tf):
    with pytest.raises(TypeError, match="resource"):
        tfbuf.from_dlpack(tf.Variable(1.0).handle)


def test_arrow_arrays_that_are_shared(pa):
    numbers = np.arange(48, dtype=np.int32)
    flat = pa.array(numbers)
    pairs = pa.FixedSizeListArray.from_arrays(flat, 2)
    rows = pa.FixedSizeListArray.from_arrays(flat, 24)
    permuted = pa.fixed_shape_tensor(pa.int32(), [2, 3, 4], permutation=[2, 0, 1])
    for source, expected in [
        (flat[5:9], numbers[5:9]),
        (pa.chunked_array([flat[:0], flat[3:]]), numbers[3:]),
        (pa.chunked_array([], pa.int32()), numbers[:0]),
        (pairs[3:5], numbers.reshape(-1, 2)[3:5]),
        (pa.FixedSizeListArray.from_arrays(flat[2:], 2)[1:], numbers[4:].reshape(-1, 2)),
        (pa.FixedSizeListArray.from_arrays(pairs, 3)[1:], numbers.reshape(-1, 3, 2)[1:]),
        (
            pa.FixedShapeTensorArray.from_numpy_ndarray(numbers.reshape(4, 3, 4))[1:],
            numbers.reshape(4, 3, 4)[1:],
        ),
        (
            pa.ExtensionArray.from_storage(permuted, rows),
            numbers.reshape(2, 2, 3, 4).transpose(0, 3, 1, 2),
        ),
        (pa.Tensor.from_numpy(numbers.reshape(6, 8).T), numbers.reshape(6, 8).T),
    ]:
        tensor = tfbuf.asarray(source, copy=False)
        np.testing.assert_array_equal(tensor.numpy(), expected, strict=True)
        assert tensor.size == 0 or tensor.data_ptr() == expected.ctypes.data


def test_nulls_outside_an_arrow_slice_do_not_matter(pa):
    assert tfbuf.asarray(pa.array([None, 1, 2])[1:]).tolist() == [1, 2]
    assert tfbuf.asarray(pa.array([None, [1, 2]], pa.list_(pa.int8(), 2))[1:]).tolist() == [[1, 2]]


def test_arrow_arrays_that_are_copied(pa):
    flags = [index % 3 == 0 for index in range(20)]
    pairs = pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2))
    check_counted_copy(pa.array(flags)[5:], flags[5:], "bits")
    check_counted_copy(pa.chunked_array([flags, flags]), flags * 2, "bits")
    check_counted_copy(pa.chunked_array([[1.5], [], [2.5, 3.5]]), [1.5, 2.5, 3.5], "combine_chunks")
    check_counted_copy(pa.chunked_array([pairs, pairs[1:]]), [[1, 2], [3, 4], [3, 4]], "2 chunks")


def test_arrow_refusals(pa):
    pair = pa.list_(pa.int8(), 2)
    for source, error, cause in [
        (pa.array([1.0, None]), ValueError, "nulls"),
        (pa.array([True, None]), ValueError, "nulls"),
        (pa.chunked_array([[1], [None]], pa.int8()), ValueError, "nulls"),
        (pa.array([[1, 2], None], pair), ValueError, "nulls"),
        (pa.array([[1, None]], pair), ValueError, "nulls"),
        (pa.array(["a"]), TypeError, "string"),
        (pa.array([[1], [2, 3]]), TypeError, "list"),
        (pa.array([1], pa.timestamp("s")), TypeError, "timestamp"),
        (pa.array([1]).dictionary_encode(), TypeError, "dictionary"),
        (pa.table({"a": [1, None]}), TypeError, "columns"),
    ]:
        with pytest.raises(error, match=cause):
            tfbuf.asarray(source)


def test_a_jax_array_on_several_devices_is_gathered():
    script = """
import jax, tfbuf
jax.config.update("jax_num_cpu_devices", 2)
sharding = jax.NamedSharding(jax.make_mesh((2,), ("x",)), jax.P("x"))
x = jax.device_put(jax.numpy.arange(4), sharding)
assert "several devices" in tfbuf.explain(x, "numpy").reasons[0]
assert tfbuf.asarray(x).tolist() == [0, 1, 2, 3] and tfbuf.stats().copies == 1
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("imports", ["tfbuf, tensorflow as tf", "tensorflow as tf, tfbuf"])
def test_either_import_order_with_tensorflow(imports):
    script = f"""
import {imports}
ours = tfbuf.asarray([[1.0, 2.0], [3.0, 4.0]]).copy()
theirs = tfbuf.to(ours, "tensorflow", copy=False)
back = tfbuf.asarray(tf.matmul(theirs, theirs), copy=False)
assert back.tolist() == (ours @ ours).tolist() == [[7, 10], [15, 22]]
assert tfbuf.from_c(back.to_c(readonly=True)).data_ptr() == back.data_ptr()
assert tf.strings.length(tfbuf.to(["abc"], "tensorflow")).numpy().tolist() == [3]
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)


def test_an_arrow_scalar_is_that_row_of_its_array(pa):
    rows = pa.FixedSizeListArray.from_arrays(pa.array(range(48)), 24)
    permuted = pa.fixed_shape_tensor(pa.int64(), [2, 3, 4], permutation=[1, 2, 0])
    flags = pa.array([[True], [False]], pa.list_(pa.bool_(), 1))
    for array in (rows, pa.ExtensionArray.from_storage(permuted, rows), flags, pa.array([1.5, 2])):
        row, whole = tfbuf.asarray(array[1]), tfbuf.asarray(array)
        assert (row.dtype, row.tolist()) == (whole.dtype, whole.tolist()[1])
    with pytest.raises(ValueError, match="null"):
        tfbuf.asarray(pa.array([None], rows.type)[0])
    with pytest.raises(TypeError, match="string"):
        tfbuf.asarray(pa.scalar("ab"))
