"""The standard's elementwise functions that are ufuncs in NumPy, and how close each must come."""

UNARY = """
    abs acos acosh asin asinh atan atanh bitwise_invert ceil conj cos cosh exp expm1 floor isfinite
    isinf isnan log log10 log1p log2 logical_not negative positive reciprocal sign signbit sin sinh
    sqrt square tan tanh trunc
""".split()  # noqa: SIM905

BINARY = """
    add atan2 bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor copysign
    divide equal floor_divide greater greater_equal hypot less less_equal logaddexp logical_and
    logical_or logical_xor maximum minimum multiply nextafter not_equal pow remainder subtract
""".split()  # noqa: SIM905

_ROUNDED = """
    abs acos acosh asin asinh atan atan2 atanh cos cosh divide exp expm1 hypot log log10 log1p log2
    logaddexp multiply pow reciprocal sign sin sinh square tan tanh
""".split()  # noqa: SIM905


def tolerance(name):
    """The options of a row, or of `assert_same`. NumPy's own error counts too."""
    if name in ("maximum", "minimum"):
        return {"signed_zeros": False}  # which of two zeros wins is left open
    return {"ulps": 4} if name in _ROUNDED else {}
