"""Every source, layout, dtype and target, against the real frameworks."""

import gc
import weakref

import numpy as np
import pytest

import tfbuf
from tests.support.frameworks import (
    LAYOUTS,
    TARGETS,
    address_of,
    sample,
    torch_from,
    values_after_an_op,
)

pytestmark = pytest.mark.peers

# The expectations are written out here, and not read from the table that is under test.
REAL = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
REAL += ["float16", "float32", "float64"]
COMMON = [*REAL, "bool", "bfloat16", "complex64", "complex128"]
TORCH_FLOAT8 = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]
FLOAT8 = [*TORCH_FLOAT8, "float8_e4m3b11fnuz"]
SUB_BYTE = ["int2", "uint2", "int4", "uint4", "float4_e2m1fn"]
DTYPES = COMMON + FLOAT8 + SUB_BYTE
SHARED_DTYPES = {
    "numpy": DTYPES,
    "torch": COMMON + TORCH_FLOAT8,
    "jax": COMMON + FLOAT8,
    "tensorflow": COMMON,
    "arrow": REAL,
}
COPIED_DTYPES = {"jax": SUB_BYTE, "tensorflow": FLOAT8 + SUB_BYTE, "arrow": ["bool"]}
GAPS = {"stepped", "stepped with a unit axis", "broadcast", "reversed"}
COPIED_LAYOUTS = {
    "numpy": set(),
    "torch": {"reversed", "read-only", "misaligned"},
    "jax": GAPS | {"read-only", "unaligned", "misaligned"},
    "tensorflow": GAPS | {"transposed", "permuted", "read-only", "unaligned", "misaligned"},
    "arrow": GAPS | {"transposed", "permuted", "misaligned"},
}
WIDE = ["int64", "uint64", "float64", "complex128"]


@pytest.fixture(autouse=True)
def wide_jax():
    import jax

    with jax.enable_x64(True):
        yield


def make_source(source, values):
    """The source's own array over `values`, or None if it has none like it."""
    name = values.dtype.name
    if source == "numpy":
        return values
    if source == "tfbuf":
        return tfbuf.asarray(values)
    if source == "torch":
        possible = name in SHARED_DTYPES["torch"] and min(values.strides, default=0) >= 0
        possible = possible and values.flags.writeable and values.ctypes.data % 16 == 0
        return torch_from(values) if possible else None
    if not (values.flags.c_contiguous and values.flags.writeable) or values.ctypes.data % 64:
        return None
    if source == "jax":
        import jax

        return jax.device_put(values.copy(), may_alias=False)
    if source == "arrow":
        import pyarrow as pa

        if name not in [*REAL, "bool"] or values.ndim == 0 or 0 in values.shape[1:]:
            return None
        flat = pa.array(values.reshape(-1))
        return flat if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, 6)
    import tensorflow as tf

    return tf.constant(values.copy())


def expectation(source, layout, values, target):
    name = values.dtype.name
    if name not in SHARED_DTYPES[target] + COPIED_DTYPES.get(target, []):
        return "refused"
    if target == "arrow" and values.ndim == 0:
        return "refused"
    if name not in SHARED_DTYPES[target] or name not in SHARED_DTYPES.get(source, DTYPES):
        return "copied"
    if values.size == 0:
        return "shared"
    if source in ("jax", "tensorflow") and target == "torch":
        return "copied"
    if source == "arrow" and target in ("torch", "jax", "tensorflow"):
        return "copied"
    if layout == "misaligned" and values.itemsize == 1:
        layout = "unaligned"
    return "copied" if layout in COPIED_LAYOUTS[target] else "shared"


def source_address(x, source):
    if source == "tfbuf":
        return x.data_ptr()
    return address_of(x.flatten() if hasattr(x, "values") and source == "arrow" else x, source)


def check_values(result, values, target):
    found = values_after_an_op(result, target)
    assert (found.dtype, found.shape) == (values.dtype, values.shape)
    assert found.tobytes() == values.tobytes()


def check_cell(source, layout, name, target):
    values = LAYOUTS[layout](sample(name))
    x = make_source(source, values)
    if x is None:
        return False
    expected = expectation(source, layout, values, target)
    if expected == "refused":
        for call in (tfbuf.to, tfbuf.explain):
            with pytest.raises(tfbuf.errors.InvalidArgumentError):
                call(x, target)
        return True
    if (source, name, values.size) == ("arrow", "bool", 0) and target != "arrow":
        expected = "shared"

    before = tfbuf.stats().copies
    explanation = tfbuf.explain(x, target)
    assert tfbuf.stats().copies == before
    assert explanation.zero_copy == (expected == "shared") == (not explanation.reasons)
    result = tfbuf.to(x, target)
    assert (tfbuf.stats().copies == before) == explanation.zero_copy
    check_values(result, values, target)

    if explanation.zero_copy:
        check_values(tfbuf.to(x, target, copy=False), values, target)
    else:
        with pytest.raises(tfbuf.errors.CopyError) as refusal:
            tfbuf.to(x, target, copy=False)
        assert explanation.reasons[0] in str(refusal.value)
    separate = tfbuf.to(x, target, copy=True)
    check_values(separate, values, target)
    if values.size and name in SHARED_DTYPES.get(source, DTYPES) and name in SHARED_DTYPES[target]:
        address = source_address(x, source)
        assert (address_of(result, target) == address) == explanation.zero_copy
        assert address_of(separate, target) != address
    return True


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("source", ["tfbuf", *TARGETS])
def test_every_layout_and_dtype(source, target):
    # JAX compiles an op for each dtype and shape, so there the layouts get one dtype of each size.
    sized = ["uint8", "bfloat16", "float32", "complex128"]
    ran = 0
    for name in DTYPES:
        for layout in LAYOUTS if target != "jax" or name in sized else ["compact", "read-only"]:
            try:
                ran += check_cell(source, layout, name, target)
            except BaseException as error:
                error.add_note(f"the cell is {name}, {layout}")
                raise
    assert ran >= len(REAL)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_owner_is_released_once_and_not_early(layout, target):
    values = LAYOUTS[layout](sample("float32"))
    if target == "arrow" and values.ndim == 0:
        values = values[None]
    expected, released = values.copy(), []

    def poison(address, nbytes):
        released.append(address)
        values.flags.writeable = True
        values[...] = -99

    x = tfbuf.from_pointer(
        values.ctypes.data,
        values.shape,
        "float32",
        strides=values.strides,
        readonly=not values.flags.writeable,
        deallocator=poison,
    )
    shared = tfbuf.explain(x, target).zero_copy and values.size > 0
    result = tfbuf.to(x, target)
    del x
    assert not (shared and released)
    check_values(result, expected, target)
    del result
    assert released == [values.ctypes.data]


@pytest.mark.parametrize("name", WIDE)
def test_jax_never_narrows(name):
    import jax

    with jax.enable_x64(False):
        for call in (tfbuf.to, tfbuf.explain):
            with pytest.raises(TypeError, match="jax_enable_x64"):
                call(sample(name), "jax")


@pytest.mark.parametrize("source", ["numpy", "torch", "jax", "tensorflow"])
@pytest.mark.parametrize("target", ["torch", "jax", "tensorflow"])
def test_round_trips_build_no_chain(source, target):
    x = tfbuf.asarray(make_source(source, sample("float32")))
    before = tfbuf.stats().live_storages
    for _ in range(200):
        x = tfbuf.asarray(tfbuf.to(x, target))
    assert tfbuf.stats().live_storages - before <= 1
    assert x.tolist() == sample("float32").tolist()


def test_our_own_memory_comes_back_from_torch_as_the_same_storage():
    x = tfbuf.asarray(sample("float32")).copy()
    before = tfbuf.stats().live_storages
    back = tfbuf.asarray(tfbuf.to(x, "torch")[:2].T)
    assert tfbuf.stats().live_storages == before
    assert back.tolist() == x[:2].T.tolist()


def test_an_import_is_not_mistaken_for_a_view_that_owns_nothing():
    import torch

    owner = torch.arange(6.0)
    alive = weakref.ref(owner.untyped_storage())
    lent = tfbuf.to(tfbuf.from_pointer(owner.data_ptr(), 6, "float32"), "torch")
    imported = tfbuf.asarray(owner)
    del owner, lent
    gc.collect()
    assert alive() is not None
    assert imported.tolist() == list(range(6))


@pytest.mark.parametrize("target", ["numpy", "torch"])
def test_a_write_through_the_target_cannot_change_a_gradient(target):
    x = tfbuf.asarray([1.0, 2.0]).copy()
    with tfbuf.GradientTape() as tape:
        tape.watch(x)
        y = (x * x).sum()
    tfbuf.to(x, target)[:] = 100
    assert x.tolist() == [100, 100]
    assert tape.gradient(y, x).tolist() == [2, 4]


@pytest.mark.parametrize("target", ["jax", "tensorflow"])
def test_empty_is_the_zero_copy_way_in(target):
    x = tfbuf.empty((1000, 1000), dtype=tfbuf.float32)
    x.numpy()[...] = 2
    with tfbuf.no_copy():
        result = tfbuf.to(x, target)
    assert address_of(result, target) == x.data_ptr()
    assert np.all(values_after_an_op(result, target) == 2)
