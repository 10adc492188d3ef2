import numpy as np

from tests.support.gradient_rows import Row, complex_, positive, real


def named(name):
    return lambda xp, *args: getattr(xp, name)(*args)


def native(name, **attrs):
    return lambda xp, *args: xp.execute(name, *args, **attrs)


def erf(xp, x):
    from jax.scipy.special import erf

    return erf(x)


HOLOMORPHIC = [
    "negative",
    "positive",
    "square",
    "reciprocal",
    "exp",
    "expm1",
    "sin",
    "cos",
    "tan",
    "sinh",
    "cosh",
    "tanh",
    "atan",
    "asinh",
]
POSITIVE_DOMAIN = ["sqrt", "log", "log1p", "log2", "log10"]
UNIT_DOMAIN = ["asin", "acos", "atanh"]
NOT_HOLOMORPHIC = ["abs", "conj", "real", "imag"]
STEPS = ["floor", "ceil", "trunc", "round", "sign"]
BROADCAST = (real(2, 1, 3), real(2, 1, seed=1))
COMPLEX_PAIR = (complex_(2, 3), complex_(3, seed=1))

ROWS = [
    *(Row(name, named(name), (real(4),)) for name in HOLOMORPHIC + NOT_HOLOMORPHIC + STEPS),
    *(Row(name, named(name), (positive(4),)) for name in POSITIVE_DOMAIN),
    *(Row(name, named(name), (real(4, low=-0.9, high=0.9),)) for name in UNIT_DOMAIN),
    Row("acosh", named("acosh"), (1 + positive(4),)),
    *(
        Row(f"{name}-complex", named(name), (complex_(4),))
        for name in [*HOLOMORPHIC, *POSITIVE_DOMAIN, *UNIT_DOMAIN, *NOT_HOLOMORPHIC]
    ),
    # JAX's own rule for acosh has the wrong sign left of the imaginary axis.
    Row(
        "acosh-complex",
        named("acosh"),
        (complex_(4),),
        peer=lambda xp, x: xp.log(x + xp.sqrt(x + 1) * xp.sqrt(x - 1)),
    ),
    Row("sign-complex", named("sign"), (complex_(4),), peer=lambda xp, x: x / abs(x)),
    *(
        Row(name, named(name), BROADCAST)
        for name in [
            "add",
            "subtract",
            "multiply",
            "divide",
            "remainder",
            "floor_divide",
            "hypot",
            "atan2",
            "logaddexp",
            "copysign",
            "maximum",
            "minimum",
        ]
    ),
    *(
        Row(f"{name}-complex", named(name), COMPLEX_PAIR)
        for name in ["add", "subtract", "multiply", "divide", "pow"]
    ),
    Row("multiply-real-by-complex", named("multiply"), (real(3), complex_(3))),
    Row("nextafter", named("nextafter"), BROADCAST, peer=lambda xp, x, y: x + 0 * y),
    Row("pow", named("pow"), (positive(2, 3), real(3))),
    Row("pow-negative-base", lambda xp, x: x**3, (real(4),)),
    Row(
        "pow-zero-exponent",
        named("pow"),
        (positive(3), np.zeros(3)),
        peer=lambda xp, x, y: xp.exp(y * xp.log(x)),
    ),
    Row("pow-of-scalar", lambda xp, x: 2.0**x, (real(4),)),
    Row("where", named("where"), (real(2, 3) > 0, real(3), real(2, 1))),
    Row("where-then-more", lambda xp, x: xp.where(x > 0, xp.sin(x), x * x)[::-1] * x, (real(6),)),
    Row("clip", named("clip"), (real(8), real(8, low=-1, high=0), real(low=0.5, high=1))),
    Row(
        "AddN",
        lambda xp, x, y: xp.execute("AddN", [x, y, x]),
        (real(3), real(3, seed=1)),
        peer=lambda xp, x, y: 2 * x + y,
    ),
    Row("DivNoNan", native("DivNoNan"), BROADCAST, peer=named("divide")),
    Row(
        "SquaredDifference",
        native("SquaredDifference"),
        BROADCAST,
        peer=lambda xp, x, y: (x - y) ** 2,
    ),
    Row(
        "SquaredDifference-complex",
        native("SquaredDifference"),
        COMPLEX_PAIR,
        peer=lambda xp, x, y: abs(x - y) ** 2 + 0j,
    ),
    Row(
        "TanhGrad",
        native("TanhGrad"),
        (real(3), real(3, seed=1)),
        peer=lambda xp, y, dy: dy * (1 - y * y),
    ),
    Row("Rsqrt", native("Rsqrt"), (positive(4),), peer=lambda xp, x: x**-0.5),
    Row("Sigmoid", native("Sigmoid"), (real(4),), peer=lambda xp, x: 1 / (1 + xp.exp(-x))),
    Row("Erf", native("Erf"), (real(4),), peer=erf),
    Row("Erfc", native("Erfc"), (real(4),), peer=lambda xp, x: 1 - erf(xp, x)),
]
