"""NumPy's functions, in terms of tfbuf's.

Each equivalent has NumPy's parameters, as far as tfbuf supports them. A call with any other, or
one for which the equivalent returns NotImplemented, is left to NumPy.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import tfbuf
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.ops.views import reshaped
from tfbuf_ext.bindings.tensor.tensor import Tensor

Equivalent: TypeAlias = Callable[..., Any]

# The table is made while the package is still being imported, so it finds functions when called.
xp: Any = tfbuf

# Functions that store their result in an argument.
WRITERS = frozenset(
    f"numpy.{name}"
    for name in ("copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask")
)


def _flat_if(x: Any, axis: int | None) -> Tensor:
    x = as_tensor(x)
    return reshaped(x, x.size) if axis is None else x


def _with_rank(x: Any, ndim: int) -> Tensor:
    x = as_tensor(x)
    return x if x.ndim >= ndim else reshaped(x, (1,) * (ndim - x.ndim) + x.shape)


def _swapaxes(a: Tensor, axis1: int, axis2: int) -> Any:
    if axis1 == axis2 or abs(axis1 - axis2) == a.ndim:
        return xp.moveaxis(a, axis1, axis2)
    return xp.moveaxis(a, (axis1, axis2), (axis2, axis1))


def _hstack(tup: Any) -> Any:
    parts = [_with_rank(x, 1) for x in tup]
    return xp.concat(parts, axis=0 if parts[0].ndim == 1 else 1)


def _where(condition: Any, *choices: Any) -> Any:
    if len(choices) != 2 or isinstance(choices[0], str):  # a tensor would hold bytes
        return NotImplemented
    return xp.where(condition, *choices)


def _dot(a: Any, b: Any) -> Any:
    a, b = as_tensor(a), as_tensor(b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    return xp.matmul(a, b) if b.ndim <= 2 else xp.tensordot(a, b, axes=([-1], [-2]))


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord is None or isinstance(axis, int) or (axis is None and x.ndim == 1):
        return xp.linalg.vector_norm(x, axis=axis, keepdims=keepdims, ord=2 if ord is None else ord)
    if axis is None and x.ndim == 2:
        return xp.linalg.matrix_norm(x, keepdims=keepdims, ord=ord)
    return NotImplemented


def _total(name: str, default_axis: int | None = None) -> Equivalent:
    return lambda a, axis=default_axis, dtype=None, out=None, keepdims=False: getattr(xp, name)(
        a, axis=axis, dtype=dtype, keepdims=keepdims, out=out
    )


def _reduction(name: str, default_axis: int | None = None) -> Equivalent:
    return lambda a, axis=default_axis, out=None, *, keepdims=False: getattr(xp, name)(
        a, axis=axis, keepdims=keepdims, out=out
    )


def _spread(name: str) -> Equivalent:
    return lambda a, axis=None, *, ddof=0, keepdims=False, correction=None: getattr(xp, name)(
        a, axis=axis, correction=ddof if correction is None else correction, keepdims=keepdims
    )


def _running(name: str, default_axis: int | None = None) -> Equivalent:
    return lambda a, axis=default_axis, dtype=None: getattr(xp, name)(
        _flat_if(a, axis), axis=axis, dtype=dtype
    )


def _cumulative(name: str) -> Equivalent:
    return lambda x, *, axis=None, dtype=None, include_initial=False: getattr(xp, name)(
        _with_rank(x, 1), axis=axis, dtype=dtype, include_initial=include_initial
    )


def _sorter(name: str) -> Equivalent:
    return lambda a, axis=-1, *, stable=None: getattr(xp, name)(
        _flat_if(a, axis), axis=-1 if axis is None else axis
    )


def _triangle(name: str) -> Equivalent:
    return lambda m, k=0: getattr(xp, name)(m, k=k) if m.ndim >= 2 else NotImplemented


def _of_one_matrix(name: str) -> Equivalent:
    return lambda a: getattr(xp.linalg, name)(a)


def _transform(name: str) -> Equivalent:
    return lambda a, n=None, axis=-1, norm=None: getattr(xp.fft, name)(
        a, n=n, axis=axis, norm=norm or "backward"
    )


def _transform_of_axes(name: str, default_axes: tuple[int, int] | None = None) -> Equivalent:
    return lambda a, s=None, axes=default_axes, norm=None: getattr(xp.fft, name)(
        a, s=s, axes=axes, norm=norm or "backward"
    )


_ARRAYS: dict[str, Equivalent] = {
    "astype": lambda x, dtype, *, copy=True: xp.astype(x, dtype, copy=copy),
    "atleast_1d": lambda ary: _with_rank(ary, 1),
    "atleast_2d": lambda ary: _with_rank(ary, 2),
    "broadcast_arrays": lambda *args: xp.broadcast_arrays(*args),
    "broadcast_to": lambda array, shape: xp.broadcast_to(array, shape),
    "concatenate": lambda arrays, axis=0: xp.concat(arrays, axis=axis),
    "copy": lambda a: a.copy(),
    "empty_like": lambda prototype: xp.empty_like(prototype),
    "expand_dims": lambda a, axis: xp.expand_dims(a, axis),
    "flip": lambda m, axis=None: xp.flip(m, axis=axis),
    "full_like": lambda a, fill_value, dtype=None: xp.full_like(a, fill_value, dtype=dtype),
    "hstack": _hstack,
    "matrix_transpose": lambda x: xp.matrix_transpose(x),
    "meshgrid": lambda *xi, indexing="xy": xp.meshgrid(*xi, indexing=indexing),
    "moveaxis": lambda a, source, destination: xp.moveaxis(a, source, destination),
    "ndim": lambda a: a.ndim,
    "ones_like": lambda a, dtype=None: xp.ones_like(a, dtype=dtype),
    "ravel": lambda a: xp.reshape(a, a.size),
    "repeat": lambda a, repeats, axis=None: xp.repeat(a, repeats, axis=axis),
    "reshape": lambda a, shape, *, copy=None: xp.reshape(a, shape, copy=copy),
    "roll": lambda a, shift, axis=None: xp.roll(a, shift, axis=axis),
    "shape": lambda a: a.shape,
    "size": lambda a: a.size,
    "squeeze": lambda a, axis=None: xp.squeeze(a, axis),
    "stack": lambda arrays, axis=0: xp.stack(arrays, axis=axis),
    "swapaxes": _swapaxes,
    "take": lambda a, indices, axis=None: xp.take(a, indices, axis=axis),
    "take_along_axis": lambda arr, indices, axis=-1: xp.take_along_axis(
        _flat_if(arr, axis), indices, axis=-1 if axis is None else axis
    ),
    "tile": lambda A, reps: xp.tile(A, reps),
    "transpose": lambda a, axes=None: a.transpose(axes),
    "tril": _triangle("tril"),
    "triu": _triangle("triu"),
    "unstack": lambda x, *, axis=0: xp.unstack(x, axis=axis),
    "vstack": lambda tup: xp.concat([_with_rank(x, 2) for x in tup]),
    "zeros_like": lambda a, dtype=None: xp.zeros_like(a, dtype=dtype),
}

_VALUES: dict[str, Equivalent] = {
    "argsort": _sorter("argsort"),
    "around": lambda a: xp.round(a),
    "clip": lambda a, a_min=None, a_max=None, out=None, *, min=None, max=None: xp.clip(
        a, min if a_min is None else a_min, max if a_max is None else a_max, out=out
    ),
    "diff": lambda a, n=1, axis=-1: xp.diff(a, n=n, axis=axis),
    "divmod": lambda x1, x2: (xp.floor_divide(x1, x2), xp.remainder(x1, x2)),
    "imag": lambda val: xp.imag(val),
    "nonzero": lambda a: xp.nonzero(a),
    "real": lambda val: xp.real(val),
    "round": lambda a: xp.round(a),
    "sort": _sorter("sort"),
    "where": _where,
}

_REDUCTIONS: dict[str, Equivalent] = {
    "add.accumulate": _running("cumulative_sum", 0),
    "add.reduce": _total("sum", 0),
    "all": _reduction("all"),
    "amax": _reduction("max"),
    "amin": _reduction("min"),
    "any": _reduction("any"),
    "argmax": _reduction("argmax"),
    "argmin": _reduction("argmin"),
    "cumprod": _running("cumulative_prod"),
    "cumsum": _running("cumulative_sum"),
    "cumulative_prod": _cumulative("cumulative_prod"),
    "cumulative_sum": _cumulative("cumulative_sum"),
    "max": _reduction("max"),
    "maximum.reduce": _reduction("max", 0),
    "mean": _total("mean"),
    "min": _reduction("min"),
    "minimum.reduce": _reduction("min", 0),
    "multiply.accumulate": _running("cumulative_prod", 0),
    "multiply.reduce": _total("prod", 0),
    "prod": _total("prod"),
    "std": _spread("std"),
    "sum": _total("sum"),
    "var": _spread("var"),
}

_PRODUCTS: dict[str, Equivalent] = {
    "diagonal": lambda a, offset=0, axis1=0, axis2=1: xp.linalg.diagonal(
        xp.moveaxis(a, (axis1, axis2), (-2, -1)), offset=offset
    ),
    "dot": _dot,
    "einsum": lambda *operands: (
        xp.einsum(*operands) if isinstance(operands[0], str) else NotImplemented
    ),
    "matmul": lambda x1, x2, *, out=None: xp.matmul(x1, x2, out=out),
    "outer": lambda a, b: xp.linalg.outer(_flat_if(a, None), _flat_if(b, None)),
    "tensordot": lambda a, b, axes=2: xp.tensordot(a, b, axes=axes),
    "trace": lambda a, offset=0, axis1=0, axis2=1: xp.linalg.trace(
        xp.moveaxis(a, (axis1, axis2), (-2, -1)), offset=offset
    ),
    "vecdot": lambda x1, x2, *, axis=-1: xp.vecdot(x1, x2, axis=axis),
    "linalg.matrix_power": lambda a, n: xp.linalg.matrix_power(a, n),
    "linalg.norm": _norm,
    "linalg.solve": lambda a, b: xp.linalg.solve(a, b),
    "linalg.svd": lambda a, full_matrices=True: xp.linalg.svd(a, full_matrices=full_matrices),
    **{
        f"linalg.{name}": _of_one_matrix(name)
        for name in ("cholesky", "det", "eigh", "eigvalsh", "inv", "qr", "slogdet", "svdvals")
    },
    **{f"fft.{name}": _transform(name) for name in ("fft", "ifft", "rfft", "irfft")},
    **{f"fft.{name}n": _transform_of_axes(f"{name}n") for name in ("fft", "ifft")},
    **{f"fft.{name}2": _transform_of_axes(f"{name}n", (-2, -1)) for name in ("fft", "ifft")},
}

EQUIVALENTS = {
    f"numpy.{name}": equivalent
    for name, equivalent in (_ARRAYS | _VALUES | _REDUCTIONS | _PRODUCTS).items()
}
