"""The standard's names, signatures, constants and dtype functions, beside array-api-strict's."""

import inspect
import itertools
import math
import types

import array_api_strict as strict
import ml_dtypes
import numpy as np
import pytest

import tfbuf
from tests.support.op_rows import NUMPY_DTYPES

STRICT_ONLY = {"Device", "ArrayAPIStrictFlags", "__version__"}
NAMES = [
    *(name for name in strict.__all__ if name not in STRICT_ONLY and "strict_flags" not in name),
    *(f"linalg.{name}" for name in strict.linalg.__all__),
    *(f"fft.{name}" for name in strict.fft.__all__),
]
DTYPE_NAMES = list(strict.__array_namespace_info__().dtypes())
KINDS = ["bool", "signed integer", "unsigned integer", "integral", "real floating"]
KINDS += ["complex floating", "numeric", ("bool", "complex floating")]


def find(namespace, dotted):
    for name in dotted.split("."):
        namespace = getattr(namespace, name)
    return namespace


@pytest.mark.parametrize("name", NAMES)
def test_every_name_is_there_with_its_signature_and_a_docstring(name):
    ours, theirs = find(tfbuf, name), find(strict, name)
    assert name.split(".")[0] in tfbuf.__all__
    if not inspect.isfunction(theirs):
        return
    assert ours.__doc__
    given = inspect.signature(ours).parameters
    wanted = inspect.signature(theirs).parameters
    for position, parameter in enumerate(wanted.values()):
        if parameter.kind is parameter.KEYWORD_ONLY:
            match = given[parameter.name]
        else:
            match = list(given.values())[position]
            assert match.kind is parameter.kind
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            assert match.name == parameter.name
        is_placeholder = "Undef" in repr(parameter.default)
        if parameter.default is not parameter.empty and not is_placeholder:
            assert match.default == parameter.default
    for extra in list(given.values())[len(wanted) :]:
        assert extra.default is not extra.empty


def test_a_tensor_has_every_member_of_the_array_object():
    members = vars(type(strict.asarray(0)))
    public = [name for name in members if not name.startswith("_") or name.endswith("__")]
    bookkeeping = {"__module__", "__annotations__", "__dict__", "__weakref__", "__slots__"}
    bookkeeping |= {"__firstlineno__", "__static_attributes__"}
    bookkeeping.add("__buffer__")  # the buffer protocol has a name only from Python 3.12
    assert set(public) - bookkeeping - set(dir(tfbuf.Tensor)) == set()
    assert tfbuf.zeros(1).__array_namespace__(api_version=tfbuf.__array_api_version__) is tfbuf
    assert tfbuf.__array_api_version__ == strict.__array_api_version__ == "2025.12"


def test_only_public_names_show():
    shown = {name for name in dir(tfbuf) if not name.startswith("__")}
    assert shown == {name for name in tfbuf.__all__ if not name.startswith("__")}
    assert not shown & {"ops", "tape", "interop", "transforms", "graph", "cli", "np", "annotations"}
    for name in shown:
        dir(getattr(tfbuf, name))  # loads a module that waits for its first use
        value = getattr(tfbuf, name)
        assert value.__doc__ or not (callable(value) or isinstance(value, types.ModuleType)), name


def test_constants():
    assert (tfbuf.e, tfbuf.pi, tfbuf.inf, tfbuf.newaxis) == (math.e, math.pi, math.inf, None)
    assert math.isnan(tfbuf.nan)


def test_inspection():
    ours, theirs = tfbuf.__array_namespace_info__(), strict.__array_namespace_info__()
    assert ours.capabilities() == theirs.capabilities()
    assert ours.devices() == (ours.default_device(),) == (tfbuf.zeros(1).device,)
    assert ours.default_dtypes() == {
        "real floating": tfbuf.asarray(1.0).dtype,
        "complex floating": tfbuf.asarray(1j).dtype,
        "integral": tfbuf.asarray(1).dtype,
        "indexing": tfbuf.argsort([1]).dtype,
    }
    for kind in (None, *KINDS):
        expected = {name: getattr(tfbuf, name) for name in theirs.dtypes(kind=kind)}
        assert ours.dtypes(kind=kind, device="cpu") == expected
    with pytest.raises(ValueError, match="cuda:0"):
        ours.dtypes(device="cuda:0")


@pytest.mark.parametrize("name", DTYPE_NAMES)
def test_isdtype(name):
    dtype = getattr(tfbuf, name)
    for kind in KINDS:
        assert tfbuf.isdtype(dtype, kind) is strict.isdtype(getattr(strict, name), kind)
    assert tfbuf.isdtype(dtype, (tfbuf.string, dtype))
    assert not tfbuf.isdtype(dtype, tfbuf.bfloat16)


def test_promotion_is_numpys():
    for left, right in itertools.product(NUMPY_DTYPES, (*NUMPY_DTYPES, True, 1, 1.0, 1j)):
        assert tfbuf.result_type(tfbuf.zeros(1, dtype=left), right) == np.result_type(left, right)
        if isinstance(right, np.dtype):
            assert tfbuf.can_cast(left, right) == np.can_cast(left, right)


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (1.0, tfbuf.bfloat16),
        (1j, tfbuf.complex64),
        (tfbuf.bool, tfbuf.bfloat16),
        (tfbuf.int8, tfbuf.bfloat16),
        (tfbuf.int16, tfbuf.float32),
        (tfbuf.int32, tfbuf.float64),
        (tfbuf.float16, tfbuf.float32),
        (tfbuf.float32, tfbuf.float32),
    ],
)
def test_promotion_with_bfloat16(other, expected):
    assert tfbuf.result_type(tfbuf.bfloat16, other) is expected
    if isinstance(other, tfbuf.DType):
        assert tfbuf.can_cast(other, tfbuf.bfloat16) == (expected is tfbuf.bfloat16)


@pytest.mark.parametrize(
    "name", ["float16", "bfloat16", "float32", "float64", "complex64", "float8_e4m3fn"]
)
def test_finfo(name):
    ours, theirs = tfbuf.finfo(getattr(tfbuf, name)), ml_dtypes.finfo(np.dtype(name))
    assert (ours.bits, ours.dtype) == (theirs.bits, theirs.dtype)
    for field in ("eps", "max", "min", "smallest_normal"):
        assert type(getattr(ours, field)) is float
        assert getattr(ours, field) == float(getattr(theirs, field))


@pytest.mark.parametrize(
    ("name", "limits"),
    [("int8", (8, -128, 127)), ("uint64", (64, 0, 2**64 - 1)), ("int4", (4, -8, 7))],
)
def test_iinfo(name, limits):
    ours = tfbuf.iinfo(tfbuf.empty(0, dtype=name))
    assert (ours.bits, ours.min, ours.max, ours.dtype) == (*limits, getattr(tfbuf, name))
