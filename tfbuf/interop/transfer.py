"""`to` and `explain`."""

from __future__ import annotations

import sys
from typing import Any, Literal, TypeAlias

from tfbuf._typing import TensorLike
from tfbuf.interop.consumers import CONSUMERS, NUMPY, Consumer
from tfbuf_ext.bindings.base.copies import check_copy, copy_flag, record_copy
from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.base.errors import (
    BadBuffer,
    BadType,
    BadValue,
    CopyError,
    NotAnArray,
    quoted,
)
from tfbuf_ext.bindings.exchange import handoff
from tfbuf_ext.bindings.exchange.c_pointers import reasons_to_copy_for_c
from tfbuf_ext.bindings.exchange.convert import share_or_defer_copy
from tfbuf_ext.bindings.exchange.handoff import ON_DEVICE, signature_of, traits_of
from tfbuf_ext.bindings.exchange.pending import PendingCopy
from tfbuf_ext.bindings.tensor.export_check import check_export
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.tensor import Tensor
from tfbuf_ext.bindings.tensor.tracing import check_readable

__all__ = ["explain", "to"]

Target: TypeAlias = Literal["numpy", "torch", "jax", "tensorflow", "arrow"]
# The name of a counter, and a sentence for the user.
_Reason: TypeAlias = tuple[str, str]

_ALIGN = "fill a tensor from tfbuf.empty, and slice it only at multiples of 64 bytes"
_KEEP_COMPACT = "call compact() once, and hand that over"
_OBSTACLES = {
    handoff.PERMUTED: (
        "strided",
        "{who} needs compact row-major memory, but strides {strides} are transposed: hand it over "
        "first, and transpose it there",
    ),
    handoff.SCATTERED: (
        "strided",
        "{who} needs compact memory, but strides {strides} skip or repeat elements: hand over the "
        f"whole array and index it there, or {_KEEP_COMPACT}",
    ),
    handoff.REVERSED: (
        "strided",
        f"{{who}} cannot take the negative strides {{strides}}: flip it there, or {_KEEP_COMPACT}",
    ),
    handoff.UNALIGNED: ("unaligned", f"{{who}} needs memory aligned to 64 bytes: {_ALIGN}"),
    handoff.MISALIGNED: (
        "unaligned",
        f"the memory is not even aligned for {{dtype}}, which {{who}} needs: {_ALIGN}",
    ),
    handoff.READ_ONLY: (
        "read-only",
        "the memory is read-only, which {who} cannot be told: start from a writable array, such as "
        "one from tfbuf.empty",
    ),
    handoff.IMMUTABLE: (
        "read-only",
        "memory from JAX or TensorFlow is read-only, and {who} could write to it: make the array "
        "in {who} or with tfbuf.empty, and share it the other way",
    ),
    handoff.FROZEN: (
        "read-only",
        "an array of JAX, TensorFlow or Arrow shares the memory, and {who} could write to it: "
        "delete that array first",
    ),
    handoff.CHANGING: (
        "read-only",
        "the memory is a variable's or has been written while shared, or other processes can write "
        "it, and {who}'s arrays must never change: pass copy=False if nothing will write to it "
        "meanwhile",
    ),
}
_ACCESS = handoff.READ_ONLY | handoff.IMMUTABLE


class Explanation:
    """What `to` would do with an array, as `explain` returns it. It prints as a short report.

    Attributes:
        zero_copy: Whether the memory would be shared.
        reasons: If not, a sentence for each obstacle, which says how to avoid it.

    Examples:
        >>> explanation = tfbuf.explain(tfbuf.ones(3), "numpy")
        >>> explanation.zero_copy, explanation.reasons
        (True, ())
    """

    __slots__ = ("reasons", "zero_copy")

    def __init__(self, reasons: list[str]) -> None:
        self.reasons = tuple(reasons)
        self.zero_copy = not reasons

    def __repr__(self) -> str:
        return f"Explanation(zero_copy={self.zero_copy}, reasons={self.reasons})"

    def __str__(self) -> str:
        return "zero-copy" if self.zero_copy else "\n- ".join(("a copy, because:", *self.reasons))


def _consumer(target: str) -> tuple[Consumer, Any]:
    try:
        consumer = CONSUMERS[target]
    except (KeyError, TypeError):
        names = ", ".join(map(repr, CONSUMERS))
        raise BadValue(f"unknown target {quoted(target)}: expected one of {names}") from None
    module = sys.modules.get(consumer.module) or __import__(consumer.module)
    if getattr(module, "__version__", None) is not consumer.version:
        consumer.fit(module)
    return consumer, module


def _form_reasons(consumer: Consumer, module: Any, dtype: DType, ndim: int) -> list[_Reason]:
    """Raises for what no copy can mend."""
    who = consumer.title
    if ndim not in consumer.ranks:
        lowest, highest = consumer.ranks[0], consumer.ranks[-1]
        raise BadValue(f"{who} takes ranks {lowest} to {highest}, not {ndim}: reshape it first")
    if consumer.check_dtype is not None:
        consumer.check_dtype(module, dtype)
    if dtype.name in consumer.shared_dtypes:
        return []
    if dtype.name not in consumer.converted_dtypes:
        raise BadType(f"tfbuf cannot give {dtype} to {who}: cast or bitcast it first")
    if ndim not in NUMPY.ranks:
        highest = NUMPY.ranks[-1]
        raise BadValue(
            f"{dtype} goes to {who} through NumPy, which takes ranks up to {highest}, not {ndim}: "
            "reshape it first"
        )
    if dtype.name == "string":
        return [("strings", f"{who} keeps strings in a form of its own: only numbers are shared")]
    return [("dtype", f"{who} cannot share {dtype} memory: bitcast it to an integer dtype")]


def _reasons(consumer: Consumer, module: Any, tensor: Tensor) -> list[_Reason]:
    """Why the consumer needs a copy of `tensor`. Raises if it cannot have the tensor at all."""
    reasons = _form_reasons(consumer, module, tensor.dtype, tensor.ndim)
    traits = traits_of(tensor)
    if not traits & (consumer.obstacles | ON_DEVICE):
        return reasons
    obstacles = 0 if reasons else traits & consumer.obstacles
    beyond_device_copy = reasons or obstacles & ~_ACCESS
    for trait, (counter, text) in _OBSTACLES.items():
        if obstacles & trait:
            why = text.format(who=consumer.title, strides=tensor.strides, dtype=tensor.dtype)
            reasons.append((counter, why))
    if traits & ON_DEVICE and consumer.copy_on_device is None:
        raise BadBuffer(
            f"the tensor is on device {tensor.device}, and {consumer.title} needs host memory: "
            "move it to the CPU in the framework that made it"
        )
    if traits & ON_DEVICE and beyond_device_copy:
        raise BadBuffer(
            f"tfbuf cannot rearrange memory on device {tensor.device}, so copy it in the framework "
            f"that made it: {reasons[0][1].partition(':')[0]}"
        )
    return reasons


def _only_changes(consumer: Consumer, tensor: Tensor) -> bool:
    obstacles = traits_of(tensor) & consumer.obstacles
    return obstacles == handoff.CHANGING and tensor.dtype.name in consumer.shared_dtypes


def _copy_to(consumer: Consumer, module: Any, tensor: Tensor) -> Any:
    if consumer.copy_on_device is not None and tensor.device != "cpu":
        return consumer.copy_on_device(module, consumer.share(module, tensor))
    with unrecorded():
        if consumer.convert is not None and tensor.dtype.name in consumer.converted_dtypes:
            return consumer.convert(module, tensor)
        return consumer.share(module, tensor.copy())


def to(x: TensorLike, target: Target, *, copy: bool | None = None) -> Any:
    """Returns `x` as an array of another framework, with the same values and dtype.

    Memory is shared whenever that is safe, and any copy is counted in `stats`. JAX, TensorFlow and
    Arrow get a copy of a `Variable` unless copies are forbidden, since their arrays must not change
    with it.

    Args:
        x: A tensor, or the array of any framework. Or a dict, dataclass or tuple that holds arrays
            at any depth: the result is then another like it, with each array converted. A list of
            only numbers or arrays, when it is `x` itself, is one array, as in `asarray`.
        target: "numpy", "torch", "jax", "tensorflow" or "arrow". That framework is imported.
        copy: True always copies, and False never does.

    Raises:
        errors.CopyError: If a copy is needed, and `copy=False` or `no_copy` forbids it.
        TypeError: If the target has no such dtype, or a tape is recording `x`.
        ValueError: If the target is unknown, or cannot take so many axes.
        BufferError: If `x` is on a device, in a form that the target cannot take.

    Examples:
        >>> x = tfbuf.zeros(3)
        >>> array = tfbuf.to(x, "numpy")
        >>> array[0] = 7
        >>> x
        Tensor([7., 0., 0.], shape=(3,), dtype=float64)
        >>> tfbuf.to({"name": "batch", "parts": [x[:1], x[1:]]}, "numpy")
        {'name': 'batch', 'parts': [array([7.]), array([0., 0.])]}
    """
    consumer, module = _consumer(target)
    if copy is not None:
        copy = copy_flag(copy)
    try:
        found: Any = share_or_defer_copy(x)
    except NotAnArray:
        if not _is_container(x):
            raise
    else:
        if not copy and signature_of(found) in consumer.shared_signatures:
            check_export(found, "tfbuf.to")
            return consumer.share(module, found)
        if not (isinstance(x, (list, tuple)) and _is_container(x)):
            return hand_over(consumer, module, found, copy)
    from tfbuf.interop import containers

    return containers.with_arrays_converted(
        x, lambda array: hand_over(consumer, module, share_or_defer_copy(array), copy)
    )


def _is_container(x: object) -> bool:
    from tfbuf.interop import containers  # late, because most programs pass only arrays

    return containers.is_container(x)


def hand_over(
    consumer: Consumer,
    module: Any,
    tensor: Tensor | PendingCopy,
    copy: bool | None,
    taker: str = "tfbuf.to",
) -> Any:
    """Shares one array with a consumer, or gives it a counted copy. Errors call it `taker`."""
    if isinstance(tensor, PendingCopy):
        if tensor.form is not None:
            _form_reasons(consumer, module, *tensor.form)
        tensor, copy = tensor.carry_out(copy), None
    check_export(tensor, taker)
    reasons = _reasons(consumer, module, tensor)
    if copy:
        reasons = [("requested", "copy=True")]
    if not reasons:
        if consumer.check_dtype is None:
            consumer.shared_signatures.add(signature_of(tensor))
        return consumer.share(module, tensor)
    try:
        check_copy("; ".join(why for _, why in reasons), copy)
    except CopyError:
        # That copy only spares the next write from being refused.
        if copy or not _only_changes(consumer, tensor):
            raise
        return consumer.share(module, tensor)
    result = _copy_to(consumer, module, tensor)
    record_copy(reasons[0][0], tensor.nbytes)
    return result


def explain(x: TensorLike, target: Target | Literal["c"]) -> Explanation:
    """Says whether `to(x, target)` would share memory, and if not, why and how to avoid the copy.

    It hands nothing over, and counts no copy. Where `to` would refuse the array, this raises the
    same error. The target "c" stands for `asarray(x).to_c()`; `to_handle` never copies.

    Returns:
        An object with `zero_copy` and `reasons`, which prints as a short report.

    Examples:
        >>> print(tfbuf.explain(tfbuf.ones(3), "numpy"))
        zero-copy
        >>> print(tfbuf.explain(tfbuf.asarray(["text"]), "numpy"))
        a copy, because:
        - NumPy keeps strings in a form of its own: only numbers are shared
    """
    if isinstance(target, str) and target == "c":
        source = share_or_defer_copy(x)
        if isinstance(source, PendingCopy):
            return Explanation([source.why])
        return Explanation(reasons_to_copy_for_c(source))
    consumer, module = _consumer(target)
    arrays = [x]
    if _is_container(x):
        from tfbuf.interop import containers

        arrays = containers.arrays_in(x)
    return Explanation([why for array in arrays for why in _why_copied(consumer, module, array)])


def _why_copied(consumer: Consumer, module: Any, array: TensorLike) -> list[str]:
    found = share_or_defer_copy(array)
    if not isinstance(found, PendingCopy):
        check_readable(found)
        return [why for _, why in _reasons(consumer, module, found)]
    if found.form is None:
        reasons = _reasons(consumer, module, found.make())
    else:
        reasons = _form_reasons(consumer, module, *found.form)
    return [found.why, *(why for _, why in reasons)]
