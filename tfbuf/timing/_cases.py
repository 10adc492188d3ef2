"""The exchanges and small ops that `tfbuf bench` and the project's own benchmarks both time."""

from __future__ import annotations

from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any, NamedTuple

# Each framework's 4x4 float32 array, by the name that it is imported under.
_SET_UP = {
    "numpy": "import numpy as np; array = np.random.default_rng(0).random((4, 4), np.float32)",
    "tfbuf": "import tfbuf; tensor = tfbuf.asarray(array, copy=True)",
    "tvm_ffi": "import tvm_ffi; in_tvm = tvm_ffi.from_dlpack(array)",
    "torch": "import torch; in_torch = torch.tensor(array)",
    "jax": "import jax.numpy as jnp; in_jax = jnp.array(array)",
    "tensorflow": "import tensorflow as tf; in_tf = tf.constant(array)",
}


class Case(NamedTuple):
    """A statement for tfbuf, and one for each peer. `needs` is a framework that all of them use."""

    name: str
    statements: dict[str, str]
    needs: str = "numpy"

    def runnable(self) -> dict[str, str]:
        """The statements whose frameworks are installed, ours first."""
        if find_spec(self.needs) is None:
            return {}
        return {name: text for name, text in self.statements.items() if find_spec(name) is not None}

    def names(self, frameworks: Iterable[str]) -> dict[str, Any]:
        names: dict[str, Any] = {}
        for framework in dict.fromkeys(["numpy", self.needs, *frameworks]):
            exec(_SET_UP[framework], names)
        return names


def _op(name: str, template: str, tensorflow: str | None = None) -> Case:
    statements = {
        "tfbuf": template.format(xp="tfbuf", x="tensor"),
        "numpy": template.format(xp="np", x="array"),
        "torch": template.format(xp="torch", x="in_torch"),
        "jax": f"({template.format(xp='jnp', x='in_jax')}).block_until_ready()",
        "tensorflow": tensorflow or template.format(xp="tf", x="in_tf"),
    }
    return Case(name, statements)


EXCHANGES = [
    Case(
        "from-numpy",
        {
            "tfbuf": "tfbuf.asarray(array)",
            "tvm_ffi": "tvm_ffi.from_dlpack(array)",
            "numpy": "np.from_dlpack(array)",
            "torch": "torch.from_numpy(array)",
        },
    ),
    Case(
        "to-numpy",
        {
            "tfbuf": "tensor.numpy()",
            "tvm_ffi": "np.from_dlpack(in_tvm)",
            "torch": "in_torch.numpy()",
            "jax": "np.asarray(in_jax)",
            "tensorflow": "in_tf.numpy()",
        },
    ),
    Case(
        "from-torch",
        {
            "tfbuf": "tfbuf.asarray(in_torch)",
            "tvm_ffi": "tvm_ffi.from_dlpack(in_torch)",
            "numpy": "np.from_dlpack(in_torch)",
        },
        needs="torch",
    ),
    Case(
        "numpy-to-torch",
        {"tfbuf": "tfbuf.to(array, 'torch')", "torch": "torch.from_dlpack(array)"},
        needs="torch",
    ),
]

OPS = [
    _op("add", "{x} + {x}"),
    _op("scale", "{x} * 2.0"),
    _op("exp", "{xp}.exp({x})"),
    _op("sum", "{x}.sum()", "tf.reduce_sum(in_tf)"),
    _op("matmul", "{x} @ {x}"),
    _op("slice", "{x}[1:]"),
]
