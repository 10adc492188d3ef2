"""Checkpoints to and from real TensorFlow."""

import itertools
import shutil

import numpy as np
import pytest

import tfbuf
from tests.support.checkpoints import (
    GRID,
    SAMPLE,
    TEXTS,
    assert_holds,
    assert_same,
    examples,
    sample,
)
from tfbuf.io import load, save

pytestmark = pytest.mark.peers

VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"


@pytest.fixture(scope="module")
def tf():
    import tensorflow

    return tensorflow


def every_kind():
    arrays = {"é/✓": np.arange(300_001.0), "long text": np.array(b"x" * 500_000, object)}
    for name, array in examples().items():
        arrays |= {name: array, f"{name}/empty": array[:0], f"{name}/scalar": array[0, 1, ...]}
    # Enough for an index of several blocks.
    return arrays | {f"{number:05}/{'name' * 20}": np.int32(number) for number in range(4000)}


def save_with_ops(tf, prefix, arrays, slices=None):
    names, tensors = zip(*arrays, strict=True)
    slices = slices or [""] * len(names)
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=names,
        shape_and_slices=slices,
        tensors=list(map(tf.constant, tensors)),
    )


def assert_tensorflow_reads(tf, prefix, arrays):
    reader = tf.train.load_checkpoint(str(prefix))
    shapes = {name: list(array.shape) for name, array in arrays.items()}
    assert reader.get_variable_to_shape_map() == shapes
    dtypes = {name: tf.as_dtype(array.dtype) for name, array in arrays.items()}
    assert reader.get_variable_to_dtype_map() == dtypes
    for name, array in arrays.items():
        assert_same(reader.get_tensor(name), array)


@pytest.mark.parametrize("mmap", [False, True])
def test_we_read_every_dtype(tf, tmp_path, mmap):
    arrays = every_kind()
    save_with_ops(tf, tmp_path / "c", arrays.items())
    assert_holds(load(tmp_path / "c", mmap=mmap), arrays)


def test_tensorflow_reads_every_dtype_after_each_save(tf, tmp_path):
    save_with_ops(tf, tmp_path / "c", [("old", GRID)])
    for arrays in (every_kind(), SAMPLE, {}):
        save(tmp_path / "c.index", arrays)
        assert_tensorflow_reads(tf, tmp_path / "c", arrays)


def test_quantized_types_both_ways(tf, tmp_path):
    save_with_ops(tf, tmp_path / "c", [("x", tf.bitcast(np.int8([1, -2]), tf.qint8))])
    assert load(tmp_path / "c")["x"].dtype.name == "qint8"
    save(tmp_path / "d.index", load(tmp_path / "c"))
    assert tf.train.load_variable(str(tmp_path / "d"), "x").tolist() == [1, -2]


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("order", ["little", "big"])
def test_tensorflow_reads_the_hand_made_forms_alike(tf, tmp_path, order, compressed):
    reader = tf.train.load_checkpoint(sample(3, order).write(tmp_path / "c", compressed))
    assert reader.get_variable_to_shape_map().keys() == SAMPLE.keys()
    # TensorFlow writes slices of strings, but cannot put them together.
    for name in SAMPLE.keys() - {"sliced texts"}:
        assert_same(reader.get_tensor(name), SAMPLE[name])


def test_slices_in_merged_shards(tf, tmp_path):
    array = np.random.default_rng(0).integers(100, size=(1_100_000, 2), dtype=np.int8)
    # Their starts and lengths take one to four bytes in a key.
    cuts = [0, 63, 64, 8191, 8192, 1 << 20, len(array)]
    parts = []
    for start, stop in itertools.pairwise(cuts):
        parts.append(str(tmp_path / f"part{start}"))
        columns = [("x", array[start:stop, column, None]) for column in (0, 1)]
        slices = [f"{len(array)} 2 {start},{stop - start}:{column},1" for column in (0, 1)]
        save_with_ops(tf, parts[-1], columns, slices)
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=parts, destination_prefix=str(tmp_path / "c"))
    assert len(list(tmp_path.glob("c.data-*-of-00006"))) == 6
    assert_holds(load(tmp_path / "c"), {"x": array})


def test_slice_keys_with_an_escaped_name_and_wide_numbers(tf, tmp_path):
    cuts = [0, *(1 << 7 * size - 1 for size in range(1, 10))]
    spans = [(start, stop - start) for start, stop in itertools.pairwise(cuts)]
    parts = [(b"a\xffb", tf.zeros((0, length), tf.int8)) for _, length in spans]
    slices = [f"0 {cuts[-1]} -:{start},{length}" for start, length in spans]
    save_with_ops(tf, tmp_path / "c", parts, slices)
    assert load(tmp_path / "c")["a\udcffb"].shape == (0, cuts[-1])


def test_slices_of_strings(tf, tmp_path):
    columns = [("x", TEXTS[:, :1]), ("x", TEXTS[:, 1:])]
    save_with_ops(tf, tmp_path / "c", columns, ["2 2 -:0,1", "2 2 -:1,1"])
    assert_holds(load(tmp_path / "c"), {"x": TEXTS})


def test_object_checkpoints_survive_a_trip_through_tfbuf(tf, tmp_path):
    weights = tf.Variable(np.arange(4000.0).reshape(100, 40))
    checkpoint = tf.train.Checkpoint(weights=weights)
    policy = tf.train.experimental.MaxShardSizePolicy(max_shard_size=10_000)
    manager = tf.train.CheckpointManager(checkpoint, str(tmp_path), max_to_keep=2)
    manager.save()
    expected = weights.assign_add(weights).numpy()
    latest = manager.save(options=tf.train.CheckpointOptions(experimental_sharding_callback=policy))
    assert len(list(tmp_path.glob("ckpt-2.data-*"))) > 1
    file = load(tmp_path)
    assert_tensorflow_reads(tf, latest, {name: tensor.numpy() for name, tensor in file.items()})
    assert_same(file[f"weights{VALUE}"], expected)

    save(f"{latest}.index", {**file, f"weights{VALUE}": -file[f"weights{VALUE}"]})
    checkpoint.restore(tf.train.latest_checkpoint(str(tmp_path))).assert_consumed()
    assert_same(weights.numpy(), -expected)


def test_a_variant_is_listed_and_raises_when_read(tf, tmp_path):
    iterator = iter(tf.data.Dataset.range(3))
    file = load(tf.train.Checkpoint(data=iterator, x=tf.Variable(2)).write(str(tmp_path / "c")))
    (name,) = (name for name in file if name.startswith("data/"))
    assert file[f"x{VALUE}"].item() == 2
    with pytest.raises(tfbuf.errors.UnimplementedError, match=f"{name}.*variant"):
        file[name]


def test_a_saved_model(tf, tmp_path):
    module = tf.Module()
    module.grid = tf.Variable(GRID)
    tf.saved_model.save(module, str(tmp_path))
    assert_same(load(tmp_path)[f"grid{VALUE}"], GRID)


def save_with_saver(tf, prefix, **options):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        partitioner = v1.fixed_size_partitioner(3, axis=1)
        whole = v1.get_variable("split", (5, 200), partitioner=partitioner).as_tensor()
        v1.get_variable("scope/step", initializer=np.int64(7))
        session.run(v1.global_variables_initializer())
        v1.train.Saver(**options).save(session, str(prefix), global_step=7)
        return {"split": session.run(whole), "scope/step": np.int64(7)}


@pytest.mark.parametrize("sharded", [False, True])
def test_a_savers_folder_even_when_moved(tf, tmp_path, sharded):
    (tmp_path / "run").mkdir()
    arrays = save_with_saver(tf, tmp_path / "run" / 'é "model".ckpt', sharded=sharded)
    assert_holds(load(tmp_path / "run"), arrays)
    assert_holds(load(shutil.move(tmp_path / "run", tmp_path / "moved")), arrays)


def test_the_v1_format_is_named(tf, tmp_path):
    save_with_saver(tf, tmp_path / "c", write_version=1)
    for path in (tmp_path, tmp_path / "c-7"):
        with pytest.raises(tfbuf.errors.UnimplementedError, match=r"c-7: .*V1 format"):
            load(path)
