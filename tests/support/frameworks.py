"""Each framework's arrays, read without tfbuf, and the layouts to hand to them."""

import ml_dtypes
import numpy as np

TARGETS = ("numpy", "torch", "jax", "tensorflow", "arrow")


def numpy_dtype(name):
    return np.dtype(getattr(ml_dtypes, name, name))


def placed(values, offset=0):
    """A compact copy that starts `offset` bytes past a multiple of 64."""
    raw = np.empty(values.nbytes + 128, np.uint8)
    start = -raw.ctypes.data % 64 + offset
    array = np.ndarray(values.shape, values.dtype, raw, start)
    array[...] = values
    return array


def sample(name, shape=(4, 6)):
    """Values that show a lost sign, imaginary part or high half."""
    counts = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    values = np.asarray(counts % 2 if name in ("bool", "int2") else counts % 3 + 1)
    if name in ("int64", "uint64", "float64"):
        values = values + 2**40
    if name.startswith(("float", "bfloat", "int")):
        values = np.where(counts % 5 == 1, -values, values)
    if name.startswith("complex"):
        values = values + 1j * counts
    return placed(np.asarray(values).astype(numpy_dtype(name)))


def read_only(array):
    array.flags.writeable = False
    return array


def odd_stride(array, stride):
    strides = (stride * array.itemsize, array.itemsize)
    return np.ndarray((1, array.shape[1]), array.dtype, array, 0, strides)


# Each takes an aligned 4x6 array.
LAYOUTS = {
    "compact": lambda a: a,
    "vector": lambda a: a.reshape(-1),
    "transposed": lambda a: a.T,
    "permuted": lambda a: a.reshape(2, 3, 4).transpose(1, 2, 0),
    "stepped": lambda a: a[:, ::2],
    "reversed": lambda a: a[::-1],
    "broadcast": lambda a: np.ndarray(a.shape, a.dtype, a, 0, (0, a.itemsize)),
    "odd unit stride": lambda a: odd_stride(a, 17),
    "negative unit stride": lambda a: a[:1][::-1],
    "stepped with a unit axis": lambda a: a[:1, ::2][::-1],
    "empty": lambda a: a[:0],
    "empty rows": lambda a: a[:, 1:1],
    "0-d": lambda a: a[0, 0, ...],
    "read-only": read_only,
    "unaligned": lambda a: placed(a, 16),
    "misaligned": lambda a: placed(a, 1),
}


def torch_from(array):
    import torch

    dtype = getattr(torch, array.dtype.name)
    if array.dtype.type.__module__ != "ml_dtypes":
        return torch.from_numpy(array)
    return torch.from_numpy(array.view(f"int{8 * array.itemsize}")).view(dtype)


def arrow_leaves(array):
    import pyarrow as pa

    return array.storage.flatten() if isinstance(array, pa.ExtensionArray) else array


def address_of(array, target):
    if target == "numpy":
        return array.ctypes.data
    if target == "torch":
        return array.data_ptr()
    if target == "jax":
        return array.unsafe_buffer_pointer()
    if target == "tensorflow":
        return np.asarray(array._numpy() if array.ndim else array[None]._numpy()).ctypes.data
    leaves = arrow_leaves(array)
    return leaves.buffers()[1].address + leaves.offset * leaves.type.bit_width // 8


def values_after_an_op(array, target):
    """Runs a kernel of the target's over `array` that keeps its values, and reads the result."""
    if target == "numpy":
        assert type(array) is np.ndarray
        return np.array(array)
    if target == "torch":
        import torch

        name = str(array.dtype).removeprefix("torch.")
        if name.startswith(("float8", "uint", "bool")):
            result = array.clone()
        else:
            result = array * torch.ones_like(array)
        raw = torch.empty(result.numel(), dtype=result.dtype).copy_(result.reshape(-1))
        raw = raw.view(torch.uint8).numpy() if raw.numel() else np.empty(0, np.uint8)
        return raw.view(numpy_dtype(name)).reshape(array.shape)
    if target == "jax":
        import jax

        assert isinstance(array, jax.Array)
        return np.array(jax.lax.select(np.True_, array, array))
    if target == "tensorflow":
        import tensorflow as tf

        if array.dtype.name.startswith(("float8", "float4", "int2", "int4", "uint2", "uint4")):
            return np.array(array.numpy())
        if array.dtype == tf.bool:
            return np.array(tf.logical_and(array, array).numpy())
        return np.array(tf.add(array, tf.zeros(array.shape, array.dtype)).numpy())
    import pyarrow.compute as pc

    array.validate(full=True)
    leaves = arrow_leaves(array)
    taken = pc.take(leaves, np.arange(len(leaves))).to_numpy(zero_copy_only=False)
    return taken.reshape(len(array), *getattr(array.type, "shape", ()))
