"""Changing a tensor in place: `out=`, `+=` and item assignment, with and without a tape."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfbuf import _dtypes as dtypes
from tfbuf._typing import Shape, TensorLike
from tfbuf.ops.basic_keys import Key
from tfbuf.ops.indexing import GATHER, REPLACE, assign_at, split_key
from tfbuf.ops.promotion import cast
from tfbuf.ops.swaps import check_assignment, check_assignment_by_array, forget_moves
from tfbuf.tape.registry import define_gradient
from tfbuf.tape.variable import Variable
from tfbuf_ext.bindings.base.errors import BadState, BadType, BadValue
from tfbuf_ext.bindings.base.frames import is_augmented_assignment
from tfbuf_ext.bindings.exchange.convert import as_tensor, asarray
from tfbuf_ext.bindings.ops.dispatch import as_destination
from tfbuf_ext.bindings.ops.indexing import basic_view
from tfbuf_ext.bindings.ops.interception import tell_recorders
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.ops.views import broadcast, reshaped
from tfbuf_ext.bindings.tape.recording import active_tapes
from tfbuf_ext.bindings.tensor.elements import (
    ElementUpdate,
    is_element,
    refuse_element,
    update_behind,
)
from tfbuf_ext.bindings.tensor.escapes import note_write
from tfbuf_ext.bindings.tensor.recorders import is_recording, unrecorded
from tfbuf_ext.bindings.tensor.sharing import (
    alias,
    known_views,
    live_views,
    overlaps,
    take_identity,
)
from tfbuf_ext.bindings.tensor.tensor import Tensor
from tfbuf_ext.bindings.tensor.tracing import current_tracer
from tfbuf_ext.bindings.tensor.writes import require_writable, write, write_if_unchanged, writing


def store_result(out: Tensor, result: Tensor, operands: Sequence[Tensor | None]) -> Tensor:
    """Puts an op's result in `out`, and returns that."""
    if result.dtype is not out.dtype:
        # As in NumPy, a signed result does not go into an unsigned tensor.
        drops_sign = result.dtype._kind == "int" and out.dtype._kind == "uint"
        if drops_sign or not dtypes.keeps_kind(result.dtype, out.dtype):
            raise BadType(f"cannot store a result of {result.dtype} in a tensor of {out.dtype}")
        result = cast(result, out.dtype)
    if result.shape != out.shape:
        if not _broadcasts(result.shape, out.shape):
            raise BadValue(f"cannot store a result of shape {result.shape} in shape {out.shape}")
        result = broadcast(result, out.shape)
    forget_moves()
    note_write(out, (result,))
    if _concerns_a_tape(out, result):
        family = _family(out, operands)
        root = _record_in_ancestors(out, result)
        write(out, result)
        _renew(family, root)
    else:
        write(out, result)
    return out


def deliver(result: Tensor, out: TensorLike, name: str, *operands: Tensor) -> Tensor:
    """`result`, or `out` with the result in it. Unlike an elementwise one, it never broadcasts."""
    if out is None:
        return result
    return store_result(destination(out, result.shape, name), result, operands)


def destination(out: TensorLike, shape: Shape, name: str) -> Tensor:
    target = as_destination(out)
    if target.shape != shape:
        raise BadValue(f"{name}: the result has shape {shape}, but out has shape {target.shape}")
    return target


def _broadcasts(shape: tuple[int, ...], to: tuple[int, ...]) -> bool:
    pairs = zip(reversed(shape), reversed(to), strict=False)
    return len(shape) <= len(to) and all(size in (1, wanted) for size, wanted in pairs)


def set_item(x: Tensor, key: object, value: TensorLike) -> None:
    require_writable(x)
    if is_element(x) and not split_key(key)[1]:
        refuse_element(x)
    update = update_behind(value)
    value = _converted(value, x)
    note_write(x, (value,))
    if not is_recording():
        _assign_unrecorded(x, key, value, update)
    elif _concerns_a_tape(x, value):
        _assign_recorded(x, key, value, _family(x, [value]))
    else:
        with unrecorded():
            _assign_unrecorded(x, key, value, update)


def _assign_unrecorded(x: Tensor, key: object, value: Tensor, update: ElementUpdate | None) -> None:
    view = basic_view(x, key)
    if view is None:
        check_assignment_by_array(x, key, value)
        _assign_by_array(x, *split_key(key), value)
        return
    check_assignment(x, view, value)
    if update is None:
        write(view, value if value.ndim == 0 else _fitted(value, view.shape))
    elif not write_if_unchanged(view, value, update.before):
        if is_augmented_assignment():
            _update_again(view, update)
        else:  # the program kept the element, and means to store just this value
            write(view, value)


def _update_again(element: Tensor, update: ElementUpdate) -> None:
    """Finishes `x[i] += y` after another thread has changed `x[i]`, so that both changes count."""
    while True:
        before = element.copy()
        value = cast(update.function.binary(before, update.operand, None), element.dtype)
        if write_if_unchanged(element, value, before):
            return


def _assign_by_array(x: Tensor, key: Key, arrays: list[Tensor], value: Tensor) -> None:
    if current_tracer() is not None:  # a graph's values never change
        if value.ndim > 0:
            shape = GATHER(x, *arrays, key=key).shape
            value = broadcast(_fitted(value, shape), shape)
        write(x, REPLACE(x, value, *arrays, key=key))
        return
    inputs = [item.copy() if overlaps(item, x) else item for item in (value, *arrays)]
    with writing(x):
        _ASSIGN(x, *inputs, key=key)


def _assign(x: Any, values: Any, *arrays: Any, key: tuple[Any, ...]) -> tuple[()]:
    assign_at(x, key, arrays, values)
    return ()


_ASSIGN = define_op("TfbufNumpyAssign", _assign, "assigns_to_first")
define_gradient(_ASSIGN)


def _converted(value: TensorLike, x: Tensor) -> Tensor:
    if type(value) is Tensor and value.dtype is x.dtype:
        return value
    if type(value) in (bool, int, float, complex):
        return asarray(value, dtype=x.dtype)
    tensor = as_tensor(value)
    if isinstance(value, (list, tuple)) and tensor.dtype is not x.dtype:
        return asarray(value, dtype=x.dtype)  # refuses an integer that does not fit
    return cast(tensor, x.dtype)


def _fitted(value: Tensor, shape: tuple[int, ...]) -> Tensor:
    """As in NumPy, leading dimensions of size 1 are dropped."""
    if value.shape == shape:
        return value
    extra = value.ndim - len(shape)
    if extra > 0 and value.shape[:extra] == (1,) * extra:
        value = reshaped(value, value.shape[extra:])
    if not _broadcasts(value.shape, shape):
        raise BadValue(f"cannot assign shape {value.shape} to a selection of shape {shape}")
    return value


def _concerns_a_tape(target: Tensor, value: Tensor) -> bool:
    if not (is_recording() and active_tapes()):
        return False
    views = known_views(target)
    if any(isinstance(view, Variable) for view in (target, *views)):
        # A write to a variable is not differentiated, but any other recorded view is not one.
        is_variable = isinstance(_ancestry(target)[0], Variable)
        return not is_variable and any(tape.tracks(target) for tape in active_tapes())
    return any(tape.tracks(tensor) for tape in active_tapes() for tensor in (value, *views))


def _parent(view: Tensor) -> Tensor | None:
    return None if view._origin is None or is_element(view) else view._origin[0]()


def _ancestry(view: Tensor) -> list[Tensor]:
    """For `x[i][j]`: `x`, `x[i]` and the view itself, as far up as they are alive."""
    line = [view]
    while (parent := _parent(line[0])) is not None:
        line.insert(0, parent)
    return line


def _family(target: Tensor, operands: Sequence[Tensor | None]) -> list[Tensor]:
    """The views that take part in one statement, parents first. No other may be alive."""
    line = _ancestry(target)
    family = {id(view): view for view in line}
    for operand in operands:
        if operand is not None and (others := _ancestry(operand))[0] is line[0]:
            family.update((id(view), view) for view in others)
    if live_views(target) > len(family):
        raise BadState(
            f"cannot change a recorded tensor of shape {target.shape} in place while another view "
            "of its memory is alive, as that view's gradient would be wrong: delete the view, or "
            "write `x = x + y` or `x = x.copy()` first"
        )
    return list(family.values())


def _assign_recorded(x: Tensor, key: object, value: Tensor, family: list[Tensor]) -> None:
    """`x[key] = value` under a tape. It costs what the selection does, however large `x` is."""
    template, arrays = split_key(key)
    with unrecorded():
        selection = GATHER(x, *arrays, key=template) if arrays else basic_view(x, template)
    assert selection is not None
    value = broadcast(_fitted(value, selection.shape), selection.shape)
    root = _record_in_ancestors(x, _record_replace(x, template, arrays, value))
    with unrecorded():
        if arrays:
            _assign_by_array(x, template, arrays, value)
        else:
            write(selection, value)
    _renew(family, root)


def _record_replace(x: Tensor, key: Key, arrays: list[Tensor], value: Tensor) -> Tensor:
    """Tells the tapes of an assignment that is about to happen. The result names the new value."""
    result = alias(x)
    take_identity(result, None)
    tell_recorders(REPLACE, (x, value, *arrays), {"key": key}, (result,))
    return result


def _record_in_ancestors(target: Tensor, value: Tensor) -> Tensor:
    """Names what the first of its ancestors becomes when `target` becomes `value`."""
    for view in reversed(_ancestry(target)[1:]):
        assert view._origin is not None
        parent, key = view._origin
        value = _record_replace(as_tensor(parent()), key, [], value)
    return value


def _renew(family: list[Tensor], root: Tensor) -> None:
    """After a write, tells the tapes what each view in the family has become."""
    take_identity(family[0], root)
    for view in family[1:]:
        assert view._origin is not None
        parent, key = view._origin
        take_identity(view, as_tensor(parent())[key])
