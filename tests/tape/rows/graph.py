"""Calls of traced functions, and branches within them."""

import tfbuf
from tests.support.gradient_rows import Row, real


def layer(xp, x, w):
    return xp.tanh(x @ w) * x[:, :1]


def choose(xp, x, y):
    return tfbuf.cond(xp.sum(x * x) > 0, lambda: xp.sin(x) * y, lambda: y)


ROWS = [
    Row("function", lambda *args: tfbuf.function(layer)(*args), (real(2, 3), real(3, 2)), layer),
    Row(
        "cond",
        lambda *args: tfbuf.function(choose)(*args),
        (real(3), real(3, seed=1)),
        lambda xp, x, y: xp.sin(x) * y,
    ),
]
