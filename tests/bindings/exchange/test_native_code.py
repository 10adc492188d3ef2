"""`tfbuf/python.h`, the public `.pxd`, and the examples that use them."""

import ctypes
import importlib.util
import re
import shutil
import sys
import sysconfig

import numpy as np
import pytest

import tfbuf
from tests.support.native import DROP_IN, ROOT, TFBUF_FLAGS, build, run
from tests.support.producers import device_producer

READ, READ_NO_COPY, WRITE = range(3)
WRAPPERS = ["as_handle", "as_numpy", "as_tensor", "with_a_status"]
PYTHON_FLAGS = [f"-I{sysconfig.get_path('include')}", *TFBUF_FLAGS]


@pytest.fixture(scope="module")
def header(tmp_path_factory):
    source = ROOT / "tests/bindings/exchange/python_header.c"
    product = tmp_path_factory.mktemp("header") / "header.so"
    library = ctypes.PyDLL(build(source, product, "-Wall", "-Wextra", "-Werror", *PYTHON_FLAGS))
    for function in (library.through_tensor, library.through_handle):
        function.argtypes = [ctypes.py_object, ctypes.c_int]
        function.restype = ctypes.py_object
    for name in ("from_null", "too_large", *WRAPPERS):
        getattr(library, name).restype = ctypes.py_object
    return library


SOURCES = {
    "compact": lambda: np.arange(4.0),
    "strided": lambda: np.arange(4.0)[::-2],
    "read-only": lambda: np.frombuffer(bytes(16)),
    "swapped": lambda: np.arange(4.0).astype(">f8"),
}


@pytest.mark.parametrize(
    ("call", "source", "outcomes"),
    [
        ("through_tensor", "compact", ("shared", "shared", "shared")),
        ("through_tensor", "strided", ("copied", "compact", "compact")),
        ("through_tensor", "read-only", ("shared", "shared", "read-only")),
        ("through_tensor", "swapped", ("copied", "byte order", "byte order")),
        ("through_handle", "strided", ("shared", "shared", "shared")),
        ("through_handle", "read-only", ("shared", "shared", "read-only")),
        ("through_handle", "swapped", ("copied", "byte order", "byte order")),
    ],
)
@pytest.mark.parametrize("access", [READ, READ_NO_COPY, WRITE])
def test_borrowing_and_returning(header, call, source, outcomes, access):
    array, outcome, before = SOURCES[source](), outcomes[access], tfbuf.stats().copies
    if outcome not in ("shared", "copied"):
        with pytest.raises(BufferError, match=outcome):
            getattr(header, call)(array, access)
        return
    tensor = getattr(header, call)(array, access)
    assert tensor.tolist() == array.tolist()
    assert tfbuf.stats().copies - before == (outcome == "copied")
    if outcome == "shared":
        assert (tensor.data_ptr(), tensor.readonly) == (array.ctypes.data, access != WRITE)


def test_only_a_handle_takes_device_memory(header):
    assert header.through_handle(device_producer(), READ).device == "cuda:1"
    with pytest.raises(BufferError, match="cuda:1"):
        header.through_tensor(device_producer(), READ)


def test_bad_input(header):
    with pytest.raises(TypeError, match="dict"):
        header.through_tensor({}, READ)
    with pytest.raises(ValueError, match="TFBUF_Access"):
        header.through_handle([1], 7)
    with pytest.raises(ValueError, match="NULL"):
        header.from_null()


@pytest.mark.parametrize("call", WRAPPERS)
def test_the_reason_for_a_null_survives(header, call):
    result = getattr(header, call)(4)
    assert result.tolist() == [0] * 4
    assert type(result) is (np.ndarray if call == "as_numpy" else tfbuf.Tensor)
    with pytest.raises(ValueError, match=r"too short: float32 of shape \(100,\)"):
        getattr(header, call)(100)
    with pytest.raises(ValueError, match=r"the tensor is NULL$"):
        header.from_null()


def test_a_null_keeps_the_kind_of_its_failure(header):
    with pytest.raises(MemoryError, match="cannot allocate"):
        header.too_large()


def convert_a_huge_list():
    nested = [0] * 1000
    for _ in range(5):
        nested = [nested] * 1000
    tfbuf.asarray(nested)


@pytest.mark.parametrize(
    ("call", "message"),
    [(lambda: tfbuf.ones(2) + tfbuf.ones(3), "broadcast"), (convert_a_huge_list, "no room")],
    ids=["from a status", "reworded"],
)
def test_a_null_is_not_blamed_on_an_error_that_python_has_seen(header, call, message):
    with pytest.raises((ValueError, MemoryError), match=message):
        call()
    with pytest.raises(ValueError, match=r"the tensor is NULL$"):
        header.from_null()


def test_a_null_is_not_blamed_on_an_attempt_that_tfbuf_recovered_from(header):
    library = ctypes.CDLL(DROP_IN / "libtensorflow_framework.so.2")
    library.TF_AllocateTensor.restype = ctypes.c_void_p
    strings = library.TF_AllocateTensor(tfbuf.string.code, None, 0, ctypes.c_size_t(24))
    tfbuf.foreign(library).from_c(strings)  # which tries to share, and then copies
    library.TF_DeleteTensor(ctypes.c_void_p(strings))
    with pytest.raises(ValueError, match=r"the tensor is NULL$"):
        header.from_null()


@pytest.mark.parametrize("call", ["through_tensor", "through_handle"])
def test_a_write_from_c_cannot_change_a_gradient(header, call):
    x = tfbuf.Variable([3.0])
    with tfbuf.GradientTape() as tape:
        y = x * x
    ctypes.memset(getattr(header, call)(x, WRITE).data_ptr(), 0, 8)
    assert (x.tolist(), tape.gradient(y, x).tolist()) == ([0], [6])


@pytest.mark.parametrize("call", ["through_tensor", "through_handle"])
def test_an_extension_cannot_take_a_recorded_tensor(header, call):
    with tfbuf.GradientTape(), pytest.raises(TypeError, match="drop the gradient"):
        getattr(header, call)(tfbuf.Variable([3.0]), READ)


def test_the_header_is_valid_cpp():
    run(
        "c++",
        "-fsyntax-only",
        "-xc++",
        ROOT / "tests/bindings/exchange/python_header.c",
        *PYTHON_FLAGS,
    )


def test_the_pxd_names_only_what_the_headers_declare():
    headers = "".join(path.read_text() for path in ROOT.glob("tfbuf_ext/include/tfbuf/*.h"))
    names = re.compile(r"\bTF\w+")
    declared = set(names.findall((ROOT / "tfbuf/__init__.pxd").read_text()))
    assert len(declared) > 100
    assert declared <= set(names.findall(headers))


@pytest.mark.parametrize("script", ["with_ctypes.py", "with_cffi.py"])
def test_the_ffi_examples(script, tmp_path):
    folder = ROOT / "examples/ffi"
    library = build(folder / "running_sum.c", tmp_path / "librunning_sum.so", *TFBUF_FLAGS)
    assert run(sys.executable, folder / script, library) == "[1.0, 3.0, 6.0] with 0 copies\n"


@pytest.fixture(scope="module")
def row_norms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example") / "cython"
    shutil.copytree(ROOT / "examples/cython", folder)
    run("env", "-C", folder, sys.executable, "setup.py", "build_ext", "--inplace", CFLAGS="-O0")
    spec = importlib.util.spec_from_file_location("row_norms", next(folder.glob("*.so")))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.row_norms


MATRIX = np.array([[3, 4], [-5, 12]], np.float32)


def test_the_cython_example(row_norms):
    assert row_norms(MATRIX).tolist() == [5, 13]
    assert row_norms(MATRIX[::-1]).tolist() == [13, 5]
    with pytest.raises(TypeError, match="float32 matrix"):
        row_norms(np.ones(3))


@pytest.mark.peers
def test_the_cython_example_takes_each_framework(row_norms):
    import jax.numpy as jnp
    import tensorflow as tf
    import torch

    for array in (MATRIX, torch.tensor(MATRIX), jnp.array(MATRIX), tf.constant(MATRIX)):
        with tfbuf.no_copy():
            assert row_norms(array).tolist() == [5, 13]
