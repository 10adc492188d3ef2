"""A type checker sees a function's parameters through `grad`, `function` and their kin."""

import re
import subprocess
import sys

from tests.support.native import ROOT

# mypy must report each line that ends in a comment, with that error code, and no other line.
PROGRAM = """
from collections.abc import Callable
from typing import assert_type

import tfbuf
from tfbuf import Tensor

def loss(x: Tensor, *, scale: float = 1.0) -> Tensor:
    return tfbuf.sum(x * scale)

def with_note(x: Tensor) -> tuple[Tensor, str]:
    return tfbuf.sum(x), "note"

@tfbuf.custom_gradient
def halved(x: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    return x / 2, lambda upstream: upstream / 2

x = tfbuf.ones(2)

tfbuf.grad(loss)(x, scale=2.0)
tfbuf.grad(loss)(x, scale="large")  # arg-type
tfbuf.grad(loss)(x, factor=2.0)  # call-arg
tfbuf.grad(tfbuf.grad(loss))()  # call-arg

assert_type(tfbuf.value_and_grad(loss)(x)[0], Tensor)
(value, note), gradient = tfbuf.value_and_grad(with_note, has_aux=True)(x)
tfbuf.value_and_grad(loss)("x")  # arg-type
tfbuf.value_and_grad(with_note, has_aux=True)(x, x)  # call-arg

tfbuf.hessian(loss)(x)
tfbuf.hessian(loss)(x, scale=None)  # arg-type

tfbuf.jvp(loss, (x,), (x,))
tfbuf.jvp(loss, [x], [x])
tfbuf.jvp(loss, (x, x), (x, x))  # arg-type

assert_type(halved(x), Tensor)
halved(x, x)  # call-arg

class Layer:
    @tfbuf.function(max_traces=2)
    def apply(self, x: Tensor) -> Tensor:
        return x

assert_type(tfbuf.function(loss)(x, scale=2.0), Tensor)
tfbuf.function(loss)(x, scale="large")  # arg-type
tfbuf.function(loss).trace()  # call-arg
assert_type(Layer().apply(x), Tensor)
Layer().apply(x, x)  # call-arg
"""


def test_mypy_catches_exactly_the_wrong_calls():
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "--config-file="]
    command += ["--cache-dir=.mypy_cache/user_program", "--strict", "-c", PROGRAM]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    found = re.findall(r"^<string>:(\d+): error: .*\[([\w-]+)\]$", report.stdout, re.M)
    expected = [
        (str(number), line.partition("  # ")[2])
        for number, line in enumerate(PROGRAM.splitlines(), 1)
        if "  # " in line
    ]
    assert found == expected, report.stdout + report.stderr
