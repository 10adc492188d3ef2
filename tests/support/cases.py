"""Calls of ops as data, and the values and memory layouts to make them from."""

from dataclasses import dataclass, field

import ml_dtypes
import numpy as np

import tfbuf


def _dtypes(*names):
    return tuple(map(np.dtype, names))


BOOL = np.dtype(bool)
STRING = np.dtype(object)  # of bytes
SIGNED = _dtypes("int8", "int16", "int32", "int64")
UNSIGNED = _dtypes("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
FLOATS = _dtypes("float16", ml_dtypes.bfloat16, "float32", "float64")
COMPLEXES = _dtypes("complex64", "complex128")
NUMBERS = INTEGERS + FLOATS + COMPLEXES
ALL_DTYPES = (BOOL, *NUMBERS, STRING)


@dataclass
class Case:
    op: str
    inputs: tuple
    attrs: dict
    rtol: float = 0.0
    atol: float = 0.0
    signed_zeros: bool = field(default=True, repr=False)

    def within(self, rtol=0.0, atol=0.0):
        """Lets finite floats differ by `atol + rtol * abs(expected)`, and zeros in sign."""
        return Case(self.op, self.inputs, self.attrs, rtol, atol, signed_zeros=False)


def _as_input(value):
    if isinstance(value, tuple):
        return [_as_input(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    array = np.asarray(value)
    if array.size == 0 or array.dtype.kind == "i":
        return array.astype(np.int32)
    return array.astype({"f": np.float32, "S": STRING}.get(array.dtype.kind, array.dtype))


def case(op, *inputs, **attrs):
    """A tuple is a list input. Python numbers and lists of them become int32 or float32.

    A type attr is a NumPy dtype.
    """
    return Case(op, tuple(map(_as_input, inputs)), attrs)


def sample(rng, dtype, *shape):
    """Integers from their whole range, floats near 1, and strings both inline and on the heap."""
    dtype = np.dtype(dtype)
    if dtype == STRING:
        words = [rng.bytes(rng.integers(40)) for _ in range(np.prod(shape, dtype=int))]
        return np.array(words, STRING).reshape(shape)
    if dtype == BOOL:
        return np.asarray(rng.random(shape) < 0.5)
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        return np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))
    values = rng.standard_normal(shape)
    if dtype in COMPLEXES:
        values = values + 1j * rng.standard_normal(shape)
    return np.asarray(values).astype(dtype)


def special_values(dtype):
    """The edges of a bool or real type. No subnormals, which TensorFlow flushes."""
    dtype = np.dtype(dtype)
    if dtype == BOOL:
        return np.array([False, True])
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        negatives = [limits.min, limits.min + 1, -2, -1] if limits.min else []
        return np.array([*negatives, 0, 1, 2, limits.max - 1, limits.max], dtype)
    limits = ml_dtypes.finfo(dtype)
    sizes = np.array([0, float(limits.tiny), 0.5, 1, 2.5, float(limits.max), np.inf])
    return np.concatenate([sizes, -sizes, [np.nan]]).astype(dtype)


def compact(array):
    return tfbuf.asarray(array.copy())


def strided(array):
    """Column-major, backwards and with gaps."""
    if array.ndim == 0:
        return compact(array)
    if array.dtype == STRING:  # importing strings packs them, so the view is made afterwards
        axes = np.arange(array.ndim)[::-1].copy()
        return tfbuf.execute("Transpose", compact(array.T), compact(axes))
    room = np.zeros((*array.shape[::-1], 2), array.dtype)
    view = np.flip(room[..., 0].T)
    view[...] = array
    return tfbuf.asarray(view)


def misaligned(array):
    if array.dtype == STRING or array.size == 0:
        return compact(array)
    view = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    view[...] = array
    return tfbuf.asarray(view)


LAYOUTS = (compact, strided, misaligned)


def as_array(tensor):
    if tensor.dtype == tfbuf.string:
        return np.array(tensor.tolist(), STRING).reshape(tensor.shape)
    return np.array(tensor.numpy())


def arguments(call, make_tensor, make_dtype):
    """A case's inputs and attrs as one library's objects."""
    inputs = [
        list(map(make_tensor, value)) if isinstance(value, list) else make_tensor(value)
        for value in call.inputs
    ]
    attrs = {
        name: make_dtype(value) if isinstance(value, np.dtype | type) else value
        for name, value in call.attrs.items()
    }
    return inputs, attrs


def tfbuf_dtype(dtype):
    return tfbuf.string if dtype == STRING else getattr(tfbuf, np.dtype(dtype).name)


def run(call, layout=compact):
    """The outputs of a case, as a list of arrays."""
    inputs, attrs = arguments(call, layout, tfbuf_dtype)
    outputs = tfbuf.execute(call.op, *inputs, **attrs)
    if isinstance(outputs, tfbuf.Tensor):
        outputs = [outputs]
    return [as_array(output) for output in outputs or ()]
