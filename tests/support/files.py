"""Sample tensors, and files that the real libraries have written."""

import json

import numpy as np
import safetensors.numpy

NUMPY_DTYPES = [np.dtype(character).name for character in "?bhilBHILefdFD"]


def sample(dtype, shape=(3, 5)):
    """Random bits, so that NaN payloads and signed zeros must survive too."""
    dtype = np.dtype(dtype)
    count = int(np.prod(shape)) * dtype.itemsize
    raw = np.random.default_rng(count).integers(0, 2 if dtype.kind == "b" else 256, count, np.uint8)
    return raw.view(dtype).reshape(shape)


def assert_same_bits(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


def _write_npy(path, arrays):
    with open(path, "wb") as file:
        np.save(file, next(iter(arrays.values())))


# For each suffix, how its own library saves a mapping. A `.npy` file takes the first array.
WRITERS = {
    ".npy": _write_npy,
    ".npz": lambda path, arrays: np.savez(path, **arrays),
    ".deflated.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    ".safetensors": lambda path, arrays: safetensors.numpy.save_file(arrays, path),
}


def written(folder, suffix, arrays):
    path = folder / f"sample{suffix}"
    WRITERS[suffix](path, arrays)
    return path


def safetensors_bytes(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data
