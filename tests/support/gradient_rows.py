"""The table of gradient rules. Each file in tests/tape/rows has a list named ROWS."""

import importlib
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Row:
    """`function(xp, *arrays)` is differentiated for every floating array in `args`.

    `xp` is tfbuf, or jax.numpy for the comparison with JAX. A row that JAX cannot run as it is
    written, such as one that uses `xp.execute`, gives its own `peer`, called in the same way.
    `order` is 1 only for fft and the decompositions.
    """

    name: str
    function: Callable
    args: tuple
    peer: Callable | None = None
    order: int = 2


def real(*shape, low=-2.0, high=2.0, seed=0):
    """Float64 values that are the same on every run. Vary `seed` for others of the same shape."""
    random = np.random.default_rng(zlib.crc32(repr((shape, low, high, seed)).encode()))
    return np.asarray(random.uniform(low, high, shape))


def positive(*shape, seed=0):
    return real(*shape, low=0.5, high=2.0, seed=seed)


def complex_(*shape, seed=0):
    return np.asarray(real(*shape, seed=seed) + 1j * real(*shape, seed=seed + 1000))


def all_rows():
    files = sorted((Path(__file__).parents[1] / "tape" / "rows").glob("*.py"))
    modules = [importlib.import_module(f"tests.tape.rows.{path.stem}") for path in files]
    return [row for module in modules for row in module.ROWS]
