"""Running a serialised FunctionDef, and differentiating it."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NoReturn

from tfbuf._typing import TensorLike
from tfbuf.graph.conditionals import cond
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.errors import BadType, NotFoundError, with_builtin
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.graph.cached_calls import run_plan
from tfbuf_ext.bindings.graph.function_def import load_function_def
from tfbuf_ext.bindings.graph.graph import Graph, Node
from tfbuf_ext.bindings.ops.python_ops import define_op
from tfbuf_ext.bindings.ops.views import duplicate
from tfbuf_ext.bindings.tape.recording import active_tapes, tracked
from tfbuf_ext.bindings.tensor.recorders import is_recording
from tfbuf_ext.bindings.tensor.tensor import Tensor


class LoadedFunction:
    """What `tfbuf.load_function` returns: a FunctionDef that can be called on arrays.

    Examples:
        >>> data = tfbuf.function(tfbuf.square).trace(tfbuf.ones(2)).export("square")
        >>> tfbuf.load_function(data)([3.0, 4.0]).tolist()
        [9.0, 16.0]
    """

    def __init__(self, data: bytes, library: Sequence[bytes]) -> None:
        if isinstance(library, bytes) or not isinstance(library, Iterable):
            raise BadType(f"`library` must be a list of FunctionDefs, not {type(library).__name__}")
        library = list(library)
        for item in (data, *library):
            if not isinstance(item, bytes):
                raise BadType(
                    f"a FunctionDef must be serialised as bytes, not {type(item).__name__}"
                )
        self._plan, self._graph = load_function_def(data, library)
        self._serialised = data, library

    def __reduce__(self) -> tuple[Any, ...]:
        return sys.modules["tfbuf"].load_function, self._serialised

    def __call__(self, *args: TensorLike) -> Any:
        if is_recording() and not self._plan.has_stateful_kernels:
            inputs = list(map(as_tensor, args))
            if True in tracked(inputs, active_tapes()):
                results = tuple(map(duplicate, _run_op_by_op(self._graph, inputs)))
                return results[0] if len(results) == 1 else results
        return _LOADED(*args, function=self)


def _run_op_by_op(graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
    """So that the tapes record each op. No pass has run, or a StopGradient would be gone."""
    graph.check_arguments(inputs)
    values = graph.constants()
    values.update(zip(graph.inputs, inputs, strict=True))
    for node in graph.nodes():
        try:
            results = _run_node(node, [values[value] for value in node.inputs])
        except Exception as error:
            error.add_note(f"in node {node.name!r}")
            raise
        values.update(zip(node.outputs, results, strict=True))
    return [values[value] for value in graph.outputs]


def _run_node(node: Node, inputs: list[Tensor]) -> Sequence[Tensor]:
    if not node.branches:
        result = node.op(*inputs, **node.attrs)
        return result if type(result) is tuple else (result,)
    if len(node.branches) == 1:
        return _run_op_by_op(node.branches[0], inputs)
    predicate, *operands = inputs
    if_true, if_false = (partial(_run_op_by_op, branch, operands) for branch in node.branches)
    # As in TensorFlow, a predicate that is no scalar is true unless it is empty.
    results: list[Tensor] = cond(
        predicate.size > 0 if predicate.ndim else predicate, if_true, if_false
    )
    return results


def _stateful_ops(graph: Graph) -> Iterator[str]:
    for node in graph.nodes():
        if node.op.is_stateful:
            yield node.op.name
        for branch in node.branches:
            yield from _stateful_ops(branch)


def _run(*inputs: Tensor, function: LoadedFunction) -> tuple[Tensor, ...]:
    return tuple(run_plan(function._plan, list(inputs)))


def _refuse_gradient(g: Any, function: LoadedFunction) -> NoReturn:
    stateful = next(_stateful_ops(function._graph))
    raise with_builtin(NotFoundError, LookupError)(
        f"this loaded function has no gradient, since its op {stateful} "
        "keeps state for each node: give the function one with tfbuf.custom_gradient, or pass its "
        "inputs through tfbuf.stop_gradient"
    )


_LOADED = define_op("TfbufLoadedFunction", _run, "runs_users_code", runs_numpy=False)
define_gradient(_LOADED, joint=_refuse_gradient)
