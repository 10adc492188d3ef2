"""TensorProto from Python and from C, against hand-made messages and real TensorFlow."""

import ctypes
import struct

import ml_dtypes
import numpy as np
import pytest

import tfbuf
from tests.support.checkpoints import TEXTS, assert_same, examples
from tests.support.native import load_library
from tests.support.protos import field, mutations, tensor_proto, varint
from tfbuf import errors
from tfbuf.io import from_proto, to_proto

EXAMPLES = examples()
C = load_library()
C.TF_NewStatus.restype = ctypes.c_void_p
C.TF_Message.restype = ctypes.c_char_p


def call(function, *arguments):
    status = ctypes.c_void_p(C.TF_NewStatus())
    function(*arguments, status)
    code, message = C.TF_GetCode(status), C.TF_Message(status).decode()
    C.TF_DeleteStatus(status)
    if code != 0:
        assert code == 3, message
        raise errors.InvalidArgumentError(message)


def decode_in_c(data, max_bytes=2**31):
    target = tfbuf.asarray(0).to_c()
    call(C.TFBUF_TensorFromProto, tfbuf.Buffer(data).to_c(), target, ctypes.c_size_t(max_bytes))
    return tfbuf.from_c(target)


def encode_in_c(array):
    target = tfbuf.Buffer(b"old").to_c()
    call(C.TFBUF_TensorToProto, tfbuf.asarray(array).compact().to_c(), target)
    return bytes(tfbuf.Buffer.from_c(target))


in_both_languages = pytest.mark.parametrize(
    ("decode", "encode"), [(from_proto, to_proto), (decode_in_c, encode_in_c)], ids=["Python", "C"]
)


def floats(number, code, *values):
    return field(number, struct.pack(f"<{len(values)}{code}", *values))


def varints(number, *values):
    return field(number, b"".join(map(varint, values)))


def unpacked_float(value):
    return varint(8 * 5 + 5) + struct.pack("<f", value)


def texts(*values):
    return np.array(values, dtype=object)


UNKNOWN = field(99, "text") + field(98, 7) + varint(8 * 97 + 3) + field(1, 2) + varint(8 * 97 + 4)
ENCODINGS = {
    "content": (tensor_proto(1, [2], floats(4, "f", 1, 2)), np.float32([1, 2])),
    "packed": (tensor_proto(1, [2], floats(5, "f", 1, 2)), np.float32([1, 2])),
    "unpacked": (tensor_proto(1, [2], unpacked_float(1), unpacked_float(2)), np.float32([1, 2])),
    "unpacked, then packed": (
        tensor_proto(1, [3], unpacked_float(1), floats(5, "f", 2, 3)),
        np.float32([1, 2, 3]),
    ),
    "too many": (tensor_proto(6, [], varints(7, -1, 5)), np.int8(-1)),
    "empty, with a value": (tensor_proto(1, [0, 3], floats(5, "f", 1)), np.zeros((0, 3), "f4")),
    "no floats": (tensor_proto(1, [2, 1]), np.float32([[0], [0]])),
    "a wide bool": (tensor_proto(10, [2], varints(11, 0, 256)), np.array([False, True])),
    "long strings": (
        tensor_proto(7, [3], field(8, ""), field(8, "a" * 30)),
        texts(b"", b"a" * 30, b"a" * 30),
    ),
    "mixed": (tensor_proto(3, [4], field(7, -1), varints(7, 2, 3)), np.int32([-1, 2, 3, 3])),
    "last repeats": (tensor_proto(2, [2, 2], floats(6, "d", 1, 2)), np.float64([[1, 2], [2, 2]])),
    "no values": (tensor_proto(9, [3]), np.int64([0, 0, 0])),
    "scalar": (tensor_proto(9, [], field(10, -(2**63))), np.int64(-(2**63))),
    "empty": (tensor_proto(1, [2, 0]), np.zeros((2, 0), np.float32)),
    "int8": (tensor_proto(6, [2], varints(7, -128, 127)), np.int8([-128, 127])),
    "uint32": (tensor_proto(22, [1], varints(16, 2**32 - 1)), np.uint32([2**32 - 1])),
    "uint64": (tensor_proto(23, [1], field(17, 2**64 - 1)), np.uint64([2**64 - 1])),
    "bool": (tensor_proto(10, [3], varints(11, 0, 1)), np.array([False, True, True])),
    "half": (tensor_proto(19, [2], varints(13, 0x3C00, 0xC000)), np.float16([1, -2])),
    "bfloat16": (tensor_proto(14, [1], field(13, 0x3F80)), np.ones(1, ml_dtypes.bfloat16)),
    "float8": (tensor_proto(24, [2], field(18, b"\x3c")), np.ones(2, ml_dtypes.float8_e5m2)),
    "int4": (tensor_proto(29, [2], varints(7, -1, 7)), np.array([-1, 7], ml_dtypes.int4)),
    "complex64": (tensor_proto(8, [2], floats(9, "f", 1, 2)), np.complex64([1 + 2j] * 2)),
    "complex128": (tensor_proto(18, [1], floats(12, "d", 1, 2)), np.complex128([1 + 2j])),
    "strings": (tensor_proto(7, [3], field(8, b""), field(8, b"\0a")), texts(b"", b"\0a", b"\0a")),
    "no strings": (tensor_proto(7, [2]), texts(b"", b"")),
    "packed strings": (tensor_proto(7, [2], field(4, b"\1\2abc")), texts(b"a", b"bc")),
    "unknown fields": (UNKNOWN + tensor_proto(3, [1], UNKNOWN, field(7, 5)), np.int32([5])),
    "values first": (field(7, 5) + tensor_proto(3, [2]), np.int32([5, 5])),
}
# TensorFlow is not asked about this one.
HALF_COMPLEX = (tensor_proto(8, [2], floats(9, "f", 1, 2, 3)), np.complex64([1 + 2j] * 2))
READABLE = ENCODINGS | {"half a complex number": HALF_COMPLEX}
REFUSED = {
    "a resource": (tensor_proto(20, []), "resource"),
    "half a varint": (tensor_proto(3, [2], field(7, b"\x80")), "malformed"),
    "no dtype": (b"", "dtype"),
    "a variant": (tensor_proto(21, []), "variant"),
    "truncated": (tensor_proto(1, [2], floats(4, "f", 1, 2))[:-1], "truncated"),
    "short content": (tensor_proto(1, [3], floats(4, "f", 1, 2)), r"8 bytes .* shape \(3,\)"),
    "half a value": (tensor_proto(1, [2], field(5, b"abcdef")), "within a value"),
    "a negative length": (tensor_proto(1, [-1]), "negative"),
    "unknown rank": (field(1, 1) + field(2, field(3, 1)), "rank is unknown"),
    "too many axes": (tensor_proto(1, [1] * 255), "rank 254"),
    "overflow": (tensor_proto(1, [2**40, 2**40]), "1099511627776"),
    "a terabyte": (tensor_proto(1, [2**38], floats(5, "f", 1)), "max_bytes"),
    "a repeated text": (tensor_proto(7, [2**20], field(8, bytes(4096))), "max_bytes"),
    "lengths that lie": (tensor_proto(7, [2], field(4, b"\1\x7fabc")), "lengths"),
}


@in_both_languages
@pytest.mark.parametrize(("data", "expected"), READABLE.values(), ids=READABLE)
def test_every_encoding(decode, encode, data, expected):
    assert_same(decode(data), expected)
    assert_same(decode(encode(expected)), expected)


@pytest.mark.parametrize("decode", [from_proto, decode_in_c])
@pytest.mark.parametrize(("data", "message"), REFUSED.values(), ids=REFUSED)
def test_bad_protos_are_refused(decode, data, message):
    with pytest.raises(errors.InvalidArgumentError, match=f"TensorProto: .*{message}"):
        decode(data)


@pytest.mark.parametrize("case", READABLE)
def test_mutated_bytes_give_an_error_or_a_tensor_that_survives_a_round_trip(case):
    for mutant in mutations(READABLE[case][0], np.random.default_rng(0), 300):
        try:
            written = encode_in_c(decode_in_c(mutant, max_bytes=2**20))
        except errors.InvalidArgumentError as error:
            assert "TensorProto: " in str(error)
        else:
            assert encode_in_c(decode_in_c(written)) == written


@pytest.mark.parametrize("decode", [from_proto, decode_in_c])
def test_the_limit_counts_numbers_and_text(decode):
    for data in (tensor_proto(1, [2**18 + 1]), tensor_proto(7, [1000], field(8, "a" * 2000))):
        with pytest.raises(errors.InvalidArgumentError, match="limit"):
            decode(data, max_bytes=2**20)


@pytest.mark.parametrize("name", EXAMPLES)
def test_round_trips_from_any_layout(name):
    array = EXAMPLES[name]
    for view in (array, array.T, array[::-1, ::2], array[:0], array[0, 0, ...]):
        tensor = from_proto(to_proto(view))
        assert_same(tensor, view)
        assert tensor.is_aligned and not tensor.readonly


def test_large_tensors_and_every_buffer():
    array = np.arange(600_000, dtype=np.int32).reshape(600, 1000).T
    data = to_proto(array)
    for buffer in (data, bytearray(data), memoryview(b"x" + data)[1:], tfbuf.Buffer(data)):
        assert_same(from_proto(buffer), array)


def test_the_caller_sets_the_limit():
    data = tensor_proto(1, [1000])
    with pytest.raises(ValueError, match=r"\(1000,\) is larger than the limit .* 3999 bytes"):
        from_proto(data, max_bytes=3999)
    for limit in (4000, np.int64(4000), 10**30):
        assert from_proto(data, max_bytes=limit).nbytes == 4000
    with pytest.raises(ValueError, match="max_bytes must not be negative"):
        from_proto(data, max_bytes=-1)
    with pytest.raises(TypeError, match="max_bytes must be an integer"):
        from_proto(data, max_bytes=1e9)
    with pytest.raises(TypeError, match="not str"):
        from_proto("dtype: DT_FLOAT")


def test_a_proto_past_two_gigabytes_is_not_written():
    with pytest.raises(ValueError, match=r"\(536870912,\) would pass protobuf's limit"):
        to_proto(np.broadcast_to(np.float32(1), 2**29))
    with pytest.raises(errors.InvalidArgumentError, match="2 GB"):
        encode_in_c(np.empty(2**31, np.uint8))


@pytest.mark.peers
@in_both_languages
@pytest.mark.parametrize("name", EXAMPLES)
def test_both_ways_with_tensorflow(decode, encode, name):
    import tensorflow as tf
    from tensorflow.core.framework.tensor_pb2 import TensorProto

    array = EXAMPLES[name]
    for view in (array, array[:0], array[0, 1, ...], np.broadcast_to(array[0, 1, ...], (9, 9))):
        message = tf.make_tensor_proto(view)
        assert_same(from_proto(message), view)
        assert_same(decode(message.SerializeToString()), view)
        # TensorFlow takes a list that has integers past int64 through floats.
        small = np.asarray(view // 2) if name == "uint64" else view
        listed = tf.make_tensor_proto(small.tolist(), message.dtype, view.shape)
        assert_same(decode(listed.SerializeToString()), small)
        assert_same(tf.make_ndarray(TensorProto.FromString(encode(view))), view)
    filled = tf.make_tensor_proto(array[0, :2], shape=[4])
    assert_same(from_proto(filled), array[0, [0, 1, 1, 1]])


@pytest.mark.peers
def test_both_ways_with_tensorflows_kernels():
    import tensorflow as tf

    for array in (TEXTS, *(EXAMPLES[name] for name in ("float32", "bool", "bfloat16", "int64"))):
        assert_same(from_proto(tf.io.serialize_tensor(array).numpy()), array)
        assert_same(tf.io.parse_tensor(to_proto(array), tf.as_dtype(array.dtype)), array)


@pytest.mark.peers
@pytest.mark.parametrize(("data", "expected"), ENCODINGS.values(), ids=ENCODINGS)
def test_tensorflow_reads_the_hand_made_encodings_alike(data, expected):
    import tensorflow as tf

    # By value, since TensorFlow sets the unused bits of a negative int4.
    theirs = tf.io.parse_tensor(data, tf.as_dtype(expected.dtype))
    assert np.asarray(theirs).tolist() == expected.tolist()


@pytest.mark.peers
@pytest.mark.parametrize("name", ["qint8", "quint8", "qint16", "quint16", "qint32"])
def test_quantized_types(name):
    import tensorflow as tf

    for values in ([1, 2, 3], [7]):
        message = tf.make_tensor_proto([(value,) for value in values], tf.as_dtype(name))
        tensor = from_proto(message)
        assert (tensor.dtype.name, tensor.bitcast(name[1:]).tolist()) == (name, values)
        assert tf.io.parse_tensor(to_proto(tensor), name).numpy().tolist() == values


@pytest.mark.peers
def test_another_message_is_refused():
    import tensorflow as tf

    with pytest.raises(TypeError, match=r"not tensorflow\.TensorShapeProto"):
        from_proto(tf.TensorShape([1]).as_proto())


def test_a_message_in_a_scalar_string_tensor():
    message = to_proto(np.int32([7, 0]))  # which ends in NULs
    for data in (tfbuf.asarray(np.array(message, object)), np.array(message, object)):
        with tfbuf.no_copy():
            assert from_proto(data).tolist() == [7, 0]
    with pytest.raises(ValueError, match=r"one message, not strings of shape \(2,\)"):
        from_proto(tfbuf.asarray([message, message]))
    with pytest.raises(TypeError):
        from_proto(np.array(7, object))


@pytest.mark.peers
def test_what_serialize_tensor_gives():
    import tensorflow as tf

    values = tf.constant([[1, 0, 3]])
    dtypes = ["bool", "int8", "uint64", "float16", "bfloat16", "float64", "complex64"]
    for source in [*(tf.cast(values, dtype) for dtype in dtypes), tf.constant([b"a\0", b""])]:
        with tfbuf.no_copy():
            tensor = from_proto(tf.io.serialize_tensor(source))
        assert (tensor.dtype.name, tensor.tolist()) == (source.dtype.name, source.numpy().tolist())
    with pytest.raises(ValueError, match="one at a time"):
        from_proto(tf.map_fn(tf.io.serialize_tensor, values, fn_output_signature=tf.string))
    with tf.Graph().as_default(), pytest.raises(TypeError, match=r"inside a tf\.function"):
        from_proto(tf.io.serialize_tensor([1]))
