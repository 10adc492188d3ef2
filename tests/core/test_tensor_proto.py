"""TensorProto, through the C calls."""

import ctypes
import struct

import numpy as np
import pytest

import tfbuf
from tests.support.protos import field, mutations, tensor_proto, varint
from tfbuf._paths import library_dir

C = ctypes.CDLL(str(library_dir() / "libtfbuf.so"))
C.TF_NewStatus.restype = ctypes.c_void_p
C.TF_Message.restype = ctypes.c_char_p
FLOAT, INT32, INT8, STRING, COMPLEX64, BOOL, HALF = 1, 3, 6, 7, 8, 10, 19


def call(function, *arguments):
    status = ctypes.c_void_p(C.TF_NewStatus())
    function(*arguments, status)
    code, message = C.TF_GetCode(status), C.TF_Message(status).decode()
    C.TF_DeleteStatus(status)
    if code != 0:
        raise ValueError(message)


def decode(data, max_bytes=2**20):
    target = tfbuf.asarray(0).to_c()
    call(C.TFBUF_TensorFromProto, tfbuf.Buffer(data).to_c(), target, ctypes.c_size_t(max_bytes))
    return tfbuf.from_c(target)


def encode(tensor):
    target = tfbuf.Buffer(b"old").to_c()
    call(C.TFBUF_TensorToProto, tensor.to_c(), target)
    return bytes(tfbuf.Buffer.from_c(target))


def floats(*values):
    return struct.pack(f"<{len(values)}f", *values)


READ = {
    "content": (FLOAT, [2], field(4, floats(1, 2)), [1, 2]),
    "packed": (FLOAT, [2], field(5, floats(1, 2)), [1, 2]),
    "unpacked": (FLOAT, [3], b"\x2d" + floats(1) + field(5, floats(2, 3)), [1, 2, 3]),
    "repeating": (INT32, [6], field(7, 1) + field(7, varint(-2)), [1, -2, -2, -2, -2, -2]),
    "too many": (INT8, [], field(7, varint(-1), varint(5)), -1),
    "no values": (FLOAT, [2, 1], b"", [[0], [0]]),
    "empty": (FLOAT, [0, 3], field(5, floats(1)), []),
    "complex": (COMPLEX64, [2], field(9, floats(1, 2, 3)), [1 + 2j, 1 + 2j]),
    "bool": (BOOL, [2], field(11, varint(0), varint(256)), [False, True]),
    "half": (HALF, [1], field(13, 0x3E00), [1.5]),
    "strings": (STRING, [3], field(8, "") + field(8, "a" * 30), [b"", b"a" * 30, b"a" * 30]),
    "packed strings": (STRING, [2], field(4, b"\1\2abc"), [b"a", b"bc"]),
    "unknown fields": (INT32, [], b"\xa3\6\x38\7\xa4\6" + field(7, 4) + field(99, "?"), 4),
}


@pytest.mark.parametrize("case", READ)
def test_encodings(case):
    dtype, shape, values, expected = READ[case]
    tensor = decode(tensor_proto(dtype, shape, values))
    assert (tensor.shape, tensor.tolist()) == (tuple(shape), expected)
    assert decode(encode(tensor)).tolist() == expected


REFUSED = [
    (b"", "dtype"),
    (tensor_proto(20, []), "resource"),
    (tensor_proto(FLOAT, [-1]), "negative"),
    (tensor_proto(FLOAT, [1] * 255), "rank"),
    (tensor_proto(FLOAT, [], field(2, field(3, 1))), "rank is unknown"),
    (tensor_proto(FLOAT, [2**18 + 1]), "limit"),
    (tensor_proto(STRING, [1000], field(8, "a" * 2000)), "limit"),
    (tensor_proto(FLOAT, [2], field(4, floats(1))), "4 bytes of content"),
    (tensor_proto(FLOAT, [2], field(5, b"abcde")), "malformed"),
    (tensor_proto(INT32, [2], field(7, b"\x80")), "malformed"),
    (tensor_proto(STRING, [2], field(4, b"\1\5abc")), "lengths"),
    (tensor_proto(FLOAT, [2], field(4, floats(1, 2)))[:-1], "truncated"),
]


@pytest.mark.parametrize(("data", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_refusals(data, message):
    with pytest.raises(ValueError, match=message):
        decode(data)


def test_a_proto_past_two_gigabytes_is_refused():
    with pytest.raises(ValueError, match="2 GB"):
        encode(tfbuf.asarray(np.empty(2**31, np.uint8)))


@pytest.mark.parametrize("case", READ)
def test_mutated_bytes_give_an_error_or_a_tensor_that_survives_a_round_trip(case):
    data = tensor_proto(*READ[case][:3])
    for mutant in mutations(data, np.random.default_rng(0), 300):
        try:
            written = encode(decode(mutant))
        except ValueError as error:
            assert "TensorProto: " in str(error)
        else:
            assert encode(decode(written)) == written


DTYPES = """float16 float32 float64 bfloat16 complex64 complex128 bool int8 int16 int32 int64 uint8
uint16 uint32 uint64 float8_e5m2 float8_e4m3fn int4 uint4""".split()  # noqa: SIM905


@pytest.mark.peers
@pytest.mark.parametrize("name", DTYPES)
@pytest.mark.parametrize("shape", [(), (0,), (2, 3)])
def test_both_ways_with_tensorflow(name, shape):
    import tensorflow as tf

    dtype = tf.as_dtype(name)
    array = np.arange(np.prod(shape), dtype=int) + (1 if dtype.is_unsigned else -3)
    array = array.reshape(shape).astype(dtype.as_numpy_dtype)
    theirs = [tf.make_tensor_proto(array), tf.make_tensor_proto(array.tolist(), dtype, shape)]
    for proto in theirs:
        assert decode(proto.SerializeToString()).tolist() == array.tolist()
    ours = type(theirs[0]).FromString(encode(tfbuf.asarray(array)))
    np.testing.assert_array_equal(tf.make_ndarray(ours), array, strict=True)
