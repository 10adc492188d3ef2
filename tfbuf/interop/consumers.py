"""What each target of `tfbuf.to` can take. `to`, `explain` and the manual all read this table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfbuf.interop import arrow
from tfbuf_ext.bindings.base.dtypes import DType, all_dtypes
from tfbuf_ext.bindings.base.errors import BadType
from tfbuf_ext.bindings.exchange.dlpack import capsule_for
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


class _Offer:
    """A producer for one hand-off, for consumers that choose a stream or take no capsule."""

    def __init__(self, tensor: Tensor, frozen: bool = False) -> None:
        self.tensor = tensor
        self.frozen = frozen

    def __dlpack__(self, *, stream: object = None, **_: object) -> object:
        return capsule_for(self.tensor, stream, self.frozen)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.tensor.__dlpack_device__()


def _share_with_torch(torch: Any, tensor: Tensor) -> Any:
    if tensor.device != "cpu":
        return torch.from_dlpack(_Offer(tensor))
    # All that torch.from_dlpack does with a capsule, in two thirds of the time.
    return torch._C._from_dlpack(capsule_for(tensor))


def _copy_in_torch(torch: Any, array: Any) -> Any:
    copy = array.clone()
    torch.accelerator.current_stream(array.device).synchronize()
    return copy


def _check_jax_dtype(jax: Any, dtype: DType) -> None:
    if dtype.name in _WIDE and not jax.config.jax_enable_x64:
        raise BadType(
            f"JAX would narrow {dtype} to 32 bits: cast it first, or set "
            "jax.config.update('jax_enable_x64', True)"
        )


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
    copy.__dlpack__()  # waits for the device
    return copy


def _named(*prefixes: str) -> frozenset[str]:
    return frozenset(dtype.name for dtype in all_dtypes() if dtype.name.startswith(prefixes))


_SUB_BYTE = _named("int2", "int4", "uint2", "uint4", "float4")
_FLOAT8 = _named("float8")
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
