"""`.safetensors`, both ways against the `safetensors` package."""

import ml_dtypes
import numpy as np
import pytest
import safetensors
import safetensors.numpy

import tfbuf
from tests.support.files import (
    NUMPY_DTYPES,
    assert_same_bits,
    safetensors_bytes,
    sample,
)
from tfbuf.errors import DataLossError, UnimplementedError
from tfbuf.io import load, save

NARROW_FLOATS = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]
DTYPES = [
    *(np.dtype(name) for name in NUMPY_DTYPES if name != "complex128"),
    *(np.dtype(getattr(ml_dtypes, name)) for name in NARROW_FLOATS),
]
ARRAYS = {
    f'層 {dtype} "{shape}"\n\0😀': sample(dtype, shape)
    for dtype in DTYPES
    for shape in [(), (0,), (3, 0, 2), (3, 5)]
}
METADATA = {"format": "pt", "clé": "値\n", "": ""}


@pytest.mark.parametrize("mmap", [False, True])
def test_reads_what_the_package_writes(tmp_path, mmap):
    safetensors.numpy.save_file(ARRAYS, tmp_path / "x.safetensors", metadata=METADATA)
    loaded = load(tmp_path / "x.safetensors", mmap=mmap)
    assert loaded.metadata == METADATA
    assert set(loaded) == set(ARRAYS)
    for name, tensor in loaded.items():
        assert_same_bits(tensor, ARRAYS[name])
        assert tensor.readonly == mmap
        assert mmap or tensor.is_aligned


@pytest.mark.parametrize("view", [np.asarray, np.transpose, np.flip])
def test_the_package_reads_what_we_write(tmp_path, view):
    arrays = {name: np.asarray(view(array)) for name, array in ARRAYS.items()}
    path = tmp_path / "x.safetensors"
    save(path, arrays, metadata=METADATA)
    theirs = safetensors.numpy.save({name: array.copy() for name, array in arrays.items()})
    assert dict(safetensors.deserialize(path.read_bytes())) == dict(safetensors.deserialize(theirs))
    with safetensors.safe_open(path, "numpy") as file:
        assert file.metadata() == METADATA


def test_order_is_kept_and_mapped_elements_are_aligned(tmp_path):
    save(tmp_path / "x.safetensors", ARRAYS)
    loaded = load(tmp_path / "x.safetensors", mmap=True)
    assert list(loaded) == list(ARRAYS)
    assert all(tensor.data_ptr() % tensor.dtype.itemsize == 0 for tensor in loaded.values())


def test_a_file_of_nothing(tmp_path):
    save(tmp_path / "x.safetensors", {})
    assert safetensors.numpy.load_file(tmp_path / "x.safetensors") == {}
    loaded = load(tmp_path / "x.safetensors")
    assert (len(loaded), loaded.metadata) == (0, {})


def test_narrow_floats_need_no_ml_dtypes(tmp_path, run_python):
    safetensors.numpy.save_file(ARRAYS, tmp_path / "x.safetensors")
    code = """
        import sys
        sys.modules["ml_dtypes"] = None
        from tfbuf.cli import main
        sys.exit(main(["convert", *sys.argv[1:]]) or main(["inspect", "--stats", sys.argv[2]]))
    """
    run_python(code, tmp_path / "x.safetensors", tmp_path / "y.safetensors")
    for name, tensor in load(tmp_path / "y.safetensors").items():
        assert_same_bits(tensor, ARRAYS[name])


def entry(begin=0, end=4, dtype="U8", shape=None):
    shape = [end - begin] if shape is None else shape
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


@pytest.mark.parametrize("tag", ["F6_E2M3", "F8_E8M0", "NEW"])
def test_a_dtype_that_we_lack_raises_only_when_read(tmp_path, tag):
    header = {"odd": entry(0, 2, tag), "plain": entry(2, 4), "__metadata__": None}
    (tmp_path / "x").write_bytes(safetensors_bytes(header, b"abcd"))
    loaded = load(tmp_path / "x")
    assert loaded["plain"].tolist() == list(b"cd")
    with pytest.raises(UnimplementedError, match=f"tensor 'odd': tfbuf has no dtype {tag}"):
        loaded["odd"]


CORRUPT_HEADERS = {
    "'w'.*truncated": {"w": entry(0, 1 << 40)},
    "'w'.*takes 16 bytes": {"w": entry(dtype="F32")},
    "'w'.*overlaps": {"v": entry(0, 3), "w": entry(2, 4)},
    "'w'.*gap": {"v": entry(0, 1), "w": entry(2, 4)},
    "1 bytes follow": {"w": entry(0, 3)},
    r"'w'.*shape \[-2, -2\]": {"w": entry(shape=[-2, -2])},
    r"'w'.*shape \[4.0\]": {"w": entry(shape=[4.0])},
    r"'w'.*shape \[0, 4611": {"v": entry(), "w": entry(4, 4, shape=[0, 1 << 62, 1 << 62])},
    r"'w'.*\[4, 0\]": {"w": entry(4, 0)},
    "'w'.*'string'": {"w": entry(dtype="string")},
    "'w'.*entry 7": {"w": 7},
    "metadata": {"w": entry(), "__metadata__": {"step": 1}},
    "'w' appears twice": b'{"w": {}, "w": {}}',
    "utf-8": b'{"\xff": {}}',
    "while decoding a JSON array": b'{"w":' + b"[" * 100_000,
}


@pytest.mark.parametrize("message", CORRUPT_HEADERS)
def test_refuses_what_the_package_refuses(tmp_path, message):
    data = safetensors_bytes(CORRUPT_HEADERS[message], b"abcd")
    (tmp_path / "x.safetensors").write_bytes(data)
    with pytest.raises(DataLossError, match=rf"x\.safetensors: .*{message}"):
        load(tmp_path / "x.safetensors")
    if "4611" not in message:  # it allows any empty shape
        with pytest.raises(safetensors.SafetensorError):
            safetensors.deserialize(data)


@pytest.mark.peers
def test_both_ways_with_torch(tmp_path):
    import safetensors.torch
    import torch

    values = torch.arange(6.0).reshape(2, 3)
    tensors = {name: values.to(getattr(torch, name)) for name in [*NARROW_FLOATS, "float32"]}
    safetensors.torch.save_file(tensors, tmp_path / "theirs.safetensors")
    for name, tensor in load(tmp_path / "theirs.safetensors").items():
        assert (tensor.dtype.name, tensor.tolist()) == (name, values.tolist())
    save(tmp_path / "ours.safetensors", {name: tensor.T for name, tensor in tensors.items()})
    for name, tensor in safetensors.torch.load_file(tmp_path / "ours.safetensors").items():
        assert (tensor.dtype, tensor.float().tolist()) == (tensors[name].dtype, values.T.tolist())
    torch.save(tensors, tmp_path / "model.pt")
    with pytest.raises(ValueError, match="PyTorch pickle"):
        load(tmp_path / "model.pt")


def float4_of(codes):
    return tfbuf.asarray(codes).bitcast("float4_e2m1fn")


@pytest.mark.parametrize("mmap", [False, True])
def test_float4_is_packed_with_the_first_in_the_low_half(tmp_path, mmap):
    header = {"w": entry(0, 3, "F4", [2, 3]), "none": entry(3, 3, "F4", [0])}
    (tmp_path / "x").write_bytes(safetensors_bytes(header, b"\x42\x0f\x71"))
    before = tfbuf.stats().copies
    loaded = load(tmp_path / "x", mmap=mmap)
    tensor = loaded["w"]
    assert (tensor.readonly, tfbuf.stats().copies - before) == (mmap, mmap)
    assert tensor.tolist() == [[1, 2, -6], [0, 0.5, 6]]
    save(tmp_path / "y.safetensors", loaded)
    ours, theirs = ((tmp_path / name).read_bytes() for name in ("y.safetensors", "x"))
    assert dict(safetensors.deserialize(ours)) == dict(safetensors.deserialize(theirs))


@pytest.mark.parametrize("shape", [(256,), (4, 700_001), (2, 1_100_001)])
def test_float4_keeps_its_values_in_any_layout_and_with_any_padding(tmp_path, shape):
    tensor = float4_of((np.arange(np.prod(shape)) * 7 % 257).astype(np.uint8).reshape(shape))
    tensor = tensor[..., ::-1]
    save(tmp_path / "x.safetensors", {"w": tensor})
    loaded = load(tmp_path / "x.safetensors")["w"]
    assert_same_bits(loaded.numpy().astype("float32"), tensor.numpy().astype("float32"))


def test_half_a_byte_of_float4_is_refused_as_the_package_refuses_it(tmp_path):
    with pytest.raises(ValueError, match=r"odd number of float4_e2m1fn.*use \.index"):
        save(tmp_path / "x.safetensors", {"w": float4_of(np.ones(3, np.uint8))})
    data = safetensors_bytes({"w": entry(0, 2, "F4", [3])}, b"ab")
    (tmp_path / "x").write_bytes(data)
    with pytest.raises(DataLossError, match="half a byte"):
        load(tmp_path / "x")
    with pytest.raises(safetensors.SafetensorError):
        safetensors.deserialize(data)


@pytest.mark.peers
def test_float4_both_ways_with_torch(tmp_path):
    import safetensors.torch
    import torch

    pairs = torch.tensor([[0x42, 0x0F], [0x71, 0x98]], dtype=torch.uint8)
    safetensors.torch.save_file({"w": pairs.view(torch.float4_e2m1fn_x2)}, tmp_path / "theirs")
    tensor = load(tmp_path / "theirs")["w"]
    assert tensor.tolist() == [[1, 2, -6, 0], [0.5, 6, 0, -0.5]]
    save(tmp_path / "ours.safetensors", {"w": tensor})
    back = safetensors.torch.load_file(tmp_path / "ours.safetensors")["w"]
    assert (back.dtype, back.view(torch.uint8).tolist()) == (torch.float4_e2m1fn_x2, pairs.tolist())
