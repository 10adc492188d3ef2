"""TensorProto and checkpoints, beside TensorFlow's own code for them."""

import numpy as np
import pytest

import tfbuf


@pytest.fixture
def names():
    import tensorflow as tf
    from tensorflow.core.framework.tensor_pb2 import TensorProto

    image = np.random.default_rng(0).random((224, 224, 3), np.float32)
    data = tf.make_tensor_proto(image).SerializeToString()
    return {"io": tfbuf.io, "tf": tf, "TensorProto": TensorProto, "image": image, "data": data}


def test_encode_image_proto(compare, names):
    cases = {
        "tfbuf": "io.to_proto(image)",
        "tensorflow": "tf.make_tensor_proto(image).SerializeToString()",
        "tf.io": "tf.io.serialize_tensor(image).numpy()",
        "a copy": "image.copy()",
    }
    compare(cases, names=names, against="tensorflow", target=5)


def test_decode_image_proto(compare, names):
    cases = {
        "tfbuf": "io.from_proto(data).numpy()",
        "tensorflow": "tf.make_ndarray(TensorProto.FromString(data))",
        "tf.io": "tf.io.parse_tensor(data, tf.float32).numpy()",
        "a copy": "image.copy()",
    }
    compare(cases, names=names, against="tensorflow", target=5)


@pytest.mark.parametrize("count", [50, 2000])
@pytest.mark.parametrize("kept", [False, True], ids=["in turn", "all kept"])
def test_read_200_mb_checkpoint(compare, tmp_path, count, kept):
    import tensorflow as tf

    values = np.random.default_rng(0).random(50_000_000 // count, np.float32)
    variables = [tf.Variable(values) for _ in range(count)]
    prefix = tf.train.Checkpoint(layers=variables).write(str(tmp_path / "model"))
    gather = list if kept else lambda arrays: sum(1 for _ in arrays)

    def with_tfbuf():
        with tfbuf.io.load(prefix) as file:
            gather(file.values())

    def with_tensorflow():
        reader = tf.train.load_checkpoint(prefix)
        gather(map(reader.get_tensor, reader.get_variable_to_shape_map()))

    compare({"tfbuf": with_tfbuf, "tensorflow": with_tensorflow}, rounds=5, target=1.5)
