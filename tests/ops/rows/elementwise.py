"""The elementwise functions and the operators."""

import operator

import numpy as np

from tests.support.cases import BOOL, INTEGERS
from tests.support.elementwise import BINARY, UNARY, tolerance
from tests.support.op_rows import FLOATS, NUMPY_DTYPES, REALS, Row

BITS = (*INTEGERS, BOOL)
SCALARS = (2, 0, -1, 3, 1.5, -0.0, True, 300, np.inf, np.nan, 1 - 2j)

# With the function that each stands for.
OPERATORS = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "pow": "pow",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
    "lt": "less",
    "le": "less_equal",
    "eq": "equal",
    "ne": "not_equal",
    "gt": "greater",
    "ge": "greater_equal",
}


def dtypes_for(name):
    return (*BITS, FLOATS[0]) if name.startswith("bitwise") else NUMPY_DTYPES


def operands(d, name):
    """Two arrays that broadcast, of one dtype or of two, or an array and a Python number."""
    shape = d.shape()
    special = not tolerance(name)  # the edges of those are in test_elementwise.py
    x = d.array(dtypes_for(name), d.part_of(shape), special=special)
    form = d.choice(("same", "mixed", "scalar", "reflected"))
    if form in ("same", "mixed"):
        dtypes = [x.dtype] if form == "same" else dtypes_for(name)
        return x, d.array(dtypes, d.part_of(shape), special=special)
    number = d.choice(SCALARS)
    return (x, number) if form == "scalar" else (number, x)


def in_place_operands(d, name):
    x = d.array(dtypes_for(name), special=False)
    dtypes = d.choice(([x.dtype], dtypes_for(name)))
    return x, d.choice((d.array(dtypes, d.part_of(x.shape), special=False), 2, 1.5))


def in_place(xp, apply, x, y):
    target = xp.asarray(x, copy=True)
    assert apply(target, y) is target
    return target


def function_row(name, arguments):
    return Row(name, lambda xp, *args: getattr(xp, name)(*args), arguments, **tolerance(name))


def operator_rows(short, name):
    apply = getattr(operator, f"__{short}__")
    yield Row(
        f"operator {short}",
        lambda xp, x, y: apply(x, y),
        lambda d: operands(d, name),
        **tolerance(name),
    )
    if update := getattr(operator, f"__i{short}__", None):
        yield Row(
            f"operator i{short}",
            lambda xp, x, y: in_place(xp, update, x, y),
            lambda d: in_place_operands(d, name),
            **tolerance(name),
        )


def where_arguments(d):
    x, y = operands(d, "equal")
    shape = np.broadcast_shapes(np.shape(x), np.shape(y))
    # NumPy lets a Python integer that does not fit wrap round, in this function alone.
    x, y = (1 if type(value) is int else value for value in (x, y))
    return d.array((BOOL, BOOL, *FLOATS), d.part_of(shape)), x, y


def clip_arguments(d):
    x = d.array(REALS)
    bounds = [d.choice((d.array([x.dtype], d.part_of(x.shape)), None, 1, 0)) for _ in "ab"]
    return x, *bounds


ROWS = [
    *[
        function_row(
            name, lambda d, name=name: (d.array(dtypes_for(name), special=not tolerance(name)),)
        )
        for name in UNARY
    ],
    *[function_row(name, lambda d, name=name: operands(d, name)) for name in BINARY],
    *[row for short, name in OPERATORS.items() for row in operator_rows(short, name)],
    Row("operator neg", lambda xp, x: -x, lambda d: (d.array(),)),
    Row("operator pos", lambda xp, x: +x, lambda d: (d.array(),)),
    Row("operator abs", lambda xp, x: abs(x), lambda d: (d.array(),), ulps=2),
    Row("operator invert", lambda xp, x: ~x, lambda d: (d.array(BITS),)),
    Row("divmod", lambda xp, x, y: divmod(x, y), lambda d: operands(d, "remainder")),
    Row("round", lambda xp, x: xp.round(x), lambda d: (d.array((*REALS, "complex64")),)),
    Row("real", lambda xp, x: xp.real(x), lambda d: (d.array(),), view=True),
    Row("imag", lambda xp, x: xp.imag(x), lambda d: (d.array(["c8", "c16"]),), view=True),
    Row("imag of reals", lambda xp, x: xp.imag(x), lambda d: (d.array(REALS),)),
    Row("where", lambda xp, *args: xp.where(*args), where_arguments),
    Row("clip", lambda xp, *args: xp.clip(*args), clip_arguments, signed_zeros=False),
]
