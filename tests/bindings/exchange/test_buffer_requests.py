"""Every request of the buffer protocol, against what CPython's own memoryview answers."""

import ctypes
import itertools

import pytest

import tfbuf
from tests.support.frameworks import LAYOUTS, sample
from tests.support.producers import python_api

WRITABLE, FORMAT = 0x1, 0x4
SIMPLE, ND, STRIDES, C_ORDER, F_ORDER, ANY_ORDER, INDIRECT = 0, 0x8, 0x18, 0x38, 0x58, 0x98, 0x118
SHAPED = (ND, STRIDES, C_ORDER, F_ORDER, ANY_ORDER, INDIRECT)
REQUESTS = [SIMPLE, WRITABLE, *map(sum, itertools.product(SHAPED, (0, WRITABLE), (0, FORMAT)))]


class View(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("buf", "obj")),
        *((name, ctypes.c_ssize_t) for name in ("len", "itemsize")),
        *((name, ctypes.c_int) for name in ("readonly", "ndim")),
        ("format", ctypes.c_char_p),
        *((name, ctypes.POINTER(ctypes.c_ssize_t)) for name in ("shape", "strides", "suboffsets")),
        ("internal", ctypes.c_void_p),
    )


get_buffer = python_api(
    "PyObject_GetBuffer", ctypes.c_int, ctypes.py_object, ctypes.POINTER(View), ctypes.c_int
)
release_buffer = python_api("PyBuffer_Release", None, ctypes.POINTER(View))


def answer(exporter, flags):
    view = View()
    try:
        get_buffer(exporter, view, flags)
    except BufferError:
        assert view.obj is None
        return "refused"
    shape = view.shape[: view.ndim] if view.shape else None
    # A stride means nothing along an axis that is never stepped.
    strides = view.strides and [view.strides[i] for i, n in enumerate(shape) if n > 1 and view.len]
    fields = [view.len and view.buf, view.len, view.itemsize, view.readonly, view.ndim, view.format]
    fields += [shape, strides if view.strides else None, bool(view.suboffsets)]
    release_buffer(view)
    return fields


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["bool", "int64", "float16", "complex128"])
def test_each_request_gets_the_answer_that_memoryview_gives(layout, dtype):
    array = LAYOUTS[layout](sample(dtype))
    ours, oracle = tfbuf.asarray(array), memoryview(array)
    for flags in REQUESTS:
        assert answer(ours, flags) == answer(oracle, flags), hex(flags)
