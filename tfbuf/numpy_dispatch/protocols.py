"""What happens when one of NumPy's functions is given a tensor.

If tfbuf has the function, it runs that and returns a tensor. Otherwise NumPy runs on views and
returns its own arrays, unless that would drop a gradient that a tape is recording.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tfbuf.numpy_dispatch.functions import EQUIVALENTS, WRITERS
from tfbuf.ops.elementwise import BY_UFUNC
from tfbuf_ext.bindings.base.errors import BadType, BadValue, NotAnArray
from tfbuf_ext.bindings.tape.recording import active_tapes
from tfbuf_ext.bindings.tensor.export_check import would_lose_gradient
from tfbuf_ext.bindings.tensor.freezing import thaw_for_numpy
from tfbuf_ext.bindings.tensor.recorders import any_thread_records
from tfbuf_ext.bindings.tensor.sharing import known_views
from tfbuf_ext.bindings.tensor.tensor import Tensor

# All of NumPy's numbers but the long doubles.
_NUMBER_CODES = frozenset("?bhilqBHILQefdFD")
_MAX_DEPTH = 128
_MAX_ITEMS = 1 << 31
_CO_VARARGS = 0x04  # as in `inspect`, which is slow to import


def array_ufunc(
    ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    outs = options.get("out", ())
    operands = (*inputs, *outs)
    _check_nesting(operands)
    if all(map(_has_tensor_form, operands)):
        function = BY_UFUNC.get(ufunc) if method == "__call__" else None
        if function is not None and not options:
            if len(inputs) == 1:
                return function.unary(inputs[0], None)
            return function.binary(inputs[0], inputs[1], None)
        if function is not None and options.keys() == {"out"}:
            _check_out(f"numpy.{ufunc.__name__}", outs[0], inputs)
            run: Callable[..., Tensor] = function.unary if len(inputs) == 1 else function.binary
            run(*inputs, outs[0])
            return outs[0]
    elif any(map(_overrides_ufuncs, operands)):
        return NotImplemented

    name = f"numpy.{ufunc.__name__}" + ("" if method == "__call__" else f".{method}")
    if getattr(np, ufunc.__name__, None) is not ufunc:
        name = name.removeprefix("numpy.")
    if len(outs) <= 1:
        result = _run_equivalent(name, inputs, {**options, "out": outs[0]} if outs else options)
        if result is not NotImplemented:
            return result
    return _run_on_views(name, getattr(ufunc, method), inputs, options, writes=method == "at")


def array_function(
    function: Callable[..., Any],
    types: Sequence[type],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    if not all(issubclass(kind, (Tensor, np.ndarray)) for kind in types):
        return NotImplemented
    _check_nesting((*args, *kwargs.values()))
    name = f"{function.__module__}.{function.__name__}"
    result = _run_equivalent(name, args, kwargs)
    if result is not NotImplemented:
        return result
    # The implementation, so that a tensor in an unusual container cannot bring us back here.
    function = getattr(function, "_implementation", function)
    return _run_on_views(name, function, args, kwargs, writes=name in WRITERS)


def _check_nesting(operands: tuple[Any, ...]) -> None:
    """The walks below, and NumPy's own, would not end for a list that holds itself."""
    for operand in operands:
        if isinstance(operand, (list, tuple)):
            _count_items(operand, {}, 0)


def _count_items(sequence: Sequence[Any], counts: dict[int, int], depth: int) -> int:
    """Lists that share their branches are counted in the time that it takes to see each once."""
    if depth > _MAX_DEPTH:
        raise BadValue("an argument is nested too deeply, or holds itself")
    if id(sequence) not in counts:
        count = len(sequence)
        if any(issubclass(kind, (list, tuple)) for kind in set(map(type, sequence))):
            branches = [item for item in sequence if isinstance(item, (list, tuple))]
            count += sum([_count_items(branch, counts, depth + 1) for branch in branches])
        if count > _MAX_ITEMS:
            raise BadValue(f"an argument's nested lists stand for over {_MAX_ITEMS} items")
        counts[id(sequence)] = count
    return counts[id(sequence)]


def _overrides_ufuncs(value: object) -> bool:
    return hasattr(value, "__array_ufunc__") and not isinstance(value, (Tensor, np.ndarray))


def _has_tensor_form(value: Any) -> bool:
    """Dates, objects, masked arrays and the like mean things that only NumPy knows."""
    if isinstance(value, (Tensor, int, float, complex)):
        return True
    if type(value) is np.ndarray or isinstance(value, np.generic):
        dtype = value.dtype
        is_number = dtype.char in _NUMBER_CODES and dtype.isnative
        return is_number or dtype.type.__module__ == "ml_dtypes"
    if isinstance(value, (list, tuple)):
        return all(map(_has_tensor_form, value))
    return not hasattr(value, "__array_ufunc__") and hasattr(value, "__dlpack__")


def _run_equivalent(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """NotImplemented if tfbuf lacks the function, or one of these arguments."""
    equivalent = EQUIVALENTS.get(name)
    if equivalent is None:
        return NotImplemented
    code = equivalent.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    takes_any_number = code.co_flags & _CO_VARARGS
    if (len(args) > code.co_argcount and not takes_any_number) or kwargs.keys() - names:
        return NotImplemented
    operands = (args, tuple(kwargs.values()))
    for leaf in _leaves(operands):
        if isinstance(leaf, np.ndarray) and not _has_tensor_form(leaf):
            return NotImplemented
        if type(leaf).__name__ == "_NoValueType":  # NumPy's mark for an argument left out
            return NotImplemented
    out = kwargs.get("out", dict(zip(names[: code.co_argcount], args, strict=False)).get("out"))
    if out is not None:
        _check_out(name, out, operands)
    try:
        result = equivalent(*args, **kwargs)
    except (BadType, NotAnArray):
        return NotImplemented  # a dtype or a kind of operand that only NumPy may take
    return result if out is None or result is NotImplemented else out


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _is_recorded(value: object) -> bool:
    return isinstance(value, Tensor) and would_lose_gradient(value)


def _holds_floats(value: object) -> bool:
    for leaf in _leaves(value):
        if isinstance(leaf, (float, complex)):
            return True
        if isinstance(leaf, Tensor) and leaf.dtype._kind in ("float", "complex"):
            return True
        if isinstance(leaf, (np.ndarray, np.generic)) and leaf.dtype.kind not in "biuSUT":
            return True
    return False


def _check_out(name: str, out: object, operands: Sequence[Any]) -> None:
    if isinstance(out, Tensor) or not any_thread_records():
        return
    if _holds_floats(out) and any(map(_is_recorded, _leaves(operands))):
        raise BadType(
            f"{name}: a NumPy array cannot hold the gradient that is being recorded: write "
            "`a = a + t` for `a += t`, or pass the tensor through tfbuf.stop_gradient"
        )


def _as_view(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_as_view, value))
    if not isinstance(value, Tensor):
        return value
    view = value.numpy()
    if any(tape.tracks(other) for tape in active_tapes() for other in (value, *known_views(value))):
        view.flags.writeable = False  # a tape could not follow the change
    return view


def _run_on_views(
    name: str,
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    writes: bool,
) -> Any:
    operands = _leaves((args, tuple(kwargs.values())))
    recorded = any_thread_records() and any(map(_is_recorded, operands))
    out = kwargs.get("out")
    if recorded and (writes or _holds_floats(out)):
        raise _dropped_gradient(name)
    if writes or out is not None:
        for target in _leaves((out, args[:1] if writes else None)):
            thaw_for_numpy(target)
    options = {key: _as_view(value) for key, value in kwargs.items()}
    result = function(*_as_view(args), **options)
    if recorded and _holds_floats(result):
        raise _dropped_gradient(name)
    # NumPy returns what it was given as `out`, so that `t += x` leaves `t` a tensor.
    pairs = zip(_leaves(options.get("out")), _leaves(out), strict=True)
    given = {id(view): original for view, original in pairs}
    if type(result) is tuple:
        return tuple([given.get(id(item), item) for item in result])
    return given.get(id(result), result)


def _dropped_gradient(name: str) -> Exception:
    return BadType(
        f"{name}: tfbuf has no op for this call, so it would drop the gradient that is being "
        "recorded: use tfbuf's functions, or pass the tensor through tfbuf.stop_gradient"
    )
