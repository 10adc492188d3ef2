"""`execute`: any op in the registry, by its name."""

from __future__ import annotations

from functools import cache
from typing import Any

from tfbuf import _dtypes as dtypes
from tfbuf._typing import TensorLike
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.dtypes import DType, as_dtype
from tfbuf_ext.bindings.base.errors import BadType, BadValue, UnknownName, quoted
from tfbuf_ext.bindings.exchange.convert import as_tensor, asarray
from tfbuf_ext.bindings.ops.dispatch import Op, get_op
from tfbuf_ext.bindings.tensor.tensor import Tensor

__all__ = ["execute"]

_DEEPEST_NESTING = 256  # beyond any rank; a list may hold itself

# Each op that has been run, with its number of inputs, or None if one of them is a list.
_OPS: dict[str, tuple[Op, int | None]] = {}


def execute(op_name: str, /, *inputs: TensorLike, **attrs: Any) -> Any:
    """Runs a native or plugin op by its TensorFlow name, under TensorFlow's rules.

    Unlike tfbuf's other functions, this promotes no dtypes. Tapes and traces record the op as
    usual.

    Args:
        op_name: The op's name in the registry, such as "AddV2".
        *inputs: One argument for each input of the op, and a list where it takes a list of tensors.
            Python numbers take the dtype that the other inputs or the attrs call for.
        **attrs: The op's attrs. Those that follow from the inputs may be left out.

    Returns:
        A tensor, or a tuple if the op has several outputs or a list of them. It may be a view of an
        input.

    Raises:
        KeyError: If no op has this name.
        errors.InvalidArgumentError: If the op refuses its inputs or attrs.

    Examples:
        >>> tfbuf.execute("Sum", [[1, 2], [3, 4]], 0, keep_dims=True)
        Tensor([[4, 6]], shape=(1, 2), dtype=int64)
        >>> tfbuf.execute("ConcatV2", [[1, 2], [3]], 0)
        Tensor([1, 2, 3], shape=(3,), dtype=int64)
    """
    if not isinstance(op_name, str):
        raise BadType(f"the op's name must be a str, not {type(op_name).__name__}")
    op, input_count = _OPS.get(op_name) or _look_up(op_name)
    if len(inputs) == input_count:
        for value in inputs:
            if not isinstance(value, Tensor):
                break
        else:
            return op(*inputs, **attrs)
    return op(*_flattened(op, inputs, attrs), **attrs)


def _look_up(op_name: str) -> tuple[Op, int | None]:
    op = get_op(op_name)
    if op.forward is not None:
        raise UnknownName(f"{op_name} is private to the Python function that runs it")
    lists = [is_list for *_, is_list in _described_inputs(op)]
    return _OPS.setdefault(op_name, (op, None if any(lists) else len(lists)))


_described_inputs = cache(Op.describe_inputs)


def _is_literal(value: object) -> bool:
    for _ in range(_DEEPEST_NESTING):
        if not (isinstance(value, (list, tuple)) and value):
            break
        value = value[0]
    return type(value) in (bool, int, float, complex, list, tuple)


def _flattened(op: Op, inputs: tuple[TensorLike, ...], attrs: dict[str, Any]) -> list[Tensor]:
    """Also puts the length of each list in `attrs`."""
    described = _described_inputs(op)
    if len(inputs) != len(described):
        names = ", ".join(name for name, *_ in described)
        raise BadValue(f"{op.name}: takes {len(described)} inputs ({names}), but got {len(inputs)}")
    flat: list[tuple[int, DType | str | None, Any]] = []
    for index, (name, dtype, length_attr, is_list) in enumerate(described):
        given = inputs[index]
        if is_list and not isinstance(given, (list, tuple)):
            raise BadType(f"{op.name}: input {name!r} must be a list, not {type(given).__name__}")
        if length_attr is not None and attrs.setdefault(length_attr, len(given)) != len(given):
            raise BadValue(
                f"{op.name}: input {name!r} has {len(given)} tensors, "
                f"not {quoted(attrs[length_attr])}"
            )
        for value in given if is_list else [given]:
            flat.append((index, dtype, value if _is_literal(value) else as_tensor(value)))

    known = {dtype: value.dtype for _, dtype, value in flat if isinstance(value, Tensor)}
    tensors = []
    for index, dtype, value in flat:
        if not isinstance(value, Tensor):
            wanted = attrs.get(dtype, known.get(dtype)) if isinstance(dtype, str) else dtype
            value = _from_literal(op, index, value, wanted)
            known.setdefault(dtype, value.dtype)
        tensors.append(value)
    return tensors


def _from_literal(op: Op, index: int, value: object, wanted: Any) -> Tensor:
    natural = as_tensor(value)
    if wanted is not None:
        candidates = [as_dtype(wanted)]
    else:
        candidates = [natural.dtype, dtypes.int32, dtypes.float32]
    source = natural.dtype if natural.size else dtypes.bool
    for dtype in candidates:
        if dtypes.keeps_kind(source, dtype) and op.accepts(dtype, index):
            return natural if dtype is natural.dtype else asarray(value, dtype=dtype)
    return natural  # for the op to refuse


# Only `execute` reaches these, and their results are integers.
define_gradient(["LeftShift", "RightShift", "Rank", "Shape", "Size"])
define_gradient(["Const", "NoOp"])  # which have no inputs
