"""Traces a gradient, and saves it for examples/c/run_function.c: `export_function.py FILE`."""

import sys
from pathlib import Path

import tfbuf


@tfbuf.function
@tfbuf.grad
def slope(x):
    return tfbuf.sum(tfbuf.where(x > 0, x * tfbuf.log(x), 0))


x = tfbuf.asarray([-1, 0, 1, 2], dtype=tfbuf.float32)
Path(sys.argv[1]).write_bytes(slope.trace(x).export("slope"))
print(*(f"{value:.4g}" for value in slope(x).tolist()))
