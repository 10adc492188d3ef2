"""Export rules, which write our own ops in TensorFlow's so that the results stay the same.

A rule takes a `Writer`, the node's inputs, the types of its first input and of its result, and then
its attrs. It returns the value that stands for the result.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.base.errors import UnimplementedError, with_builtin
from tfbuf_ext.bindings.exchange.convert import asarray
from tfbuf_ext.bindings.exchange.literals import int_vector
from tfbuf_ext.bindings.ops.dispatch import Op, get_op
from tfbuf_ext.bindings.ops.views import duplicate
from tfbuf_ext.bindings.tensor.tensor import Tensor

if TYPE_CHECKING:
    from tfbuf_ext.bindings.graph.graph_builder import GraphBuilder

NotExportable = with_builtin(UnimplementedError, NotImplementedError)


def define_export(op: str | Op, rule: Callable[..., int]) -> None:
    (get_op(op) if isinstance(op, str) else op).export_rule = rule


def known_shape(shape: tuple[Any, ...]) -> tuple[int, ...]:
    """For a rule that builds sizes into what it writes."""
    if None in shape:
        raise NotExportable("needs a size that depends on the data")
    return shape


def is_uniform(tensor: Tensor) -> bool:
    """Whether one element in memory stands for all."""
    pairs = zip(tensor.shape, tensor.strides, strict=True)
    return tensor.size > 0 and all(size == 1 or stride == 0 for size, stride in pairs)


class Writer:
    """Adds TensorFlow's ops to a graph. Each method returns the number of a value in that."""

    def __init__(self, graph: GraphBuilder) -> None:
        self._graph = graph

    def op(self, name: str, /, *inputs: int, **attrs: Any) -> int:
        return self._graph.add_op(get_op(name), inputs, attrs)[0]

    def constant(self, tensor: Tensor) -> int:
        if tensor.size > 1 and is_uniform(tensor):
            element = self.constant(tensor[(0,) * tensor.ndim])
            return self.op("Fill", self.integers(tensor.shape), element)
        return self._graph.add_constant(tensor if tensor.is_compact else duplicate(tensor))

    def number(self, value: complex, dtype: DType) -> int:
        return self.constant(asarray(value, dtype=dtype))

    def integers(self, values: Sequence[int]) -> int:
        return self.constant(int_vector(values))

    def cast(self, x: int, dtype: DType) -> int:
        return self.op("Cast", x, DstT=dtype)

    def select(self, condition: int, if_true: int, if_false: int) -> int:
        return self.op("SelectV2", condition, if_true, if_false)
