"""Recognising callers that convert a tensor only to print or test it, and so lose no gradient.

They use the same protocols as those that compute, so only the calling frame tells them apart.
"""

import dis
from functools import lru_cache
from types import CodeType, FrameType

# Those of `math` and `cmath` that return a truth value or an integer.
_PREDICATES = frozenset(["isnan", "isinf", "isfinite", "isclose", "floor", "ceil"])
_LOADS_OF_NAMES = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")


def is_assertion(frame: FrameType | None) -> bool:
    """Whether the frame, or the NumPy code in it, runs for `numpy.testing` or `pytest.approx`."""
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(("numpy.testing", "_pytest.python_api", "_pytest.approx")):
            return True
        frame = frame.f_back if module.startswith("numpy") else None
    return False


def prints_or_tests_a_number(frame: FrameType) -> bool:
    """Whether the frame is at a `%`, or at a call such as `math.isnan(...)`."""
    return _is_harmless(frame.f_code, frame.f_lasti)


@lru_cache(maxsize=64)
def _is_harmless(code: CodeType, offset: int) -> bool:
    steps = [step for step in dis.get_instructions(code) if step.offset <= offset]
    current = steps.pop()
    if current.opname == "BINARY_OP":
        # Only text converts a tensor there. A number defers to the tensor's own operator.
        return current.argrepr in ("%", "%=")
    if "CALL" not in current.opname or (start := start_of(current)) is None:
        return False
    # The expression for the callee starts where the call does, and its last load names it.
    for step in reversed(steps):
        if step.opname in _LOADS_OF_NAMES and start_of(step) == start:
            return step.argval in _PREDICATES
    return False


def start_of(step: dis.Instruction) -> tuple[int | None, int] | None:
    """The line and column at which an instruction's expression starts, if Python has kept them."""
    place = step.positions
    return None if place is None or place.col_offset is None else (place.lineno, place.col_offset)
