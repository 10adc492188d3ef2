"""What each target of `tfbuf.to` can take. `to`, `explain` and the manual all read this table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from tfbuf.interop import arrow
from tfbuf.interop.versions import Release, supported_release
from tfbuf_ext.bindings.base.dtypes import DType, all_dtypes
from tfbuf_ext.bindings.base.errors import BadType
from tfbuf_ext.bindings.exchange.dlpack import capsule_for, relabel_as_bytes
from tfbuf_ext.bindings.exchange.handoff import (
    CHANGING,
    FROZEN,
    IMMUTABLE,
    MISALIGNED,
    PERMUTED,
    READ_ONLY,
    REVERSED,
    SCATTERED,
    UNALIGNED,
)
from tfbuf_ext.bindings.exchange.ndarray import lend
from tfbuf_ext.bindings.tensor.tensor import Tensor


class Gaps(NamedTuple):
    """What one release of a framework cannot do, of all that its row says."""

    missing_dtypes: frozenset[str] = frozenset()
    unshared_dtypes: frozenset[str] = frozenset()  # it has them, but only as copies
    obstacles: int = 0


class Consumer:
    """One row. Each function takes the framework's module first."""

    def __init__(
        self,
        title: str,
        module: str,
        *,
        shared_dtypes: frozenset[str],
        converted_dtypes: frozenset[str] = frozenset(),
        obstacles: int,
        ranks: range = range(255),
        share: Callable[[Any, Tensor], Any],
        convert: Callable[[Any, Tensor], Any] | None = None,
        check_dtype: Callable[[Any, DType], object] | None = None,
        copy_on_device: Callable[[Any, Any], Any] | None = None,
        gaps_of: Callable[[Any, Release], Gaps] | None = None,
    ) -> None:
        self.title = title
        self.module = module
        self.shared_dtypes = shared_dtypes
        # The dtypes that it holds in a form of its own, which `convert` copies them to.
        self.converted_dtypes = converted_dtypes
        # The traits of a tensor that it refuses, or takes and then mishandles.
        self.obstacles = obstacles
        self.ranks = ranks
        self.share = share
        self.convert = convert
        # Raises for a dtype that depends on how the framework is set up.
        self.check_dtype = check_dtype
        # None if it takes no device memory. The copy is complete on return, so the source may go.
        self.copy_on_device = copy_on_device
        # Filled as it is used: the signatures of tensors that it is known to share.
        self.shared_signatures: set[int] = set()
        # The `__version__` that the row has been fitted to, and the row as it is for the newest.
        self.version: object = None
        self._gaps_of = gaps_of
        self._newest = (shared_dtypes, converted_dtypes, obstacles)

    def fit(self, module: Any) -> None:
        """Narrows the row to what the installed release can do. Raises if that is too old."""
        version = getattr(module, "__version__", None)
        if version is self.version:
            return
        release = supported_release(self.module, version)
        gaps = self._gaps_of(module, release) if self._gaps_of else Gaps()
        shared, converted, obstacles = self._newest
        self.shared_dtypes = shared - gaps.unshared_dtypes - gaps.missing_dtypes
        self.converted_dtypes = (converted | gaps.unshared_dtypes) - gaps.missing_dtypes
        self.obstacles = obstacles | gaps.obstacles
        self.shared_signatures.clear()
        self.version = version


class _Offer:
    """A producer for one hand-off, for consumers that choose a stream or take no capsule."""

    def __init__(self, tensor: Tensor, frozen: bool = False) -> None:
        self.tensor = tensor
        self.frozen = frozen

    def __dlpack__(self, *, stream: object = None, **_: object) -> object:
        return capsule_for(self.tensor, stream, self.frozen)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.tensor.__dlpack_device__()


class _OfferOfBytes(_Offer):
    def __dlpack__(self, *, stream: object = None, **_: object) -> object:
        return relabel_as_bytes(capsule_for(self.tensor, stream))


def _share_with_torch(torch: Any, tensor: Tensor) -> Any:
    if tensor.dtype in _FLOAT8_DTYPES:  # which an older torch has, but not in its DLPack
        return torch.from_dlpack(_OfferOfBytes(tensor)).view(getattr(torch, tensor.dtype.name))
    if tensor.device != "cpu":
        return torch.from_dlpack(_Offer(tensor))
    # All that torch.from_dlpack does with a capsule, in two thirds of the time.
    return torch._C._from_dlpack(capsule_for(tensor))


def _copy_in_torch(torch: Any, array: Any) -> Any:
    copy = array.clone()
    streams = getattr(torch, "accelerator", None) or getattr(torch, array.device.type)  # before 2.6
    streams.current_stream(array.device).synchronize()
    return copy


def _check_jax_dtype(jax: Any, dtype: DType) -> None:
    if dtype.name in _WIDE and not jax.config.jax_enable_x64:
        raise BadType(
            f"JAX would narrow {dtype} to 32 bits: cast it first, or set "
            "jax.config.update('jax_enable_x64', True)"
        )


def _gaps_of_jax(jax: Any, release: Release) -> Gaps:
    return Gaps(
        missing_dtypes=frozenset(name for name in _SUB_BYTE if not hasattr(jax.numpy, name)),
        unshared_dtypes=_FLOAT8 if release < (0, 5, 3) else frozenset(),
        # Given transposed memory, 0.4 and 0.7 raise, and 0.6 does not share it faithfully.
        obstacles=PERMUTED if release < (0, 10) else 0,
    )


def _gaps_of_tensorflow(tensorflow: Any, release: Release) -> Gaps:
    def has(name: str) -> bool:
        try:
            tensorflow.as_dtype(name)
        except TypeError:
            return False
        return True

    return Gaps(missing_dtypes=frozenset(name for name in _FLOAT8 | _SUB_BYTE if not has(name)))


def _share_with_tensorflow(tensorflow: Any, tensor: Tensor) -> Any:
    capsule = capsule_for(tensor, frozen=True)
    if tensor.device != "cpu":
        from tfbuf_ext.bindings.exchange.streams import finish_default_stream

        finish_default_stream(tensor.__dlpack_device__()[0], tensor.data_ptr())
    return tensorflow.experimental.dlpack.from_dlpack(capsule)


def _convert_for_tensorflow(tensorflow: Any, tensor: Tensor) -> Any:
    kind = tensorflow.as_dtype(tensor.dtype.name)
    if tensor.dtype.name == "string":
        return tensorflow.constant(lend(tensor), kind)
    # TensorFlow may adopt the array that it is given, so that must be a copy.
    result = tensorflow.constant(tensor.copy().numpy())
    return result if result.dtype == kind else tensorflow.bitcast(result, kind)


def _copy_in_tensorflow(tensorflow: Any, array: Any) -> Any:
    with tensorflow.device(array.device):
        copy = tensorflow.raw_ops.DeepCopy(x=array)
    tensorflow.experimental.dlpack.to_dlpack(copy)  # waits for the device
    return copy


def _named(*prefixes: str) -> frozenset[str]:
    return frozenset(dtype.name for dtype in all_dtypes() if dtype.name.startswith(prefixes))


_SUB_BYTE = _named("int2", "int4", "uint2", "uint4", "float4")
_FLOAT8 = _named("float8")
_FLOAT8_DTYPES = frozenset(dtype for dtype in all_dtypes() if dtype.name in _FLOAT8)
_QUANTIZED = _named("qint", "quint")
_REAL = _named("int", "uint", "float") - _SUB_BYTE - _FLOAT8
_COMMON = _REAL | _named("bool", "complex", "bfloat16")
_WIDE = _named("int64", "uint64", "float64", "complex128")
_STRING = _named("string")

NUMPY = Consumer(
    "NumPy",
    "numpy",
    shared_dtypes=_COMMON | _FLOAT8 | _SUB_BYTE,
    converted_dtypes=_STRING,
    obstacles=0,
    ranks=range(65),
    share=lambda numpy, tensor: tensor.numpy(),
    convert=lambda numpy, tensor: lend(tensor),
    check_dtype=lambda numpy, dtype: dtype.dtype,  # some need ml_dtypes
)
TORCH = Consumer(
    "torch",
    "torch",
    shared_dtypes=_COMMON | _FLOAT8 - {"float8_e4m3b11fnuz"},
    # It aborts on a negative stride, and writes to read-only memory.
    obstacles=REVERSED | MISALIGNED | READ_ONLY | IMMUTABLE | FROZEN,
    share=_share_with_torch,
    copy_on_device=_copy_in_torch,
)
JAX = Consumer(
    "JAX",
    "jax",
    shared_dtypes=_COMMON | _FLOAT8,
    converted_dtypes=_SUB_BYTE,
    # It copies unaligned memory without saying so.
    obstacles=SCATTERED | REVERSED | UNALIGNED | MISALIGNED | READ_ONLY | CHANGING,
    share=lambda jax, tensor: jax.numpy.from_dlpack(_Offer(tensor, frozen=True)),
    convert=lambda jax, tensor: jax.numpy.asarray(tensor.copy().numpy()),
    check_dtype=_check_jax_dtype,
    copy_on_device=lambda jax, array: jax.numpy.array(array, copy=True).block_until_ready(),
    gaps_of=_gaps_of_jax,
)
TENSORFLOW = Consumer(
    "TensorFlow",
    "tensorflow",
    shared_dtypes=_COMMON,
    converted_dtypes=_STRING | _FLOAT8 | _SUB_BYTE | _QUANTIZED,
    # It takes unaligned memory, and then aborts in the first op.
    obstacles=PERMUTED | SCATTERED | REVERSED | UNALIGNED | MISALIGNED | READ_ONLY | CHANGING,
    share=_share_with_tensorflow,
    convert=_convert_for_tensorflow,
    copy_on_device=_copy_in_tensorflow,
    gaps_of=_gaps_of_tensorflow,
)
ARROW = Consumer(
    "Arrow",
    "pyarrow",
    shared_dtypes=_REAL,
    converted_dtypes=_named("bool"),
    obstacles=PERMUTED | SCATTERED | REVERSED | MISALIGNED | CHANGING,
    ranks=range(1, 65),
    share=arrow.share,
    convert=arrow.pack_booleans,
)

CONSUMERS = {"numpy": NUMPY, "torch": TORCH, "jax": JAX, "tensorflow": TENSORFLOW, "arrow": ARROW}
